/* Builds the layered graph: merges parallel links, and finds components and switch groups. */
#include "topology/paths/graph.h"

#include "base/intern.h"
#include "topology/search.h"

static void add_capacity(nv_edge *edge, nv_view view, const nv_link *link, uint32_t from)
{
    double forward_gbs = nv_link_gbs(link->spec, link->spec->lanes);
    double reverse_gbs = forward_gbs * link->spec->reverse_share;
    edge->links[view]++;
    edge->out_gbs[view] += link->ends[0] == from ? forward_gbs : reverse_gbs;
    edge->in_gbs[view] += link->ends[0] == from ? reverse_gbs : forward_gbs;
}

static void merge_links(nv_layer *layer, const nv_topology *topology, nv_tier tier)
{
    NV_ARRAY(nv_edge) edges = {0};
    uint32_t *latest = NV_NEW(uint32_t, topology->device_count); /* one past the last edge to each peer */
    layer->first_edge = NV_NEW(uint32_t, topology->device_count + 1);
    for (uint32_t from = 0; from < topology->device_count; from++) {
        nv_device device = nv_device_at(topology, from);
        for (uint32_t i = 0; i < device.link_count; i++) {
            nv_link link = nv_link_of(topology, device, i);
            if (nv_link_tier(link.spec->kind) != tier)
                continue;
            uint32_t peer = nv_link_peer(link, from);
            if (latest[peer] <= layer->first_edge[from]) {
                NV_PUSH(edges, (nv_edge){.peer = peer, .kind = link.spec->kind, .delay_ps = INT64_MAX});
                latest[peer] = edges.count;
            }
            nv_edge *edge = &edges.items[latest[peer] - 1];
            edge->delay_ps = NV_MIN(edge->delay_ps, link.spec->delay_ps);
            add_capacity(edge, NV_VIEW_WHOLE, &link, from);
            add_capacity(edge, NV_VIEW_USABLE, &link, from);
        }
        layer->first_edge[from + 1] = edges.count;
    }
    layer->edges = nv_realloc(edges.items, edges.count + 1, sizeof(nv_edge));
    free(latest);
}

/* A counting sort. Lists the indices of `keys` by key and then in order, leaving out those whose key is
 * NV_NONE. Those of key k are from (*first)[k] up to (*first)[k + 1]. */
static uint32_t *list_by_key(const uint32_t *keys, uint32_t count, uint32_t key_count, uint32_t **first)
{
    uint32_t *sorted = NV_NEW(uint32_t, count), *starts = *first = NV_NEW(uint32_t, key_count + 1);
    for (uint32_t i = 0; i < count; i++)
        if (keys[i] != NV_NONE)
            starts[keys[i]]++;
    for (uint32_t key = 0; key < key_count; key++)
        starts[key + 1] += starts[key];
    for (uint32_t i = count; i-- > 0;)
        if (keys[i] != NV_NONE)
            sorted[--starts[keys[i]]] = i;
    return sorted;
}

static void find_components(nv_layer *layer, const nv_topology *topology)
{
    uint32_t count = topology->device_count;
    layer->component = NV_NEW(uint32_t, count);
    layer->slot = NV_NEW(uint32_t, count);
    layer->slot_count = NV_NEW(uint32_t, count);
    nv_search search = nv_search_create(count);
    for (uint32_t device = 0; device < count; device++) {
        layer->component_count += nv_search_reach(&search, device, 0);
        for (uint32_t member = 0; nv_search_next(&search, &member);) {
            layer->component[member] = layer->component_count - 1;
            NV_EACH_EDGE (edge, layer, member)
                nv_search_reach(&search, edge->peer, search.hops[member] + 1);
        }
        bool forwards = nv_device_forwards(nv_device_at(topology, device).kind);
        layer->slot[device] = forwards ? layer->slot_count[layer->component[device]]++ : NV_NONE;
    }
    nv_search_free(&search);
    layer->members = list_by_key(layer->component, count, layer->component_count, &layer->first_member);
}

/* Switches that serve the same places one level down form a group. The search climbs from the GPUs, so the
 * groups below a switch are made before it is visited. Above a place is the group that serves the most. */
static void group_switches(nv_graph *graph)
{
    const nv_topology *topology = graph->topology;
    uint32_t *served_count = NV_NEW(uint32_t, 2 * (size_t)topology->device_count); /* by place */
    nv_interner groups = {0};
    nv_indices served = {0};
    nv_search search = nv_search_create(topology->device_count);
    for (uint32_t i = 0; i < topology->gpu_count; i++)
        nv_search_reach(&search, topology->gpus[i], 0);
    for (uint32_t device = 0; nv_search_next(&search, &device);) {
        uint32_t level = search.hops[device];
        served.count = 0;
        NV_EACH_EDGE (edge, &graph->layers[NV_TIER_NVLINK], device) {
            if (nv_device_at(topology, edge->peer).kind == NV_DEVICE_NVSWITCH)
                nv_search_reach(&search, edge->peer, level + 1);
            if (level > 0 && search.hops[edge->peer] == level - 1)
                NV_PUSH(served, level == 1 ? edge->peer : graph->group[edge->peer]);
        }
        if (level == 0)
            continue;
        nv_indices_sort_unique(&served);
        nv_place group = graph->group[device] =
            topology->device_count + nv_intern(&groups, served.items, served.count * sizeof *served.items);
        if (group == graph->above.count)
            NV_PUSH(graph->above, NV_NONE);
        served_count[group] = served.count;
        for (uint32_t i = 0; i < served.count; i++) {
            nv_place *above = &graph->above.items[served.items[i]];
            if (*above == NV_NONE || served_count[*above] < served.count)
                *above = group;
        }
    }
    nv_search_free(&search);
    nv_interner_free(&groups);
    free(served.items);
    free(served_count);
}

/* Each device is listed twice: as a place of its own, and in its group if it has one. */
static void list_places(nv_graph *graph)
{
    uint32_t count = graph->topology->device_count;
    nv_place *places = NV_NEW(nv_place, 2 * (size_t)count);
    for (uint32_t i = 0; i < 2 * count; i++)
        places[i] = i % 2 == 0 ? i / 2 : graph->group[i / 2];
    graph->place_devices = list_by_key(places, 2 * count, graph->above.count, &graph->first_device);
    for (uint32_t i = 0; i < 2 * count; i++)
        graph->place_devices[i] /= 2;
    free(places);
}

void nv_graph_init(nv_graph *graph, const nv_topology *topology)
{
    *graph = (nv_graph){.topology = topology,
                        .unusable = NV_NEW(bool, topology->link_count),
                        .group = NV_NEW(nv_place, topology->device_count)};
    for (nv_tier tier = 0; tier < NV_TIER_COUNT; tier++) {
        merge_links(&graph->layers[tier], topology, tier);
        find_components(&graph->layers[tier], topology);
    }
    for (uint32_t device = 0; device < topology->device_count; device++) {
        graph->group[device] = NV_NONE;
        NV_PUSH(graph->above, NV_NONE);
    }
    group_switches(graph);
    list_places(graph);
}

void nv_graph_free(nv_graph *graph)
{
    for (nv_layer *layer = graph->layers; layer < graph->layers + NV_TIER_COUNT; layer++) {
        free(layer->edges);
        free(layer->first_edge);
        free(layer->component);
        free(layer->slot);
        free(layer->members);
        free(layer->first_member);
        free(layer->slot_count);
    }
    free(graph->unusable);
    free(graph->place_devices);
    free(graph->first_device);
    free(graph->above.items);
    free(graph->group);
}

double nv_layer_out_gbs(const nv_layer *layer, nv_view view, uint32_t device)
{
    double rate_gbs = 0;
    NV_EACH_EDGE (edge, layer, device)
        rate_gbs += edge->out_gbs[view];
    return rate_gbs;
}

/* Sums afresh rather than subtracting, so that a repaired link leaves no rounding behind. */
static void recount(nv_graph *graph, nv_tier tier, uint32_t from, uint32_t to)
{
    nv_layer *layer = &graph->layers[tier];
    nv_edge *edge = &layer->edges[layer->first_edge[from]];
    while (edge->peer != to)
        edge++;
    nv_device device = nv_device_at(graph->topology, from);
    edge->links[NV_VIEW_USABLE] = 0;
    edge->out_gbs[NV_VIEW_USABLE] = edge->in_gbs[NV_VIEW_USABLE] = 0;
    for (uint32_t i = 0; i < device.link_count; i++) {
        nv_link link = nv_link_of(graph->topology, device, i);
        if (!graph->unusable[nv_device_link(device, i)] && nv_link_peer(link, from) == to &&
            nv_link_tier(link.spec->kind) == tier)
            add_capacity(edge, NV_VIEW_USABLE, &link, from);
    }
}

void nv_graph_set_usable(nv_graph *graph, uint32_t link, bool usable)
{
    nv_link changed = nv_link_at(graph->topology, link);
    nv_tier tier = nv_link_tier(changed.spec->kind);
    graph->unusable[link] = !usable;
    graph->layers[tier].unusable_count += usable ? -1U : 1;
    graph->unusable_count += usable ? -1U : 1;
    recount(graph, tier, changed.ends[0], changed.ends[1]);
    recount(graph, tier, changed.ends[1], changed.ends[0]);
}

uint32_t nv_graph_count_nvlinks(const nv_graph *graph, nv_view view, uint32_t gpu, bool to_switches_only)
{
    const nv_layer *layer = &graph->layers[NV_TIER_NVLINK];
    uint32_t count = 0;
    NV_EACH_EDGE (edge, layer, gpu) {
        if (!to_switches_only || layer->slot[edge->peer] != NV_NONE)
            count += edge->links[view];
    }
    return count;
}
