#include "topology/paths/legs.h"

#include "base/map.h"
#include "base/random.h"

#include <math.h>
#include <string.h>

/* A forwarder's way to the destination. */
typedef struct {
    uint32_t hops;
    uint32_t gate; /* the slot of the one forwarder beside the destination that it must pass, or NV_NONE */
    double rate_gbs;
    int64_t latency_ps; /* its own included */
} way;

typedef struct {
    uint32_t component;
    double inflow_gbs; /* all that the destination can take from forwarders */
    way *ways;         /* by slot */
} table;

typedef struct {
    uint32_t *table_of; /* by place: one past its index in `tables`, or 0 */
    nv_map by_attachment;
    NV_ARRAY(table) tables;
} cache;

struct nv_legs {
    const nv_graph *graph;
    cache caches[NV_VIEW_COUNT][NV_TIER_COUNT];
    uint32_t *queue;
};

static const nv_span no_way = {.hops = NV_NONE};

nv_legs *nv_legs_create(const nv_graph *graph)
{
    nv_legs *legs = NV_NEW(nv_legs, 1);
    legs->graph = graph;
    legs->queue = NV_NEW(uint32_t, graph->topology->device_count);
    return legs;
}

static void clear(cache *cached)
{
    for (uint32_t i = 0; i < cached->tables.count; i++)
        free(cached->tables.items[i].ways);
    free(cached->tables.items);
    free(cached->table_of);
    nv_map_free(&cached->by_attachment);
    *cached = (cache){0};
}

void nv_legs_free(nv_legs *legs)
{
    for (nv_view view = 0; view < NV_VIEW_COUNT; view++) {
        for (nv_tier tier = 0; tier < NV_TIER_COUNT; tier++)
            clear(&legs->caches[view][tier]);
    }
    free(legs->queue);
    free(legs);
}

const nv_graph *nv_legs_graph(const nv_legs *legs)
{
    return legs->graph;
}

void nv_legs_forget(nv_legs *legs, nv_tier tier)
{
    clear(&legs->caches[NV_VIEW_USABLE][tier]);
}

/* Two destinations with the same key have the same table. */
static uint64_t attachment_key(const nv_graph *graph, const nv_layer *layer, nv_view view, nv_place to)
{
    if (nv_device_forwards(nv_graph_kind(graph, to)))
        return nv_hash_more(1, to);
    uint64_t key = nv_hash_more(2, layer->component[to]);
    for (const nv_edge *edge = nv_edges_begin(layer, to); edge < nv_edges_end(layer, to); edge++) {
        if (layer->slot[edge->peer] == NV_NONE || edge->links[view] == 0)
            continue;
        uint64_t rate_bits = 0;
        memcpy(&rate_bits, &edge->in_gbs[view], sizeof rate_bits);
        key = nv_hash_more(nv_hash_more(nv_hash_more(key, edge->peer), rate_bits), (uint64_t)edge->delay_ps);
    }
    return key;
}

/* Queues the destination's own switches, or the forwarders beside it, and returns how many. */
static uint32_t seed(nv_legs *legs, const nv_layer *layer, nv_view view, nv_place to, table *result)
{
    uint32_t count = 0;
    if (nv_device_forwards(nv_graph_kind(legs->graph, to))) {
        const uint32_t *devices = nv_graph_place(legs->graph, to, &count);
        uint32_t queued = 0;
        for (uint32_t i = 0; i < count; i++) {
            if (layer->component[devices[i]] != result->component)
                continue;
            result->ways[layer->slot[devices[i]]] = (way){.gate = NV_NONE, .rate_gbs = INFINITY};
            legs->queue[queued++] = devices[i];
        }
        result->inflow_gbs = INFINITY;
        return queued;
    }
    for (const nv_edge *edge = nv_edges_begin(layer, to); edge < nv_edges_end(layer, to); edge++) {
        uint32_t slot = layer->slot[edge->peer];
        if (slot == NV_NONE || edge->links[view] == 0)
            continue;
        int64_t latency_ps = edge->delay_ps + legs->graph->topology->devices[edge->peer].spec->latency_ps;
        result->ways[slot] = (way){1, slot, edge->in_gbs[view], latency_ps};
        result->inflow_gbs += edge->in_gbs[view];
        legs->queue[count++] = edge->peer;
    }
    return count;
}

static table search(nv_legs *legs, const nv_layer *layer, nv_view view, nv_place to)
{
    uint32_t count = 0;
    table result = {.component = layer->component[*nv_graph_place(legs->graph, to, &count)]};
    result.ways = NV_NEW(way, layer->slot_count[result.component]);
    for (uint32_t slot = 0; slot < layer->slot_count[result.component]; slot++)
        result.ways[slot].hops = NV_NONE;
    count = seed(legs, layer, view, to, &result);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t device = legs->queue[i];
        way *near = &result.ways[layer->slot[device]];
        /* Ways that part and meet again would count the links after the meeting more than once. */
        near->rate_gbs = NV_MIN(near->rate_gbs,
                                near->gate == NV_NONE ? result.inflow_gbs : result.ways[near->gate].rate_gbs);
        for (const nv_edge *edge = nv_edges_begin(layer, device); edge < nv_edges_end(layer, device);
             edge++) {
            if (layer->slot[edge->peer] == NV_NONE || edge->links[view] == 0)
                continue;
            way *far = &result.ways[layer->slot[edge->peer]];
            if (far->hops == NV_NONE) {
                int64_t crossing_ps = legs->graph->topology->devices[edge->peer].spec->latency_ps;
                *far = (way){near->hops + 1, near->gate, 0, near->latency_ps + edge->delay_ps + crossing_ps};
                legs->queue[count++] = edge->peer;
            }
            if (far->hops == near->hops + 1) {
                far->rate_gbs += NV_MIN(edge->in_gbs[view], near->rate_gbs);
                far->gate = far->gate == near->gate ? far->gate : NV_NONE;
            }
        }
    }
    return result;
}

/* Valid until the next call. */
static const table *table_to(nv_legs *legs, nv_view view, nv_tier tier, nv_place to)
{
    const nv_layer *layer = &legs->graph->layers[tier];
    cache *cached = &legs->caches[layer->unusable_count > 0 ? view : NV_VIEW_WHOLE][tier];
    if (!cached->table_of)
        cached->table_of = NV_NEW(uint32_t, legs->graph->above.count);
    if (cached->table_of[to] == 0) {
        uint64_t key = attachment_key(legs->graph, layer, view, to);
        if (nv_map_get(&cached->by_attachment, key) == NV_NONE) {
            nv_map_put(&cached->by_attachment, key, cached->tables.count);
            NV_PUSH(cached->tables, search(legs, layer, view, to));
        }
        cached->table_of[to] = nv_map_get(&cached->by_attachment, key) + 1;
    }
    return &cached->tables.items[cached->table_of[to] - 1];
}

/* Keeps the shorter of two spans, and adds up equal ones. */
static void merge(nv_span *best, nv_span other)
{
    if (other.hops < best->hops) {
        *best = other;
    } else if (other.hops == best->hops) {
        best->rate_gbs += other.rate_gbs;
        best->latency_ps = NV_MIN(best->latency_ps, other.latency_ps);
    }
}

static nv_span span_over(const nv_layer *layer, const table *ways, nv_view view, const nv_edge *edge,
                         nv_place to)
{
    if (edge->links[view] == 0)
        return no_way;
    if (edge->peer == to)
        return (nv_span){1, edge->out_gbs[view], edge->delay_ps};
    uint32_t slot = layer->slot[edge->peer];
    if (slot == NV_NONE || ways->ways[slot].hops == NV_NONE)
        return no_way;
    const way *next = &ways->ways[slot];
    return (nv_span){next->hops + 1, NV_MIN(edge->out_gbs[view], next->rate_gbs),
                     edge->delay_ps + next->latency_ps};
}

static nv_span measure_device(const nv_graph *graph, const nv_layer *layer, const table *ways, nv_view view,
                              uint32_t from, nv_place to)
{
    if (from == to || graph->group[from] == to)
        return (nv_span){.hops = 0, .rate_gbs = INFINITY};
    if (layer->component[from] != ways->component)
        return no_way;
    if (layer->slot[from] != NV_NONE) {
        const way *own = &ways->ways[layer->slot[from]];
        int64_t crossing_ps = graph->topology->devices[from].spec->latency_ps;
        return own->hops == NV_NONE ? no_way
                                    : (nv_span){own->hops, own->rate_gbs, own->latency_ps - crossing_ps};
    }
    nv_span best = no_way;
    for (const nv_edge *edge = nv_edges_begin(layer, from); edge < nv_edges_end(layer, from); edge++)
        merge(&best, span_over(layer, ways, view, edge, to));
    return best;
}

nv_span nv_legs_measure(nv_legs *legs, nv_view view, nv_tier tier, nv_place from, nv_place to)
{
    const nv_graph *graph = legs->graph;
    const nv_layer *layer = &graph->layers[tier];
    uint32_t device_count = graph->topology->device_count;
    if (from < device_count && to < device_count && layer->component[from] != layer->component[to])
        return no_way;
    const table *ways = table_to(legs, view, tier, to);
    nv_span best = no_way;
    if (from < device_count) {
        best = measure_device(graph, layer, ways, view, from, to);
    } else {
        uint32_t count = 0;
        const uint32_t *devices = nv_graph_place(graph, from, &count);
        for (uint32_t i = 0; i < count; i++)
            merge(&best, measure_device(graph, layer, ways, view, devices[i], to));
    }
    if (best.hops > 1)
        best.rate_gbs = NV_MIN(best.rate_gbs, ways->inflow_gbs);
    return best;
}

const nv_edge *nv_legs_step(nv_legs *legs, nv_view view, nv_tier tier, uint32_t from, uint32_t to)
{
    const nv_layer *layer = &legs->graph->layers[tier];
    uint32_t hops = nv_legs_measure(legs, view, tier, from, to).hops;
    if (hops == NV_NONE)
        return NULL;
    const table *ways = table_to(legs, view, tier, to);
    for (const nv_edge *edge = nv_edges_begin(layer, from); edge < nv_edges_end(layer, from); edge++) {
        if (span_over(layer, ways, view, edge, to).hops == hops)
            return edge;
    }
    return NULL;
}

uint32_t nv_legs_count_nvlinks(nv_legs *legs, nv_view view, uint32_t from, uint32_t to)
{
    const nv_edge *edge = nv_legs_step(legs, view, NV_TIER_NVLINK, from, to);
    if (!edge || edge->peer == to)
        return edge ? edge->links[view] : 0;
    uint32_t from_links = nv_graph_count_nvlinks(legs->graph, view, from, true);
    uint32_t to_links = nv_graph_count_nvlinks(legs->graph, view, to, true);
    return NV_MIN(from_links, to_links);
}
