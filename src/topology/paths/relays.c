#include "topology/paths/relays.h"

#include "base/random.h"

#include <math.h>

/* A domain up to this size is planned whole, so that loads can be evened out whatever is asked first. */
enum {
    BALANCED_GPU_LIMIT = 64,
    BALANCING_ROUNDS = 8, /* each plans every destination again, knowing the loads of the others */
};

typedef struct {
    uint32_t depth; /* legs to the destination, or NV_NONE */
    uint32_t next;
    double next_gbs;  /* of the leg to `next` */
    double width_gbs; /* of the narrowest leg */
    double strain;    /* the most routes per GB/s on any leg */
} stop;

typedef struct {
    nv_legs *legs;
    nv_view view;
    nv_indices gpus; /* of the domain */
    stop *stops;     /* by GPU number */
    nv_map loads;    /* (from, to) to the routes relayed over that leg */
    uint32_t round;
} planner;

static uint64_t pair_key(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

static stop *stop_of(const planner *plan, uint32_t gpu)
{
    return &plan->stops[nv_legs_graph(plan->legs)->topology->devices[gpu].number];
}

static uint32_t load_of(const planner *plan, uint32_t from, uint32_t to)
{
    uint32_t load = nv_map_get(&plan->loads, pair_key(from, to));
    return load == NV_NONE ? 0 : load;
}

/* The GPUs that one leg may join to `gpu`: its neighbours or, behind a switch, the whole domain. */
static void list_candidates(const planner *plan, uint32_t gpu, nv_indices *candidates)
{
    const nv_graph *graph = nv_legs_graph(plan->legs);
    const nv_layer *layer = &graph->layers[NV_TIER_NVLINK];
    candidates->count = 0;
    for (const nv_edge *edge = nv_edges_begin(layer, gpu); edge < nv_edges_end(layer, gpu); edge++) {
        if (layer->slot[edge->peer] != NV_NONE) {
            candidates->count = 0;
            for (uint32_t i = 0; i < plan->gpus.count; i++)
                NV_PUSH(*candidates, plan->gpus.items[i]);
            return;
        }
        if (nv_graph_kind(graph, edge->peer) == NV_DEVICE_GPU)
            NV_PUSH(*candidates, edge->peer);
    }
}

/* Counts the leg's own pair and this route besides those already relayed. */
static double strain_through(const planner *plan, uint32_t from, uint32_t via, double rate_gbs)
{
    double strain = (load_of(plan, from, via) + 2) / rate_gbs;
    for (const stop *at = stop_of(plan, via); at->depth > 0; via = at->next, at = stop_of(plan, via))
        strain = fmax(strain, (load_of(plan, via, at->next) + 2) / at->next_gbs);
    return strain;
}

static bool is_better(const stop *offer, const stop *best, uint64_t salt)
{
    if (offer->width_gbs != best->width_gbs)
        return offer->width_gbs > best->width_gbs;
    if (offer->strain != best->strain)
        return offer->strain < best->strain;
    return nv_hash_more(salt, offer->next) < nv_hash_more(salt, best->next);
}

/* Chooses `gpu`'s next stop among the GPUs one leg nearer, and queues those not yet reached. */
static void visit(planner *plan, uint32_t gpu, uint32_t to, const nv_indices *candidates, nv_indices *queue)
{
    stop *self = stop_of(plan, gpu);
    for (uint32_t i = 0; i < candidates->count; i++) {
        uint32_t other = candidates->items[i];
        stop *peer = stop_of(plan, other);
        if (peer->depth != NV_NONE && peer->depth + 1 != self->depth)
            continue;
        nv_span span = nv_legs_measure(plan->legs, plan->view, NV_TIER_NVLINK, gpu, other);
        if (span.hops == NV_NONE)
            continue;
        if (peer->depth == NV_NONE) {
            peer->depth = self->depth + 1;
            NV_PUSH(*queue, other);
            continue;
        }
        stop offer = {self->depth, other, span.rate_gbs, fmin(span.rate_gbs, peer->width_gbs),
                      strain_through(plan, gpu, other, span.rate_gbs)};
        if (is_better(&offer, self, nv_hash_more(plan->round, pair_key(gpu, to))))
            *self = offer;
    }
}

/* Adds a route that has relays to the loads, or takes it off them. */
static void load_route(planner *plan, const nv_relays *relays, uint32_t from, uint32_t to, bool add)
{
    uint32_t first = nv_map_get(&relays->next, pair_key(to, from));
    for (uint32_t at = from; at != to && first != to && first != NV_NONE;) {
        uint32_t next = nv_map_get(&relays->next, pair_key(to, at));
        uint32_t load = load_of(plan, at, next);
        nv_map_put(&plan->loads, pair_key(at, next), add ? load + 1 : load - 1);
        at = next;
    }
}

static void plan_destination(planner *plan, uint32_t to, nv_relays *relays)
{
    nv_indices queue = {0};
    nv_indices candidates = {0};
    for (uint32_t i = 0; i < plan->gpus.count; i++) {
        *stop_of(plan, plan->gpus.items[i]) = (stop){.depth = NV_NONE};
        load_route(plan, relays, plan->gpus.items[i], to, false);
    }
    *stop_of(plan, to) = (stop){.next = to, .width_gbs = INFINITY};
    NV_PUSH(queue, to);
    for (uint32_t i = 0; i < queue.count && stop_of(plan, queue.items[i])->depth <= NV_MAX_LEGS; i++) {
        uint32_t gpu = queue.items[i];
        list_candidates(plan, gpu, &candidates);
        visit(plan, gpu, to, &candidates, &queue);
        nv_map_put(&relays->next, pair_key(to, gpu), stop_of(plan, gpu)->next);
        load_route(plan, relays, gpu, to, true);
    }
    free(candidates.items);
    free(queue.items);
}

static void plan_domain(nv_relays *relays, nv_legs *legs, nv_view view, uint32_t to)
{
    const nv_graph *graph = nv_legs_graph(legs);
    planner plan = {.legs = legs, .view = view, .stops = NV_NEW(stop, graph->topology->gpu_count)};
    uint32_t count = 0;
    const uint32_t *members = nv_layer_members(&graph->layers[NV_TIER_NVLINK], to, &count);
    for (uint32_t i = 0; i < count; i++) {
        if (nv_graph_kind(graph, members[i]) == NV_DEVICE_GPU)
            NV_PUSH(plan.gpus, members[i]);
    }
    if (plan.gpus.count > BALANCED_GPU_LIMIT)
        plan_destination(&plan, to, relays);
    for (; plan.gpus.count <= BALANCED_GPU_LIMIT && plan.round < BALANCING_ROUNDS; plan.round++) {
        for (uint32_t i = 0; i < plan.gpus.count; i++)
            plan_destination(&plan, plan.gpus.items[i], relays);
    }
    nv_map_free(&plan.loads);
    free(plan.gpus.items);
    free(plan.stops);
}

uint32_t nv_relays_next(nv_relays *relays, nv_legs *legs, nv_view view, uint32_t from, uint32_t to)
{
    if (nv_map_get(&relays->next, pair_key(to, to)) == NV_NONE)
        plan_domain(relays, legs, view, to);
    return nv_map_get(&relays->next, pair_key(to, from));
}

void nv_relays_clear(nv_relays *relays)
{
    nv_map_free(&relays->next);
}
