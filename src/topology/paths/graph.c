/* Builds the layered graph: merges parallel links, and finds components and switch groups. */
#include "topology/paths/graph.h"

#include "base/intern.h"
#include "topology/search.h"

static void add_capacity(nv_edge *edge, nv_view view, nv_link link, uint32_t from)
{
    double forward_gbs = nv_link_gbs(link.spec, link.spec->lanes);
    double reverse_gbs = forward_gbs * link.spec->reverse_share;
    edge->links[view]++;
    edge->out_gbs[view] += link.ends[0] == from ? forward_gbs : reverse_gbs;
    edge->in_gbs[view] += link.ends[0] == from ? reverse_gbs : forward_gbs;
}

void nv_layer_make_edges(const nv_layer *layer, uint32_t device)
{
    const nv_graph *graph = layer->graph;
    nv_device from = nv_device_at(graph->topology, device);
    NV_ARRAY(nv_edge) edges = {0};
    for (uint32_t i = 0; i < from.link_count; i++) {
        nv_link link = nv_link_of(graph->topology, from, i);
        if (nv_link_tier(link.spec->kind) != layer->tier)
            continue;
        uint32_t peer = nv_link_peer(link, device), *last = &graph->last_edge[peer];
        if (*last >= edges.count || edges.items[*last].peer != peer) {
            *last = edges.count;
            NV_PUSH(edges, (nv_edge){.peer = peer, .kind = link.spec->kind, .delay_ps = INT64_MAX});
        }
        nv_edge *edge = &edges.items[*last];
        edge->delay_ps = NV_MIN(edge->delay_ps, link.spec->delay_ps);
        add_capacity(edge, NV_VIEW_WHOLE, link, device);
        if (!graph->unusable[nv_device_link(from, i)])
            add_capacity(edge, NV_VIEW_USABLE, link, device);
    }
    layer->edges[device] = (nv_edges){nv_copy(edges.items, edges.count, sizeof(nv_edge)), edges.count};
    free(edges.items);
}

const nv_component *nv_layer_component(const nv_layer *layer, uint32_t device)
{
    if (layer->component[device])
        return layer->component[device];
    nv_component *found = layer->component[device] = NV_NEW(nv_component, 1);
    NV_PUSH(found->members, device);
    for (uint32_t next = 0; next < found->members.count; next++) {
        uint32_t member = found->members.items[next];
        NV_EACH_EDGE (edge, layer, member) {
            if (!layer->component[edge->peer])
                NV_PUSH(found->members, edge->peer);
            layer->component[edge->peer] = found;
        }
    }
    nv_indices_sort_unique(&found->members);
    for (uint32_t i = 0; i < found->members.count; i++) {
        uint32_t member = found->members.items[i];
        layer->slot[member] =
            nv_device_forwards(nv_graph_kind(layer->graph, member)) ? found->forwarders++ : NV_NONE;
    }
    return found;
}

/* ---- Switch groups ---- */

/* Where to note the group above something that a switch serves: a GPU, or from device_count up a group. */
static uint32_t *above_of(const nv_graph *graph, uint32_t served)
{
    uint32_t device_count = graph->topology->device_count;
    return served < device_count ? &graph->group[served]
                                 : &graph->groups.items[served - device_count - 1].above;
}

/* Switches that serve the same places one level down form a group. The search climbs from the GPUs, so the
 * groups below a switch are made before it is visited. Above a place is the group that serves the most. */
static void group_switches(nv_graph *graph)
{
    const nv_topology *topology = graph->topology;
    nv_interner groups = {0};
    nv_indices served = {0}, served_counts = {0}; /* the second is by group */
    nv_search search = nv_search_create(topology->device_count);
    for (uint32_t i = 0; i < topology->gpu_count; i++)
        nv_search_reach(&search, graph->twins.devices[topology->gpus[i]].twin, 0);
    for (uint32_t device = 0; nv_search_next(&search, &device);) {
        uint32_t level = search.hops[device];
        served.count = 0;
        NV_EACH_EDGE (edge, &graph->layers[NV_TIER_NVLINK], device) {
            if (nv_graph_kind(graph, edge->peer) == NV_DEVICE_NVSWITCH)
                nv_search_reach(&search, edge->peer, level + 1);
            if (level > 0 && search.hops[edge->peer] == level - 1)
                NV_PUSH(served, level == 1 ? edge->peer : topology->device_count + graph->group[edge->peer]);
        }
        if (level == 0)
            continue;
        nv_indices_sort_unique(&served);
        uint32_t group = graph->group[device] =
            1 + nv_intern(&groups, served.items, served.count * sizeof *served.items);
        if (group > graph->groups.count) {
            NV_PUSH(graph->groups, (nv_switch_group){0});
            NV_PUSH(served_counts, served.count);
        }
        NV_PUSH(graph->groups.items[group - 1].switches, device);
        for (uint32_t i = 0; i < served.count; i++) {
            uint32_t *above = above_of(graph, served.items[i]);
            if (*above == 0 || served_counts.items[*above - 1] < served.count)
                *above = group;
        }
    }
    for (uint32_t i = 0; i < graph->groups.count; i++)
        nv_indices_sort_unique(&graph->groups.items[i].switches);
    nv_search_free(&search);
    nv_interner_free(&groups);
    free(served.items);
    free(served_counts.items);
}

static uint32_t group_at(const nv_graph *graph, uint32_t device)
{
    return graph->group[graph->twins.devices[device].twin];
}

/* The place, in the island of `home`, of a group in that of its twin. */
static nv_place group_place(const nv_graph *graph, uint32_t home, uint32_t group)
{
    if (group == 0)
        return NV_NONE;
    return graph->topology->device_count +
           nv_counterpart(&graph->twins, home, graph->groups.items[group - 1].switches.items[0]);
}

uint32_t nv_graph_device(const nv_graph *graph, nv_place place, uint32_t index)
{
    uint32_t first = nv_graph_first(graph, place);
    if (index == 0 || first == place)
        return index == 0 ? first : NV_NONE;
    const nv_indices *switches = &graph->groups.items[group_at(graph, first) - 1].switches;
    return index < switches->count ? nv_counterpart(&graph->twins, first, switches->items[index]) : NV_NONE;
}

nv_place nv_graph_above(const nv_graph *graph, nv_place place)
{
    uint32_t first = nv_graph_first(graph, place), group = group_at(graph, first);
    if (first != place)
        return group_place(graph, first, graph->groups.items[group - 1].above);
    return nv_graph_kind(graph, place) == NV_DEVICE_GPU ? group_place(graph, first, group) : NV_NONE;
}

nv_place nv_graph_group(const nv_graph *graph, uint32_t device)
{
    return nv_graph_kind(graph, device) == NV_DEVICE_GPU
               ? NV_NONE
               : group_place(graph, device, group_at(graph, device));
}

static bool leads_to_nvswitch(void *context, const nv_topology *topology, uint32_t from, uint32_t link,
                              uint32_t to)
{
    (void)context, (void)from, (void)link;
    return nv_device_at(topology, to).kind == NV_DEVICE_NVSWITCH;
}

nv_map nv_graph_number_groups(const nv_graph *graph)
{
    const nv_topology *topology = graph->topology;
    nv_map numbers = {0};
    nv_search search = nv_search_create(topology->device_count);
    for (uint32_t i = 0; i < topology->gpu_count; i++)
        nv_search_reach(&search, topology->gpus[i], 0);
    nv_search_links(&search, topology, leads_to_nvswitch, NULL);
    for (uint32_t i = topology->gpu_count; i < search.count; i++) {
        nv_place group = nv_graph_group(graph, search.order[i]);
        if (nv_map_get(&numbers, group) == NV_NONE)
            nv_map_put(&numbers, group, numbers.count);
    }
    nv_search_free(&search);
    return numbers;
}

/* ---- The graph ---- */

void nv_graph_init(nv_graph *graph, const nv_topology *topology)
{
    uint32_t count = topology->device_count;
    *graph = (nv_graph){.topology = topology,
                        .twins = nv_island_twins_find(topology),
                        .unusable = NV_NEW(bool, topology->link_count),
                        .unusable_links = NV_NEW(uint32_t, count),
                        .group = NV_NEW(uint32_t, count),
                        .last_edge = NV_NEW(uint32_t, count)};
    for (nv_tier tier = 0; tier < NV_TIER_COUNT; tier++)
        graph->layers[tier] = (nv_layer){graph, tier, NV_NEW(nv_edges, count), NV_NEW(nv_component *, count),
                                         .slot = NV_NEW(uint32_t, count)};
    group_switches(graph);
}

static void free_layer(nv_layer *layer)
{
    for (uint32_t device = 0; device < layer->graph->topology->device_count; device++) {
        nv_component *component = layer->component[device];
        free(layer->edges[device].items);
        if (component && component->members.items[component->members.count - 1] == device) {
            free(component->members.items);
            free(component);
        }
    }
    free(layer->edges);
    free((void *)layer->component);
    free(layer->slot);
}

void nv_graph_free(nv_graph *graph)
{
    for (nv_tier tier = 0; tier < NV_TIER_COUNT; tier++)
        free_layer(&graph->layers[tier]);
    for (uint32_t i = 0; i < graph->groups.count; i++)
        free(graph->groups.items[i].switches.items);
    free(graph->groups.items);
    nv_island_twins_free(&graph->twins);
    free(graph->unusable);
    free(graph->unusable_links);
    free(graph->group);
    free(graph->last_edge);
}

/* The edges are made afresh rather than adjusted, so that a repaired link leaves no rounding behind. */
void nv_graph_set_usable(nv_graph *graph, uint32_t link, bool usable)
{
    nv_link changed = nv_link_at(graph->topology, link);
    nv_layer *layer = &graph->layers[nv_link_tier(changed.spec->kind)];
    uint32_t change = usable ? -1U : 1;
    graph->unusable[link] = !usable;
    graph->unusable_count += change;
    layer->unusable_count += change;
    if (layer->tier != NV_TIER_NETWORK)
        graph->unusable_links[graph->twins.devices[changed.ends[0]].island] += change;
    for (int end = 0; end < 2; end++) {
        free(layer->edges[changed.ends[end]].items);
        layer->edges[changed.ends[end]] = (nv_edges){0};
    }
}

uint32_t nv_graph_member(const nv_graph *graph, nv_tier tier, uint32_t device, uint32_t index)
{
    uint32_t asked = nv_graph_stand_in(graph, tier, device, &(nv_view){NV_VIEW_WHOLE});
    const nv_indices *members = &nv_layer_component(&graph->layers[tier], asked)->members;
    if (index >= members->count)
        return NV_NONE;
    return asked == device ? members->items[index]
                           : nv_counterpart(&graph->twins, device, members->items[index]);
}

bool nv_graph_has(const nv_graph *graph, nv_tier tier, uint32_t device)
{
    return nv_layer_edges(&graph->layers[tier], graph->twins.devices[device].twin)->count > 0;
}

double nv_graph_out_gbs(const nv_graph *graph, nv_view view, nv_tier tier, uint32_t device)
{
    uint32_t asked = nv_graph_stand_in(graph, tier, device, &view);
    double rate_gbs = 0;
    NV_EACH_EDGE (edge, &graph->layers[tier], asked)
        rate_gbs += edge->out_gbs[view];
    return rate_gbs;
}

uint32_t nv_graph_count_nvlinks(const nv_graph *graph, nv_view view, uint32_t gpu, bool to_switches_only)
{
    uint32_t asked = nv_graph_stand_in(graph, NV_TIER_NVLINK, gpu, &view), count = 0;
    NV_EACH_EDGE (edge, &graph->layers[NV_TIER_NVLINK], asked)
        if (!to_switches_only || nv_device_forwards(nv_graph_kind(graph, edge->peer)))
            count += edge->links[view];
    return count;
}
