#include "topology/paths/graph.h"

#include "base/map.h"
#include "base/random.h"

#include <string.h>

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
        const nv_device *device = &topology->devices[from];
        for (uint32_t i = 0; i < device->link_count; i++) {
            const nv_link *link = &topology->links[device->links[i]];
            if (nv_link_tier(link->spec->kind) != tier)
                continue;
            uint32_t peer = nv_link_peer(link, from);
            if (latest[peer] <= layer->first_edge[from]) {
                NV_PUSH(edges, (nv_edge){.peer = peer, .kind = link->spec->kind, .delay_ps = INT64_MAX});
                latest[peer] = edges.count;
            }
            nv_edge *edge = &edges.items[latest[peer] - 1];
            edge->delay_ps = NV_MIN(edge->delay_ps, link->spec->delay_ps);
            add_capacity(edge, NV_VIEW_WHOLE, link, from);
            add_capacity(edge, NV_VIEW_USABLE, link, from);
        }
        layer->first_edge[from + 1] = edges.count;
    }
    layer->edges = nv_realloc(edges.items, edges.count + 1, sizeof(nv_edge));
    free(latest);
}

/* Returns the size of the new component. */
static uint32_t flood(nv_layer *layer, uint32_t start, uint32_t *queue)
{
    uint32_t count = 1;
    queue[0] = start;
    layer->component[start] = layer->component_count;
    for (uint32_t i = 0; i < count; i++) {
        for (const nv_edge *edge = nv_edges_begin(layer, queue[i]); edge < nv_edges_end(layer, queue[i]);
             edge++) {
            if (layer->component[edge->peer] == NV_NONE) {
                layer->component[edge->peer] = layer->component_count;
                queue[count++] = edge->peer;
            }
        }
    }
    return count;
}

static void find_components(nv_layer *layer, const nv_topology *topology)
{
    uint32_t count = topology->device_count;
    layer->component = NV_NEW(uint32_t, count);
    layer->slot = NV_NEW(uint32_t, count);
    layer->members = NV_NEW(uint32_t, count);
    layer->first_member = NV_NEW(uint32_t, count + 1);
    layer->slot_count = NV_NEW(uint32_t, count);
    memset(layer->component, 0xff, count * sizeof(uint32_t));
    for (uint32_t device = 0; device < count; device++) {
        if (layer->component[device] != NV_NONE)
            continue;
        uint32_t *first = &layer->first_member[layer->component_count];
        first[1] = first[0] + flood(layer, device, layer->members);
        layer->component_count++;
    }
    uint32_t *next = nv_copy(layer->first_member, count + 1, sizeof(uint32_t));
    for (uint32_t device = 0; device < count; device++) {
        uint32_t component = layer->component[device];
        bool forwards = nv_device_forwards(topology->devices[device].kind);
        layer->members[next[component]++] = device;
        layer->slot[device] = forwards ? layer->slot_count[component]++ : NV_NONE;
    }
    free(next);
}

/* What the search for switch groups knows of a device. */
typedef struct {
    uint32_t level; /* 0 for a GPU, NV_NONE until reached */
    nv_place place; /* a GPU itself, or a switch's group */
} climb;

/* Identifies the set of places one level down that a switch is linked to, and counts them. */
static uint64_t served_key(const nv_layer *layer, const climb *climbs, uint32_t device, uint32_t *seen_by,
                           uint32_t *served_count)
{
    uint64_t key = 0;
    *served_count = 0;
    for (const nv_edge *edge = nv_edges_begin(layer, device); edge < nv_edges_end(layer, device); edge++) {
        const climb *peer = &climbs[edge->peer];
        if (peer->level == climbs[device].level - 1 && seen_by[peer->place] != device + 1) {
            seen_by[peer->place] = device + 1;
            key += nv_hash_more(0, peer->place);
            ++*served_count;
        }
    }
    return key;
}

/* Climbs from the GPUs, so that every switch meets the groups below it already made. */
static void group_switches(nv_graph *graph)
{
    const nv_topology *topology = graph->topology;
    const nv_layer *layer = &graph->layers[NV_TIER_NVLINK];
    uint32_t place_limit = 2 * topology->device_count;
    climb *climbs = NV_NEW(climb, topology->device_count);
    uint32_t *seen_by = NV_NEW(uint32_t, place_limit);
    uint32_t *served = NV_NEW(uint32_t, place_limit);
    nv_map groups = {0};
    nv_indices queue = {0};
    memset(climbs, 0xff, topology->device_count * sizeof(climb));
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        climbs[topology->gpus[i]] = (climb){.level = 0, .place = topology->gpus[i]};
        NV_PUSH(queue, topology->gpus[i]);
    }
    for (uint32_t i = 0; i < queue.count; i++) {
        uint32_t device = queue.items[i];
        climb *self = &climbs[device];
        if (self->level > 0) {
            uint32_t served_count = 0;
            uint64_t key = served_key(layer, climbs, device, seen_by, &served_count);
            if (nv_map_get(&groups, key) == NV_NONE) {
                nv_map_put(&groups, key, graph->above.count);
                NV_PUSH(graph->above, NV_NONE);
            }
            self->place = graph->group[device] = nv_map_get(&groups, key);
            served[self->place] = served_count;
        }
        for (const nv_edge *edge = nv_edges_begin(layer, device); edge < nv_edges_end(layer, device);
             edge++) {
            climb *peer = &climbs[edge->peer];
            if (peer->level == NV_NONE && topology->devices[edge->peer].kind == NV_DEVICE_NVSWITCH) {
                peer->level = self->level + 1;
                NV_PUSH(queue, edge->peer);
            } else if (self->level > 0 && peer->level == self->level - 1) {
                nv_place *above = &graph->above.items[peer->place];
                if (*above == NV_NONE || served[*above] < served[self->place])
                    *above = self->place;
            }
        }
    }
    free(queue.items);
    nv_map_free(&groups);
    free(served);
    free(seen_by);
    free(climbs);
}

static void list_places(nv_graph *graph)
{
    uint32_t device_count = graph->topology->device_count;
    uint32_t *next = NV_NEW(uint32_t, graph->above.count);
    for (uint32_t device = 0; device < device_count; device++) {
        next[device] = 1;
        if (graph->group[device] != NV_NONE)
            next[graph->group[device]]++;
    }
    for (nv_place place = 0; place < graph->above.count; place++) {
        uint32_t size = next[place];
        next[place] = graph->place_devices.count;
        NV_PUSH(graph->first_device, next[place]);
        while (size-- > 0)
            NV_PUSH(graph->place_devices, place);
    }
    NV_PUSH(graph->first_device, graph->place_devices.count);
    for (uint32_t device = 0; device < device_count; device++) {
        if (graph->group[device] != NV_NONE)
            graph->place_devices.items[next[graph->group[device]]++] = device;
    }
    free(next);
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
    free(graph->place_devices.items);
    free(graph->first_device.items);
    free(graph->above.items);
    free(graph->group);
}

const nv_edge *nv_layer_edge(const nv_layer *layer, uint32_t from, uint32_t to)
{
    for (const nv_edge *edge = nv_edges_begin(layer, from); edge < nv_edges_end(layer, from); edge++) {
        if (edge->peer == to)
            return edge;
    }
    return NULL;
}

/* Sums afresh rather than subtracting, so that a repaired link leaves no rounding behind. */
static void recount(nv_graph *graph, nv_tier tier, uint32_t from, uint32_t to)
{
    nv_layer *layer = &graph->layers[tier];
    nv_edge *edge = &layer->edges[nv_layer_edge(layer, from, to) - layer->edges];
    const nv_device *device = &graph->topology->devices[from];
    edge->links[NV_VIEW_USABLE] = 0;
    edge->out_gbs[NV_VIEW_USABLE] = edge->in_gbs[NV_VIEW_USABLE] = 0;
    for (uint32_t i = 0; i < device->link_count; i++) {
        const nv_link *link = &graph->topology->links[device->links[i]];
        if (!graph->unusable[device->links[i]] && nv_link_peer(link, from) == to &&
            nv_link_tier(link->spec->kind) == tier)
            add_capacity(edge, NV_VIEW_USABLE, link, from);
    }
}

void nv_graph_set_usable(nv_graph *graph, uint32_t link, bool usable)
{
    if (graph->unusable[link] != usable)
        return;
    const nv_link *changed = &graph->topology->links[link];
    nv_tier tier = nv_link_tier(changed->spec->kind);
    graph->unusable[link] = !usable;
    if (usable)
        graph->layers[tier].unusable_count--;
    else
        graph->layers[tier].unusable_count++;
    recount(graph, tier, changed->ends[0], changed->ends[1]);
    recount(graph, tier, changed->ends[1], changed->ends[0]);
}

uint32_t nv_graph_count_nvlinks(const nv_graph *graph, nv_view view, uint32_t gpu, bool to_switches_only)
{
    const nv_layer *layer = &graph->layers[NV_TIER_NVLINK];
    uint32_t count = 0;
    for (const nv_edge *edge = nv_edges_begin(layer, gpu); edge < nv_edges_end(layer, gpu); edge++) {
        if (!to_switches_only || layer->slot[edge->peer] != NV_NONE)
            count += edge->links[view];
    }
    return count;
}
