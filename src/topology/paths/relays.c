/* Plans the relay routes of an NVLink mesh, spreading them over its links. */
#include "topology/paths/relays.h"

#include "base/random.h"
#include "topology/search.h"

#include <math.h>

/* A domain up to this size is planned whole, so that loads can be evened out whatever is asked first. */
enum {
    BALANCED_GPU_LIMIT = 64,
    BALANCING_ROUNDS = 8, /* each plans every destination again, knowing the loads of the others */
};

/* One GPU's route to the destination being planned. */
typedef struct {
    uint32_t next;     /* the GPU that it sends to */
    double next_gbs;   /* of the leg to `next` */
    double width_gbs;  /* of the narrowest leg */
    double congestion; /* the most routes per GB/s on any leg */
} route;

typedef struct {
    nv_legs *legs;
    nv_view view;
    nv_map *relays;   /* a destination that is planned leads to itself */
    nv_indices gpus;  /* of the domain */
    route *routes;    /* by GPU number */
    nv_map loads;     /* (from, to) to the routes relayed over that leg */
    nv_search search; /* from the destination; its hops count legs */
    uint32_t round;
} planner;

static uint64_t pair_key(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

static route *route_of(const planner *plan, uint32_t gpu)
{
    return &plan->routes[nv_device_at(nv_legs_graph(plan->legs)->topology, gpu).number];
}

static uint32_t load_of(const planner *plan, uint32_t from, uint32_t to)
{
    uint32_t load = nv_map_get(&plan->loads, pair_key(from, to));
    return load == NV_NONE ? 0 : load;
}

/* The GPUs that one leg may join to `gpu`: its neighbours, which it lists in `scratch`, or behind a switch
 * the whole domain. */
static const nv_indices *candidates_of(const planner *plan, uint32_t gpu, nv_indices *scratch)
{
    const nv_graph *graph = nv_legs_graph(plan->legs);
    scratch->count = 0;
    NV_EACH_EDGE (edge, &graph->layers[NV_TIER_NVLINK], gpu) {
        if (nv_device_forwards(nv_graph_kind(graph, edge->peer)))
            return &plan->gpus;
        if (nv_graph_kind(graph, edge->peer) == NV_DEVICE_GPU)
            NV_PUSH(*scratch, edge->peer);
    }
    return scratch;
}

/* The load of the busiest leg if `from` relays through `via`. Each leg carries the routes already relayed
 * over it and two more: that of its own two ends, and this one. */
static double congestion_through(const planner *plan, uint32_t from, uint32_t via, double rate_gbs)
{
    double congestion = (load_of(plan, from, via) + 2) / rate_gbs;
    for (const route *at = route_of(plan, via); plan->search.hops[via] > 0;
         via = at->next, at = route_of(plan, via))
        congestion = fmax(congestion, (load_of(plan, via, at->next) + 2) / at->next_gbs);
    return congestion;
}

static bool is_better(const route *offer, const route *best, uint64_t salt)
{
    if (offer->width_gbs != best->width_gbs)
        return offer->width_gbs > best->width_gbs;
    if (offer->congestion != best->congestion)
        return offer->congestion < best->congestion;
    return nv_hash_more(salt, offer->next) < nv_hash_more(salt, best->next);
}

/* Chooses `gpu`'s next hop among the GPUs one leg nearer, and queues those not yet reached. */
static void visit(planner *plan, uint32_t gpu, uint32_t to, const nv_indices *candidates)
{
    route *self = route_of(plan, gpu);
    const uint32_t *hops = plan->search.hops;
    for (uint32_t i = 0; i < candidates->count; i++) {
        uint32_t other = candidates->items[i];
        if (hops[other] != NV_NONE && hops[other] + 1 != hops[gpu])
            continue;
        nv_span span = nv_legs_measure(plan->legs, plan->view, NV_TIER_NVLINK, gpu, other);
        if (span.hops == NV_NONE || nv_search_reach(&plan->search, other, hops[gpu] + 1))
            continue;
        route offer = {other, span.rate_gbs, fmin(span.rate_gbs, route_of(plan, other)->width_gbs),
                       congestion_through(plan, gpu, other, span.rate_gbs)};
        if (is_better(&offer, self, nv_hash_more(plan->round, pair_key(gpu, to))))
            *self = offer;
    }
}

/* Adds a route that has relays to the loads, or takes it off them. */
static void load_route(planner *plan, uint32_t from, uint32_t to, bool add)
{
    uint32_t first = nv_map_get(plan->relays, pair_key(to, from));
    for (uint32_t at = from; at != to && first != to && first != NV_NONE;) {
        uint32_t next = nv_map_get(plan->relays, pair_key(to, at));
        uint32_t load = load_of(plan, at, next);
        nv_map_put(&plan->loads, pair_key(at, next), add ? load + 1 : load - 1);
        at = next;
    }
}

static void plan_destination(planner *plan, uint32_t to)
{
    nv_indices candidates = {0};
    for (uint32_t i = 0; i < plan->gpus.count; i++) {
        *route_of(plan, plan->gpus.items[i]) = (route){0};
        load_route(plan, plan->gpus.items[i], to, false);
    }
    *route_of(plan, to) = (route){.next = to, .width_gbs = INFINITY};
    nv_search_reset(&plan->search);
    nv_search_reach(&plan->search, to, 0);
    for (uint32_t gpu = 0; nv_search_next(&plan->search, &gpu) && plan->search.hops[gpu] <= NV_MAX_LEGS;) {
        visit(plan, gpu, to, candidates_of(plan, gpu, &candidates));
        nv_map_put(plan->relays, pair_key(to, gpu), route_of(plan, gpu)->next);
        load_route(plan, gpu, to, true);
    }
    free(candidates.items);
}

static void plan_domain(nv_map *relays, nv_legs *legs, nv_view view, uint32_t to)
{
    const nv_graph *graph = nv_legs_graph(legs);
    planner plan = {.legs = legs,
                    .view = view,
                    .relays = relays,
                    .routes = NV_NEW(route, graph->topology->gpu_count),
                    .search = nv_search_create(graph->topology->device_count)};
    NV_EACH_MEMBER (member, graph, NV_TIER_NVLINK, to)
        if (nv_graph_kind(graph, member) == NV_DEVICE_GPU)
            NV_PUSH(plan.gpus, member);
    if (plan.gpus.count > BALANCED_GPU_LIMIT)
        plan_destination(&plan, to);
    for (; plan.gpus.count <= BALANCED_GPU_LIMIT && plan.round < BALANCING_ROUNDS; plan.round++) {
        for (uint32_t i = 0; i < plan.gpus.count; i++)
            plan_destination(&plan, plan.gpus.items[i]);
    }
    nv_search_free(&plan.search);
    nv_map_free(&plan.loads);
    free(plan.gpus.items);
    free(plan.routes);
}

uint32_t nv_relays_next(nv_map *relays, nv_legs *legs, nv_view view, uint32_t from, uint32_t to)
{
    if (nv_map_get(relays, pair_key(to, to)) == NV_NONE)
        plan_domain(relays, legs, view, to);
    return nv_map_get(relays, pair_key(to, from));
}
