#include "collective/nccl/tuner.h"

#include <assert.h>
#include <math.h>

enum {
    PROTOCOLS = 3,
    MAX_PLANNED_HEADS = 32,
    MIN_CHANNEL_TRAFFIC_BYTES = 32768,
};

/* NCCL's latencies in microseconds, for LL, LL128 and Simple: a base, and a hop on each tier. */
typedef struct {
    double base_us[PROTOCOLS];
    double hop_us[NV_TIER_COUNT][PROTOCOLS];
} latencies;

static const latencies RING = {{6.6, 14, 8.4}, {{0.6, 1.9, 3.4}, {1.0, 2.5, 5.7}, {2.7, 4.0, 14}}};
static const latencies TREE = {{6.8, 14, 8.4}, {{0.6, 1.25, 4.0}, {1.0, 1.9, 4.0}, {5.0, 8.5, 14}}};
static const double NVLS_US = 25;
static const double NVLS_TREE_HOP_US = 20.9;

/* NCCL expects trees to fall short at middling sizes: tenths of their rate, by doubling from 64 bytes. */
static const uint8_t TREE_TENTHS[PROTOCOLS][23] = {
    {10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10},
    {10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6, 6, 6, 6, 6, 6, 8, 9, 9, 9, 9, 10, 10},
    {9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5, 5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9},
};

typedef struct {
    double latency_us;
    double algbw_gbs;
} estimate;

static uint32_t node_band(const nv_plan *plan)
{
    return NV_MIN(plan->communicator->island_count, NV_NODE_BANDS) - 1;
}

static double ring_steps(const nv_plan *plan)
{
    double ranks = plan->collective.rank_count;
    if (plan->collective.kind == NV_ALL_REDUCE)
        return 2 * (ranks - 1);
    return nv_collective_is_split(plan->collective.kind) ? ranks - 1 : ranks;
}

static double ring_latency_us(const nv_plan *plan, nv_proto proto)
{
    const nv_communicator *group = plan->communicator;
    nv_collective_kind kind = plan->collective.kind;
    uint32_t column = proto - NV_PROTO_LL;
    if (kind == NV_BROADCAST || kind == NV_REDUCE) {
        double hops = group->rings.orders.count == 1 ? 1 : group->rank_count;
        return RING.base_us[column] + hops * RING.hop_us[group->rings.tier][column];
    }

    double local_us = RING.hop_us[group->local_tier][column];
    if (group->island_count == 1)
        return RING.base_us[column] + ring_steps(plan) * local_us;

    bool simple = proto == NV_PROTO_SIMPLE;
    local_us = fmax(local_us, (double)plan->nccl->tuning.post_ps / NV_US * (simple ? 3 : 1));
    const latencies *exposed = group->island_count == group->rank_count ? &TREE : &RING;
    double network_steps = (kind == NV_ALL_REDUCE ? 2.0 : 1.0) * (group->island_count - 1);
    double latency_us = RING.base_us[column] + (ring_steps(plan) - network_steps) * local_us +
                        network_steps * exposed->hop_us[NV_TIER_NETWORK][column];
    bool plateau = simple && kind == NV_ALL_REDUCE &&
                   plan->collective.size_bytes >= UINT64_C(64) * group->channels * group->rank_count;
    return plateau ? 1.4 * latency_us : latency_us;
}

static estimate estimate_ring(const nv_plan *plan, nv_proto proto)
{
    const nv_communicator *group = plan->communicator;
    const nv_tuning_spec *tuning = &plan->nccl->tuning;
    double busbw_gbs = group->planned_gbs;
    if (proto == NV_PROTO_LL)
        busbw_gbs = fmin(0.5 * busbw_gbs, tuning->ll_gbs[node_band(plan)]);
    else if (proto == NV_PROTO_LL128)
        busbw_gbs = fmin(0.92 * busbw_gbs, group->planned_rings * tuning->ring_ll128_gbs);
    return (estimate){ring_latency_us(plan, proto), busbw_gbs * group->rank_count / ring_steps(plan)};
}

static estimate estimate_tree(const nv_plan *plan, nv_proto proto)
{
    const nv_communicator *group = plan->communicator;
    const nv_tuning_spec *tuning = &plan->nccl->tuning;
    uint32_t band = node_band(plan);
    uint32_t column = proto - NV_PROTO_LL;

    /* Between two nodes each tree crosses the network once each way, where a ring does twice. */
    double planned_gbs = group->planned_gbs * (group->island_count == 2 ? 2 : 1);
    double busbw_gbs = fmin(0.92 * planned_gbs, group->planned_rings * tuning->tree_gbs[band]);
    if (proto == NV_PROTO_LL)
        busbw_gbs = fmin(busbw_gbs / 3.8, tuning->ll_gbs[band]);
    else if (proto == NV_PROTO_LL128)
        busbw_gbs = fmin(busbw_gbs * (band == 0 ? 7.0 / 9 : 120.0 / 128),
                         group->planned_rings * tuning->tree_ll128_gbs[band]);
    size_t doublings = (size_t)log2(fmax(1, (double)plan->collective.size_bytes / 64));
    if (doublings < NV_COUNT(TREE_TENTHS[column]))
        busbw_gbs *= TREE_TENTHS[column][doublings] / 10.0;

    assert(group->island_count > 0);
    uint32_t local_hops = group->rank_count / group->island_count - 1;
    double one_way_us = local_hops * TREE.hop_us[group->local_tier][column] +
                        floor(log2(group->island_count)) * TREE.hop_us[NV_TIER_NETWORK][column];
    return (estimate){TREE.base_us[column] + 2 * one_way_us, busbw_gbs / 2};
}

/* A head is a GPU that has a share of the data reduced for it. */
static estimate estimate_nvls(const nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    const nv_tuning_spec *tuning = &plan->nccl->tuning;
    double heads = NV_MIN(group->smallest_island, MAX_PLANNED_HEADS);
    double head_gbs = fmin(group->nvlink_gbs * tuning->link_share / (heads + 1), tuning->nvls_gbs[0]);
    if (group->island_count > 1)
        head_gbs = fmin(head_gbs, group->planned_gbs / heads);
    head_gbs *= tuning->nvls_share * (heads - 1) / heads;
    if (plan->collective.kind != NV_ALL_REDUCE)
        return (estimate){NVLS_US, head_gbs * heads * (group->rank_count - 1) / group->rank_count};

    double busbw_gbs = heads * fmin(2 * head_gbs, tuning->nvls_gbs[node_band(plan)]);
    if (group->island_count > 1)
        busbw_gbs = fmin(busbw_gbs, group->planned_gbs * (group->island_count == 2 ? 2 : 1));
    return (estimate){NVLS_US + 2 * floor(log2(group->island_count)) * NVLS_TREE_HOP_US,
                      busbw_gbs * group->rank_count / ring_steps(plan)};
}

static double estimate_us(const nv_plan *plan, nv_algo algo, nv_proto proto)
{
    if (plan->collective.rank_count == 1)
        return proto == NV_PROTO_SIMPLE ? 0 : 1; /* a plain copy */
    estimate guess;
    if (algo == NV_ALGO_TREE)
        guess = estimate_tree(plan, proto);
    else if (algo == NV_ALGO_NVLS || algo == NV_ALGO_NVLS_TREE)
        guess = estimate_nvls(plan);
    else
        guess = estimate_ring(plan, proto);
    /* NCCL has no direct algorithm, so it is priced as a ring that is two hops long. */
    if (algo == NV_ALGO_DIRECT) {
        uint32_t column = proto - NV_PROTO_LL;
        guess.latency_us = RING.base_us[column] + 2 * RING.hop_us[plan->communicator->rings.tier][column];
    }
    return guess.latency_us + (double)plan->collective.size_bytes / (1000 * guess.algbw_gbs);
}

static const char *refuse_algo(const nv_plan *plan, nv_algo algo)
{
    nv_collective_kind kind = plan->collective.kind;
    const nv_communicator *group = plan->communicator;
    if ((algo == NV_ALGO_TREE || algo == NV_ALGO_NVLS_TREE) && kind != NV_ALL_REDUCE)
        return "it runs only all_reduce";
    if (algo != NV_ALGO_NVLS && algo != NV_ALGO_NVLS_TREE)
        return NULL;
    if (kind == NV_BROADCAST || kind == NV_REDUCE)
        return "it runs only all_reduce, all_gather and reduce_scatter";
    if (group->no_nvls)
        return group->no_nvls;
    if (algo == NV_ALGO_NVLS && group->island_count > 1)
        return "these GPUs span several NVLink domains, which nvls_tree can join for all_reduce";
    if (algo == NV_ALGO_NVLS_TREE && group->island_count == 1)
        return "these GPUs share one NVLink domain, where nvls does the same";
    return NULL;
}

const char *nv_tuner_refuse_proto(const nv_plan *plan, nv_proto proto)
{
    if (proto != NV_PROTO_LL128)
        return NULL;
    if (!plan->nccl->use_ll128)
        return "these GPUs do not have it (Volta and later do; nccl.ll128 is off)";
    if (plan->communicator->local_tier != NV_TIER_NVLINK)
        return "it needs NVLink between the GPUs of a node, and these use PCIe";
    return NULL;
}

static const char *refuse_pair(const nv_plan *plan, nv_algo algo, nv_proto proto)
{
    if ((algo == NV_ALGO_NVLS || algo == NV_ALGO_NVLS_TREE) && proto != NV_PROTO_SIMPLE)
        return "NVLS runs only the simple protocol";
    return nv_tuner_refuse_proto(plan, proto);
}

bool nv_tuner_choose(nv_plan *plan, nv_error *error)
{
    const nv_collective wanted = plan->collective;
    const char *name = nv_collective_names[wanted.kind];
    const char *reason = refuse_algo(plan, wanted.algo);
    if (reason)
        return nv_fail(error, NV_BAD_INPUT, "%s cannot use the %s algorithm: %s; try --algo auto", name,
                       nv_algo_names[wanted.algo], reason);
    reason = wanted.proto == NV_PROTO_AUTO ? NULL : refuse_pair(plan, wanted.algo, wanted.proto);
    if (reason)
        return nv_fail(error, NV_BAD_INPUT, "%s cannot use the %s protocol: %s; try --proto auto", name,
                       nv_proto_names[wanted.proto], reason);

    double best_us = INFINITY;
    for (nv_algo algo = NV_ALGO_RING; algo <= NV_ALGO_DIRECT; algo++) {
        if (wanted.algo == NV_ALGO_AUTO ? algo == NV_ALGO_DIRECT || refuse_algo(plan, algo)
                                        : algo != wanted.algo)
            continue;
        for (nv_proto proto = NV_PROTO_LL; proto <= NV_PROTO_SIMPLE; proto++) {
            if ((wanted.proto != NV_PROTO_AUTO && proto != wanted.proto) || refuse_pair(plan, algo, proto))
                continue;
            double time_us = estimate_us(plan, algo, proto);
            if (time_us < best_us) {
                best_us = time_us;
                plan->collective.algo = algo;
                plan->collective.proto = proto;
            }
        }
    }
    return true;
}

uint32_t nv_tuner_channels(const nv_plan *plan, uint32_t most)
{
    const nv_collective *collective = &plan->collective;
    uint64_t traffic_bytes = collective->size_bytes * (collective->kind == NV_ALL_REDUCE ? 2 : 1) *
                             (collective->proto == NV_PROTO_LL ? 4 : 1);
    uint64_t channels = NV_MIN(most, nv_divide_up(traffic_bytes, MIN_CHANNEL_TRAFFIC_BYTES));
    if (collective->algo != NV_ALGO_NVLS && collective->algo != NV_ALGO_NVLS_TREE) {
        /* A channel's threads, times the bytes that each should have. */
        uint64_t worth_bytes[PROTOCOLS] = {UINT64_C(512) * 8, UINT64_C(640) * 8, UINT64_C(512) * 64};
        if (collective->algo != NV_ALGO_TREE)
            worth_bytes[0] *= collective->rank_count;
        channels = NV_MIN(channels, collective->size_bytes / worth_bytes[collective->proto - NV_PROTO_LL]);
    }
    return (uint32_t)NV_MAX(channels, 1);
}
