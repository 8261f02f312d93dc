/* Shares each link's rate among the rings that cross it, in proportion to their weights. */
#include "topology/rings/rate.h"

#include "base/map.h"
#include "topology/paths/legs.h"

#include <assert.h>
#include <math.h>

/* A segment that rings may share: one edge, or all of a device's links into the switches of a tier. */
typedef struct {
    uint32_t number;
    double rate_gbs;
} segment;

/* A rank's hop in an earlier order, and its place among the segments. */
typedef struct {
    const nv_path_request *request;
    uint32_t first, end;
} known_hop;

typedef struct {
    nv_legs *legs;
    NV_ARRAY(segment) segments; /* order after order */
    nv_map numbers;             /* of the different segments */
    nv_indices weights;         /* by number: of the rings on it */
    known_hop *hops;            /* by rank modulo the GPUs: rings mostly cross a node in one order */
} link_usage;

static void add_segment(link_usage *usage, nv_tier tier, uint32_t from, uint32_t to, double rate_gbs,
                        uint32_t weight)
{
    uint64_t key = ((uint64_t)from * NV_TIER_COUNT + tier) << 32 | to;
    uint32_t number = nv_map_get(&usage->numbers, key);
    if (number == NV_NONE) {
        nv_map_put(&usage->numbers, key, number = usage->weights.count);
        NV_PUSH(usage->weights, 0);
    }
    assert(number < usage->weights.count);
    usage->weights.items[number] += weight;
    NV_PUSH(usage->segments, (segment){number, rate_gbs});
}

/* Adds the hop's segments again if it is known, and within an island. */
static bool repeat_hop(link_usage *usage, const known_hop *known, const nv_path_request *hop, uint32_t weight)
{
    const nv_path_request *like = known->request;
    if (!like || like->from != hop->from || like->to != hop->to || like->host_only != hop->host_only ||
        like->pxn || hop->pxn || like->from_nic != NV_NONE || hop->from_nic != NV_NONE ||
        like->to_nic != hop->to_nic)
        return false;
    for (uint32_t i = known->first; i < known->end; i++) {
        assert(i < usage->segments.count && usage->weights.count > 0);
        segment again = usage->segments.items[i];
        usage->weights.items[again.number] += weight;
        NV_PUSH(usage->segments, again);
    }
    return true;
}

static void add_leg(link_usage *usage, uint32_t from, nv_leg leg, uint32_t weight)
{
    if (leg.tier != NV_TIER_HOST) {
        nv_span span = nv_legs_measure(usage->legs, NV_VIEW_USABLE, leg.tier, from, leg.to);
        add_segment(usage, leg.tier, from, span.hops == 1 ? leg.to : NV_NONE, span.rate_gbs, weight);
        return;
    }
    while (from != leg.to) {
        nv_first_edge edge = nv_legs_step(usage->legs, NV_VIEW_USABLE, leg.tier, from, leg.to);
        add_segment(usage, leg.tier, from, edge.peer, edge.out_gbs, weight);
        from = edge.peer;
    }
}

static bool add_order(link_usage *usage, nv_paths *paths, const nv_ring *ring, uint32_t gpu_count,
                      nv_tier *tier, nv_error *error)
{
    for (uint32_t hop = 0; hop < gpu_count; hop++) {
        known_hop *known = &usage->hops[ring->ranks[hop] % gpu_count];
        if (repeat_hop(usage, known, &ring->hops[hop], ring->weight))
            continue;
        uint32_t first = usage->segments.count;
        nv_path path;
        if (!nv_paths_find(paths, &ring->hops[hop], &path, error))
            return false;
        *tier = NV_MAX(*tier, path.tier);
        /* NCCL plans without knowing of ACS, so its detour to the CPU is left out. */
        for (uint32_t leg = 0, from = path.from; leg < path.leg_count; leg++) {
            if (!path.through_memory &&
                nv_graph_kind(nv_legs_graph(usage->legs), path.legs[leg].to) == NV_DEVICE_CPU)
                continue;
            add_leg(usage, from, path.legs[leg], ring->weight);
            from = path.legs[leg].to;
        }
        if (!known->request || ring->hops[hop].from_nic == NV_NONE)
            *known = (known_hop){&ring->hops[hop], first, usage->segments.count};
    }
    return true;
}

bool nv_rings_rate(nv_paths *paths, uint32_t gpu_count, nv_rings *rings, nv_error *error)
{
    link_usage usage = {.legs = nv_paths_legs(paths), .hops = NV_NEW(known_hop, gpu_count)};
    uint32_t *ends = NV_NEW(uint32_t, rings->orders.count);
    bool ok = true;
    rings->tier = NV_TIER_NVLINK;
    rings->weight = 0;
    rings->rate_gbs = 0;
    for (uint32_t i = 0; ok && i < rings->orders.count; i++) {
        ok = add_order(&usage, paths, &rings->orders.items[i], gpu_count, &rings->tier, error);
        ends[i] = usage.segments.count;
    }
    for (uint32_t i = 0, at = 0; ok && i < rings->orders.count; i++) {
        nv_ring *ring = &rings->orders.items[i];
        ring->rate_gbs = at < ends[i] ? INFINITY : 0;
        for (; at < ends[i]; at++) {
            segment shared = usage.segments.items[at];
            ring->rate_gbs =
                fmin(ring->rate_gbs, shared.rate_gbs * ring->weight / usage.weights.items[shared.number]);
        }
        rings->weight += ring->weight;
        rings->rate_gbs += ring->rate_gbs;
    }
    free(ends);
    free(usage.segments.items);
    free(usage.weights.items);
    free(usage.hops);
    nv_map_free(&usage.numbers);
    return ok;
}
