/* Searches outward from a destination, and keeps a table of each forwarder's hops, rate and latency to it. */
#include "topology/paths/legs.h"

#include "base/intern.h"
#include "topology/search.h"

#include <math.h>

/* The shortest paths from one forwarding device to the destination. */
typedef struct {
    uint32_t hops;
    uint32_t last_hop; /* the slot of the forwarder on which they all end, or NV_NONE if there are several */
    double rate_gbs;
    int64_t latency_ps; /* including the device's own */
    uint32_t cpus;      /* including the device itself */
} route;

typedef struct {
    const nv_component *component;
    double inflow_gbs; /* all that the destination can take from forwarders */
    route *routes;     /* by slot */
    /* Leaves with the same uplinks share their routes, which hold for this table with these two slots
     * swapped: that of its own leaf, and that of the leaf which was searched from. They are equal if it owns
     * its routes. */
    uint32_t leaf, searched_leaf;
} table;

static const route *route_from(const table *toward, uint32_t slot)
{
    if (slot == toward->leaf)
        return &toward->routes[toward->searched_leaf];
    return &toward->routes[slot == toward->searched_leaf ? toward->leaf : slot];
}

typedef struct {
    uint32_t *table_of;      /* by place: one past its index in `tables`, or 0 */
    nv_interner attachments; /* numbered as `tables` */
    NV_ARRAY(table) tables;
    nv_interner uplinks; /* of leaves */
    nv_indices searched; /* numbered as `uplinks`: the table of the first leaf that has them */
} cache;

struct nv_legs {
    const nv_graph *graph;
    cache caches[NV_VIEW_COUNT][NV_TIER_COUNT];
    nv_search search;
};

static const nv_span no_path = {.hops = NV_NONE};

nv_legs *nv_legs_create(const nv_graph *graph)
{
    nv_legs *legs = NV_NEW(nv_legs, 1);
    legs->graph = graph;
    legs->search = nv_search_create(graph->topology->device_count);
    return legs;
}

static void clear(cache *cached)
{
    for (uint32_t i = 0; i < cached->tables.count; i++)
        if (cached->tables.items[i].leaf == cached->tables.items[i].searched_leaf)
            free(cached->tables.items[i].routes);
    nv_interner_free(&cached->uplinks);
    free(cached->searched.items);
    free(cached->tables.items);
    free(cached->table_of);
    nv_interner_free(&cached->attachments);
    *cached = (cache){0};
}

void nv_legs_free(nv_legs *legs)
{
    for (nv_view view = 0; view < NV_VIEW_COUNT; view++)
        for (nv_tier tier = 0; tier < NV_TIER_COUNT; tier++)
            clear(&legs->caches[view][tier]);
    nv_search_free(&legs->search);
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

/* Numbers a destination by how it is attached: its links from forwarders, or itself if it forwards.
 * Destinations that are attached alike share a table. */
static uint32_t attachment_of(const nv_graph *graph, const nv_layer *layer, nv_view view, nv_place to,
                              nv_interner *attachments)
{
    if (nv_device_forwards(nv_graph_kind(graph, to)))
        return nv_intern(attachments, (uint32_t[]){NV_NONE, to}, 2 * sizeof(uint32_t));
    nv_text key = {0};
    nv_text_add_bytes(&key, layer->component[to]->members.items, sizeof(uint32_t));
    NV_EACH_EDGE (edge, layer, to)
        if (layer->slot[edge->peer] != NV_NONE && edge->links[view] > 0)
            nv_text_add_bytes(&key, (double[]){edge->peer, edge->in_gbs[view], (double)edge->delay_ps},
                              3 * sizeof(double));
    uint32_t number = nv_intern(attachments, key.chars, key.length);
    nv_text_free(&key);
    return number;
}

/* Starts the search at the destination's own switches, or at the forwarders beside it. */
static void add_sources(nv_legs *legs, const nv_layer *layer, nv_view view, nv_place to, table *result)
{
    nv_search_reset(&legs->search);
    if (nv_device_forwards(nv_graph_kind(legs->graph, to))) {
        for (uint32_t i = 0, device; (device = nv_graph_device(legs->graph, to, i)) != NV_NONE; i++)
            if (layer->component[device] == result->component && nv_search_reach(&legs->search, device, 0))
                result->routes[layer->slot[device]] = (route){.last_hop = NV_NONE, .rate_gbs = INFINITY};
        result->inflow_gbs = INFINITY;
        return;
    }
    NV_EACH_EDGE (edge, layer, to) {
        uint32_t slot = layer->slot[edge->peer];
        if (slot == NV_NONE || edge->links[view] == 0)
            continue;
        int64_t latency_ps =
            edge->delay_ps + nv_device_at(legs->graph->topology, edge->peer).spec->latency_ps;
        result->routes[slot] = (route){1, slot, edge->in_gbs[view], latency_ps,
                                       nv_graph_kind(legs->graph, edge->peer) == NV_DEVICE_CPU};
        result->inflow_gbs += edge->in_gbs[view];
        nv_search_reach(&legs->search, edge->peer, 1);
    }
}

static table make_table(nv_legs *legs, const nv_layer *layer, nv_view view, nv_place to)
{
    table result = {.component = layer->component[nv_graph_first(legs->graph, to)]};
    result.routes = NV_NEW(route, result.component->forwarders);
    for (uint32_t slot = 0; slot < result.component->forwarders; slot++)
        result.routes[slot].hops = NV_NONE;
    add_sources(legs, layer, view, to, &result);
    for (uint32_t device = 0; nv_search_next(&legs->search, &device);) {
        route *near = &result.routes[layer->slot[device]];
        /* Paths that part and meet again would count the links after the meeting more than once. */
        near->rate_gbs =
            NV_MIN(near->rate_gbs,
                   near->last_hop == NV_NONE ? result.inflow_gbs : result.routes[near->last_hop].rate_gbs);
        NV_EACH_EDGE (edge, layer, device) {
            if (layer->slot[edge->peer] == NV_NONE || edge->links[view] == 0)
                continue;
            route *far = &result.routes[layer->slot[edge->peer]];
            if (nv_search_reach(&legs->search, edge->peer, near->hops + 1)) {
                int64_t crossing_ps = nv_device_at(legs->graph->topology, edge->peer).spec->latency_ps;
                *far = (route){near->hops + 1, near->last_hop, 0,
                               near->latency_ps + edge->delay_ps + crossing_ps,
                               near->cpus + (nv_graph_kind(legs->graph, edge->peer) == NV_DEVICE_CPU)};
            }
            if (far->hops == near->hops + 1) {
                far->rate_gbs += NV_MIN(edge->in_gbs[view], near->rate_gbs);
                far->last_hop = far->last_hop == near->last_hop ? far->last_hop : NV_NONE;
            }
        }
    }
    return result;
}

/* The link of a destination that hangs from one network switch alone, or NULL. */
static const nv_edge *only_leaf(const nv_graph *graph, const nv_layer *layer, nv_view view, nv_place to)
{
    if (nv_graph_kind(graph, to) != NV_DEVICE_NIC || nv_layer_edges(layer, to)->count != 1)
        return NULL;
    const nv_edge *edge = nv_layer_edges(layer, to)->items;
    return edge->links[view] > 0 && nv_graph_kind(graph, edge->peer) == NV_DEVICE_NET_SWITCH ? edge : NULL;
}

/* Searches, unless a leaf like the destination's was searched from before. */
static table make_or_share_table(nv_legs *legs, const nv_layer *layer, nv_view view, nv_place to,
                                 cache *cached)
{
    const nv_edge *down = only_leaf(legs->graph, layer, view, to);
    if (!down)
        return make_table(legs, layer, view, to);
    int64_t crossing_ps = nv_device_at(legs->graph->topology, down->peer).spec->latency_ps;
    double own[] = {layer->component[to]->members.items[0], down->in_gbs[view], (double)down->delay_ps,
                    (double)crossing_ps};
    nv_text key = {0};
    nv_text_add_bytes(&key, own, sizeof own);
    NV_EACH_EDGE (edge, layer, down->peer) {
        double uplink[] = {edge->peer, edge->in_gbs[view], edge->out_gbs[view], (double)edge->delay_ps};
        if (layer->slot[edge->peer] != NV_NONE && edge->links[view] > 0)
            nv_text_add_bytes(&key, uplink, sizeof uplink);
    }
    uint32_t number = nv_intern(&cached->uplinks, key.chars, key.length);
    nv_text_free(&key);
    table result = {0};
    if (number < cached->searched.count) {
        result = cached->tables.items[cached->searched.items[number]];
    } else {
        NV_PUSH(cached->searched, cached->tables.count);
        result = make_table(legs, layer, view, to);
        result.searched_leaf = layer->slot[down->peer];
    }
    result.leaf = layer->slot[down->peer];
    return result;
}

/* The table for a destination, made on first use. Valid until the next call. */
static const table *table_to(nv_legs *legs, nv_view view, nv_tier tier, nv_place to)
{
    const nv_layer *layer = &legs->graph->layers[tier];
    cache *cached = &legs->caches[layer->unusable_count > 0 ? view : NV_VIEW_WHOLE][tier];
    if (!cached->table_of)
        cached->table_of = NV_NEW(uint32_t, 2 * (size_t)legs->graph->topology->device_count);
    if (cached->table_of[to] == 0) {
        uint32_t number = attachment_of(legs->graph, layer, view, to, &cached->attachments);
        if (number == cached->tables.count) {
            table made = make_or_share_table(legs, layer, view, to, cached);
            NV_PUSH(cached->tables, made);
        }
        cached->table_of[to] = number + 1;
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

static nv_span span_over(const nv_layer *layer, const table *toward, nv_view view, const nv_edge *edge,
                         nv_place to)
{
    if (edge->links[view] == 0)
        return no_path;
    if (edge->peer == to)
        return (nv_span){1, edge->out_gbs[view], edge->delay_ps, 0};
    uint32_t slot = layer->slot[edge->peer];
    if (slot == NV_NONE || route_from(toward, slot)->hops == NV_NONE)
        return no_path;
    const route *next = route_from(toward, slot);
    return (nv_span){next->hops + 1, NV_MIN(edge->out_gbs[view], next->rate_gbs),
                     edge->delay_ps + next->latency_ps, next->cpus};
}

static nv_span measure_device(const nv_graph *graph, const nv_layer *layer, const table *toward, nv_view view,
                              uint32_t from, nv_place to)
{
    if (from == to || (to >= graph->topology->device_count && nv_graph_group(graph, from) == to))
        return (nv_span){.hops = 0, .rate_gbs = INFINITY};
    if (layer->component[from] != toward->component)
        return no_path;
    if (layer->slot[from] != NV_NONE) {
        const route *own = route_from(toward, layer->slot[from]);
        int64_t crossing_ps = nv_device_at(graph->topology, from).spec->latency_ps;
        return own->hops == NV_NONE
                   ? no_path
                   : (nv_span){own->hops, own->rate_gbs, own->latency_ps - crossing_ps, own->cpus};
    }
    nv_span best = no_path;
    NV_EACH_EDGE (edge, layer, from)
        merge(&best, span_over(layer, toward, view, edge, to));
    return best;
}

/* Between these very places, and not their twins. */
static nv_span measure(nv_legs *legs, nv_view view, const nv_layer *layer, nv_place from, nv_place to)
{
    const nv_graph *graph = legs->graph;
    uint32_t first = nv_graph_first(graph, from), target = nv_graph_first(graph, to);
    const nv_component *component = nv_layer_component(layer, target);
    if (first == from && target == to && layer->component[from] != component)
        return no_path;
    const table *toward = table_to(legs, view, layer->tier, to);
    nv_span best = no_path;
    merge(&best, measure_device(graph, layer, toward, view, first, to));
    for (uint32_t i = 1, device; first != from && (device = nv_graph_device(graph, from, i)) != NV_NONE; i++)
        merge(&best, measure_device(graph, layer, toward, view, device, to));
    if (best.hops > 1)
        best.rate_gbs = NV_MIN(best.rate_gbs, toward->inflow_gbs);
    return best;
}

/* Turns a question about two places into one about their stand-ins. False if no leg could join them. */
static bool ask_stand_ins(const nv_graph *graph, nv_view *view, nv_tier tier, nv_place *from, nv_place *to)
{
    const nv_islander *devices = graph->twins.devices;
    if (tier != NV_TIER_NETWORK &&
        devices[nv_graph_first(graph, *from)].island != devices[nv_graph_first(graph, *to)].island)
        return false;
    *from = nv_graph_stand_in(graph, tier, *from, &(nv_view){*view});
    *to = nv_graph_stand_in(graph, tier, *to, view);
    return true;
}

nv_span nv_legs_measure(nv_legs *legs, nv_view view, nv_tier tier, nv_place from, nv_place to)
{
    return ask_stand_ins(legs->graph, &view, tier, &from, &to)
               ? measure(legs, view, &legs->graph->layers[tier], from, to)
               : no_path;
}

nv_first_edge nv_legs_step(nv_legs *legs, nv_view view, nv_tier tier, uint32_t from, uint32_t to)
{
    const nv_layer *layer = &legs->graph->layers[tier];
    uint32_t home = from, hops = NV_NONE;
    if (ask_stand_ins(legs->graph, &view, tier, &from, &to))
        hops = measure(legs, view, layer, from, to).hops;
    if (hops == NV_NONE)
        return (nv_first_edge){.peer = NV_NONE};
    const table *toward = table_to(legs, view, tier, to);
    NV_EACH_EDGE (edge, layer, from)
        if (span_over(layer, toward, view, edge, to).hops == hops)
            return (nv_first_edge){home == from ? edge->peer
                                                : nv_counterpart(&legs->graph->twins, home, edge->peer),
                                   edge->kind, edge->links[view], edge->out_gbs[view]};
    return (nv_first_edge){.peer = NV_NONE};
}

uint32_t nv_legs_count_nvlinks(nv_legs *legs, nv_view view, uint32_t from, uint32_t to)
{
    nv_first_edge edge = nv_legs_step(legs, view, NV_TIER_NVLINK, from, to);
    if (edge.peer == NV_NONE || edge.peer == to)
        return edge.links;
    uint32_t from_links = nv_graph_count_nvlinks(legs->graph, view, from, true);
    uint32_t to_links = nv_graph_count_nvlinks(legs->graph, view, to, true);
    return NV_MIN(from_links, to_links);
}
