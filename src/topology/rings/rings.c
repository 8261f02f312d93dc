/* Builds rings: within one island from its cycles, and across islands one for each rail. */
#include "topology/rings/rings.h"

#include "topology/paths/locality.h"
#include "topology/rings/island.h"
#include "topology/rings/rate.h"

#include <math.h>

/* A further ring must add this share of the rate to be worth its connections. */
static const double worthwhile_gain = 1.1;

/* A GPU and a NIC of its host, by which a ring enters and leaves an island. */
typedef struct {
    uint32_t index; /* of the GPU, in its island */
    uint32_t nic;   /* NV_NONE if that GPU's host has none */
    uint32_t rail;
    double rate_gbs;
} gateway;

typedef NV_ARRAY(gateway) gateways;

typedef struct {
    nv_paths *paths;
    nv_legs *legs;
    const nv_graph *graph;
    const uint32_t *gpus;
    uint32_t gpu_count;
    nv_islands islands;
} builder;

static nv_ring *add_order(nv_rings *rings, uint32_t gpu_count, uint32_t weight)
{
    NV_PUSH(rings->orders, (nv_ring){.ranks = NV_NEW(uint32_t, gpu_count),
                                     .hops = NV_NEW(nv_path_request, gpu_count),
                                     .weight = weight});
    return &rings->orders.items[rings->orders.count - 1];
}

static void drop_last_order(nv_rings *rings)
{
    nv_ring *ring = &rings->orders.items[--rings->orders.count];
    free(ring->ranks);
    free(ring->hops);
}

/* As in NCCL, a ring crosses PCIe rather than relay, unless the two GPUs have no host in common. */
static nv_path_request local_hop(const builder *build, uint32_t from, uint32_t to)
{
    nv_path_request hop = nv_path_between(from, to);
    hop.host_only = !nv_legs_join(build->legs, NV_VIEW_WHOLE, NV_TIER_NVLINK, from, to) &&
                    nv_legs_join(build->legs, NV_VIEW_WHOLE, NV_TIER_HOST, from, to);
    return hop;
}

/* Writes one of an island's cycles into `ring` from position `at`, beginning with the GPU `first`. */
static void lay_cycle(const builder *build, const nv_island *island, uint32_t cycle, uint32_t first,
                      nv_ring *ring, uint32_t at)
{
    uint32_t count = island->ranks.count;
    const uint32_t *order = &island->cycles.vertices.items[(size_t)cycle * count];
    uint32_t start = 0;
    while (order[start] != first)
        start++;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t index = order[(start + i) % count];
        ring->ranks[at + i] = island->ranks.items[index];
        uint32_t from = island->gpus.items[index], to = island->gpus.items[order[(start + i + 1) % count]];
        ring->hops[at + i] = island->on_nvlink ? nv_path_between(from, to) : local_hop(build, from, to);
    }
}

/* Bridged pairs use half of their PCIe links one way round, and the other half the other way. */
static bool try_both_ways(const builder *build, uint32_t count, nv_rings *rings, nv_error *error)
{
    double one_way_gbs = rings->rate_gbs;
    nv_ring *back = add_order(rings, count, 1);
    const nv_ring *forth = &rings->orders.items[0];
    for (uint32_t i = 0; i < count; i++) {
        const nv_path_request *hop = &forth->hops[count - 1 - i];
        back->ranks[i] = forth->ranks[(count - i) % count];
        back->hops[i] = local_hop(build, hop->to, hop->from);
    }
    if (!nv_rings_rate(build->paths, count, rings, error))
        return false;
    if (rings->rate_gbs >= one_way_gbs * worthwhile_gain)
        return true;
    drop_last_order(rings);
    return nv_rings_rate(build->paths, count, rings, error);
}

static bool ring_island(const builder *build, const nv_island *island, nv_rings *rings, nv_error *error)
{
    uint32_t count = island->ranks.count;
    for (uint32_t cycle = 0; cycle < island->cycles.weights.count; cycle++)
        lay_cycle(build, island, cycle, 0, add_order(rings, count, island->cycles.weights.items[cycle]), 0);
    return nv_rings_rate(build->paths, count, rings, error) &&
           (island->on_nvlink || count < 3 || try_both_ways(build, count, rings, error));
}

/* Adds a gateway unless earlier ones already fill the NIC. A NIC faster than one GPU's PCIe link gets
 * several. */
static void offer_gateway(const builder *build, const nv_island *island, uint32_t index, uint32_t nic,
                          gateways *found)
{
    double spare_gbs = nv_graph_out_gbs(build->graph, NV_VIEW_USABLE, NV_TIER_NETWORK, nic);
    double least_gbs = spare_gbs * (worthwhile_gain - 1);
    for (uint32_t i = 0; i < found->count; i++)
        spare_gbs -= found->items[i].nic == nic ? found->items[i].rate_gbs : 0;
    nv_span span = nv_legs_measure(build->legs, NV_VIEW_USABLE, NV_TIER_HOST, island->gpus.items[index], nic);
    if (span.hops != NV_NONE && spare_gbs > least_gbs)
        NV_PUSH(*found, (gateway){index, nic, nv_locality_of(build->paths, nic).rail,
                                  fmin(spare_gbs, span.rate_gbs)});
}

/* Whether the island has `gpu` after the GPU at `index`. If that is a NIC's nearest, the NIC is kept for it.
 */
static bool comes_later(const nv_island *island, uint32_t index, uint32_t gpu)
{
    for (uint32_t i = index + 1; gpu > island->gpus.items[index] && i < island->gpus.count; i++)
        if (island->gpus.items[i] == gpu)
            return true;
    return false;
}

/* Never empty: without a working NIC of its own, an island leaves the choice to nv_paths_find. */
static gateways find_gateways(const builder *build, const nv_island *island)
{
    gateways found = {0};
    for (uint32_t index = 0; index < island->gpus.count; index++) {
        uint32_t gpu = island->gpus.items[index], nearest = nv_nearest_nic(build->paths, gpu);
        NV_EACH_MEMBER (member, build->graph, NV_TIER_HOST, gpu) {
            nv_locality near = nv_locality_of(build->paths, member);
            if ((member == nearest && !comes_later(island, index, near.gpu)) ||
                (near.rail != NV_NONE && near.gpu == gpu))
                offer_gateway(build, island, index, member, &found);
        }
    }
    if (found.count == 0)
        NV_PUSH(found, (gateway){.nic = NV_NONE, .rail = NV_NONE, .rate_gbs = INFINITY});
    return found;
}

/* Whether what holds inside one holds inside the other. */
static bool are_alike(const builder *build, const nv_island *one, const nv_island *other)
{
    const nv_islander *devices = build->graph->twins.devices;
    bool alike = one->gpus.count == other->gpus.count && one->on_nvlink;
    for (uint32_t i = 0; alike && i < one->gpus.count; i++)
        alike = devices[one->gpus.items[i]].twin == devices[other->gpus.items[i]].twin;
    return alike && !nv_graph_is_damaged(build->graph, one->gpus.items[0]) &&
           !nv_graph_is_damaged(build->graph, other->gpus.items[0]);
}

/* What one island's own rings carry. */
typedef struct {
    const nv_island *island; /* NULL at first */
    double rate_gbs;
} inner_rate;

/* Every ring passes every GPU, so rings beyond what an island carries inside add nothing. `last` is kept from
 * call to call. */
static bool count_rings(const builder *build, const nv_island *island, const gateways *found,
                        inner_rate *last, uint32_t *ring_count, nv_error *error)
{
    *ring_count = NV_MIN(*ring_count, found->count);
    if (island->ranks.count == 1 || *ring_count == 1)
        return true;
    bool ok = true;
    if (!last->island || !are_alike(build, island, last->island)) {
        nv_rings inside = {0};
        ok = ring_island(build, island, &inside, error);
        *last = (inner_rate){island, inside.rate_gbs};
        nv_rings_free(&inside);
    }
    double needed = ceil(last->rate_gbs / found->items[0].rate_gbs - 1e-6);
    if (ok && needed < *ring_count)
        *ring_count = (uint32_t)fmax(needed, 1);
    return ok;
}

static void swap_gateways(gateways *list, uint32_t first, uint32_t second)
{
    gateway held = list->items[first];
    list->items[first] = list->items[second];
    list->items[second] = held;
}

/* Moves the gateways to use to the front, spread over the island's hosts and rails alike. */
static void spread_gateways(gateways *list, uint32_t ring_count)
{
    uint32_t stride = list->count / ring_count;
    for (uint32_t ring = 0; ring < ring_count; ring++)
        swap_gateways(list, ring, (uint32_t)((uint64_t)ring * list->count / ring_count) + ring % stride);
}

/* Puts each ring on the rail that it has in `model`, where this island has that rail. */
static void match_rails(gateways *list, const gateways *model, uint32_t ring_count)
{
    for (uint32_t ring = 0; ring < ring_count; ring++) {
        for (uint32_t i = 0; i < list->count && list->items[ring].rail != model->items[ring].rail; i++) {
            bool settled = i < ring_count && list->items[i].rail == model->items[i].rail;
            if (!settled && list->items[i].rail == model->items[ring].rail)
                swap_gateways(list, ring, i);
        }
    }
}

/* The cycle for one of `ring_count` rings: each serves in proportion to its weight. */
static uint32_t cycle_for(const nv_cycles *cycles, uint32_t ring, uint32_t ring_count)
{
    uint64_t total = 0;
    for (uint32_t cycle = 0; cycle < cycles->weights.count; cycle++)
        total += cycles->weights.items[cycle];
    uint32_t cycle = 0;
    for (uint64_t left = ring * total / ring_count; left >= cycles->weights.items[cycle]; cycle++)
        left -= cycles->weights.items[cycle];
    return cycle;
}

/* A ring enters an island at its gateway's GPU. The island's last GPU sends through that gateway's NIC, by
 * PXN. */
static void lay_rail(const builder *build, const gateways *by_island, uint32_t rail, uint32_t ring_count,
                     nv_ring *ring)
{
    uint32_t at = 0;
    for (uint32_t i = 0; i < build->islands.count; i++) {
        uint32_t next = (i + 1) % build->islands.count;
        const nv_island *island = &build->islands.items[i];
        const gateway *here = &by_island[i].items[rail];
        const gateway *there = &by_island[next].items[rail];
        lay_cycle(build, island, cycle_for(&island->cycles, rail, ring_count), here->index, ring, at);
        at += island->ranks.count;
        ring->hops[at - 1] = (nv_path_request){.from = build->gpus[ring->ranks[at - 1]],
                                               .to = build->islands.items[next].gpus.items[there->index],
                                               .from_nic = here->nic,
                                               .to_nic = there->nic,
                                               .pxn = island->ranks.count > 1};
    }
}

static bool ring_rails(const builder *build, nv_rings *rings, nv_error *error)
{
    gateways *by_island = NV_NEW(gateways, build->islands.count);
    const gateways *fewest = by_island;
    uint32_t ring_count = UINT32_MAX;
    inner_rate last = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < build->islands.count; i++) {
        by_island[i] = find_gateways(build, &build->islands.items[i]);
        fewest = by_island[i].count < fewest->count ? &by_island[i] : fewest;
        ok = count_rings(build, &build->islands.items[i], &by_island[i], &last, &ring_count, error);
    }
    for (uint32_t i = 0; ok && i < build->islands.count; i++)
        spread_gateways(&by_island[i], ring_count);
    for (uint32_t i = 0; ok && i < build->islands.count; i++)
        match_rails(&by_island[i], fewest, ring_count);
    for (uint32_t rail = 0; ok && rail < ring_count; rail++)
        lay_rail(build, by_island, rail, ring_count, add_order(rings, build->gpu_count, 1));
    for (uint32_t i = 0; i < build->islands.count; i++)
        free(by_island[i].items);
    free(by_island);
    return ok && nv_rings_rate(build->paths, build->gpu_count, rings, error);
}

/* NULL unless a hop joins two GPUs of one NVLink domain by something slower than one NVLink leg. */
static char *describe_fallback(const builder *build, const nv_ring *ring)
{
    for (const nv_path_request *hop = ring->hops; hop < ring->hops + build->gpu_count; hop++) {
        if (nv_nvlink_domain(build->paths, hop->from) == nv_nvlink_domain(build->paths, hop->to) &&
            !nv_legs_join(build->legs, NV_VIEW_WHOLE, NV_TIER_NVLINK, hop->from, hop->to))
            return nv_format("no NVLink ring closes over these GPUs, so the ring %s between %s and %s",
                             hop->host_only ? "falls back to PCIe" : "is relayed by other GPUs",
                             nv_device_name(build->graph->topology, hop->from).text,
                             nv_device_name(build->graph->topology, hop->to).text);
    }
    return NULL;
}

bool nv_rings_find(nv_paths *paths, const uint32_t *gpus, uint32_t gpu_count, nv_rings *rings,
                   nv_error *error)
{
    builder build = {.paths = paths,
                     .legs = nv_paths_legs(paths),
                     .graph = nv_legs_graph(nv_paths_legs(paths)),
                     .gpus = gpus,
                     .gpu_count = gpu_count,
                     .islands = nv_islands_find(paths, gpus, gpu_count)};
    *rings = (nv_rings){.island_count = build.islands.count};
    bool ok = build.islands.count == 1 ? ring_island(&build, build.islands.items, rings, error)
                                       : ring_rails(&build, rings, error);
    if (ok)
        rings->warning = describe_fallback(&build, rings->orders.items);
    else
        nv_rings_free(rings);
    nv_islands_free(&build.islands);
    return ok;
}

void nv_rings_free(nv_rings *rings)
{
    while (rings->orders.count > 0)
        drop_last_order(rings);
    free(rings->orders.items);
    free(rings->warning);
    *rings = (nv_rings){0};
}
