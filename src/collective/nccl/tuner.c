/* Chooses among the algorithms of the table, their protocols, and how many channels to start. */
#include "collective/algorithms/algorithm.h"

#include <math.h>

enum {
    MIN_CHANNEL_TRAFFIC_BYTES = 32768,
};

const nv_tuner_latencies nv_ring_latencies = {{6.6, 14, 8.4},
                                              {{0.6, 1.9, 3.4}, {1.0, 2.5, 5.7}, {2.7, 4.0, 14}}};
const nv_tuner_latencies nv_tree_latencies = {{6.8, 14, 8.4},
                                              {{0.6, 1.25, 4.0}, {1.0, 1.9, 4.0}, {5.0, 8.5, 14}}};

static double estimate_us(const nv_plan *plan, nv_algo algo, nv_proto proto)
{
    if (plan->collective.rank_count == 1 || !nv_algorithms[algo]->estimate)
        return proto == NV_PROTO_SIMPLE ? 0 : 1; /* a plain copy, or a kernel that is not NCCL's to tune */
    nv_estimate guess = nv_algorithms[algo]->estimate(plan, proto);
    return guess.latency_us + (double)plan->collective.size_bytes / (1000 * guess.algbw_gbs);
}

static const char *refuse_algo(const nv_plan *plan, nv_algo algo)
{
    if (plan->collective.gpu_reduces && nv_algo_is_in_switch(algo))
        return "a switch cannot reduce this type with this operation";
    return nv_algorithms[algo] && nv_algorithms[algo]->refuse ? nv_algorithms[algo]->refuse(plan) : NULL;
}

static const char *refuse_proto(const nv_plan *plan, nv_algo algo, nv_proto proto)
{
    if (proto == NV_PROTO_AUTO || proto == NV_PROTO_SIMPLE)
        return NULL;
    if (nv_algorithms[algo] && nv_algorithms[algo]->simple_only)
        return nv_algorithms[algo]->simple_only;
    if (proto == NV_PROTO_LL128 && !plan->nccl->use_ll128)
        return "these GPUs do not have it (Volta and later do; nccl.ll128 is off)";
    if (proto == NV_PROTO_LL128 && plan->communicator->local_tier != NV_TIER_NVLINK)
        return "it needs NVLink between the GPUs of a node, and these use PCIe";
    return NULL;
}

bool nv_tuner_check_proto(const nv_plan *plan, nv_error *error)
{
    const nv_collective *wanted = &plan->collective;
    const char *reason = refuse_proto(plan, wanted->algo, wanted->proto);
    return !reason || nv_fail(error, NV_BAD_INPUT, "%s cannot use the %s protocol: %s; try --proto auto",
                              nv_collective_names[wanted->kind], nv_proto_names[wanted->proto], reason);
}

bool nv_tuner_choose(nv_plan *plan, nv_error *error)
{
    const nv_collective wanted = plan->collective;
    const char *reason = refuse_algo(plan, wanted.algo);
    if (reason)
        return nv_fail(error, NV_BAD_INPUT, "%s cannot use the %s algorithm: %s; try --algo auto",
                       nv_collective_names[wanted.kind], nv_algo_names[wanted.algo], reason);
    if (!nv_tuner_check_proto(plan, error))
        return false;

    double best_us = INFINITY;
    for (nv_algo algo = NV_ALGO_AUTO + 1; algo < NV_ALGO_COUNT; algo++) {
        if (wanted.algo == NV_ALGO_AUTO ? nv_algorithms[algo]->on_request || refuse_algo(plan, algo)
                                        : algo != wanted.algo)
            continue;
        for (nv_proto proto = NV_PROTO_LL; proto <= NV_PROTO_SIMPLE; proto++) {
            if ((wanted.proto != NV_PROTO_AUTO && proto != wanted.proto) || refuse_proto(plan, algo, proto))
                continue;
            double time_us = estimate_us(plan, algo, proto);
            /* The first that can run stands even if no estimate is finite. */
            if (time_us < best_us || plan->collective.algo == NV_ALGO_AUTO ||
                plan->collective.proto == NV_PROTO_AUTO) {
                best_us = fmin(time_us, best_us);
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
    uint64_t traffic_bytes = collective->size_bytes * NV_MAX(nv_collectives[collective->kind].passes, 1) *
                             (collective->proto == NV_PROTO_LL ? 4 : 1);
    uint64_t channels = NV_MIN(most, nv_divide_up(traffic_bytes, MIN_CHANNEL_TRAFFIC_BYTES));
    if (!nv_algorithms[collective->algo]->in_switch) {
        /* A channel's threads, times the bytes that each should have. */
        uint64_t worth_bytes[NV_PROTOCOLS] = {UINT64_C(512) * 8, UINT64_C(640) * 8, UINT64_C(512) * 64};
        if (nv_algorithms[collective->algo]->chunk_per_rank)
            worth_bytes[0] *= collective->rank_count;
        channels = NV_MIN(channels, collective->size_bytes / worth_bytes[collective->proto - NV_PROTO_LL]);
    }
    return (uint32_t)NV_MAX(channels, 1);
}
