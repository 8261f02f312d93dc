/* Chooses among the algorithms of the table, their protocols, and how many channels to start. */
#include "collective/algorithms/algorithm.h"

#include <math.h>

const nv_tuner_latencies nv_ring_latencies = {{6.6, 14, 8.4},
                                              {{0.6, 1.9, 3.4}, {1.0, 2.5, 5.7}, {2.7, 4.0, 14}}};
const nv_tuner_latencies nv_tree_latencies = {{6.8, 14, 8.4},
                                              {{0.6, 1.25, 4.0}, {1.0, 1.9, 4.0}, {5.0, 8.5, 14}}};

double nv_tuner_tree_hop_us(const nv_plan *plan, nv_tier tier, nv_proto proto)
{
    if (proto == NV_PROTO_SIMPLE && nv_plan_before(plan, 19) && tier == NV_TIER_HOST)
        return 6;
    if (proto == NV_PROTO_SIMPLE && !nv_plan_before(plan, 19) && nv_plan_before(plan, 23))
        return 28;
    return nv_tree_latencies.hop_us[tier][proto - NV_PROTO_LL];
}

double nv_tuner_ll_gbs(const nv_plan *plan)
{
    static const double amd_gbs[NV_NODE_BANDS] = {0, 22.5, 19};
    uint32_t band = nv_tuner_node_band(plan);
    return band > 0 && plan->communicator->cpu_vendor == NV_VENDOR_AMD ? amd_gbs[band]
                                                                       : plan->nccl->tuning.ll_gbs[band];
}

double nv_tuner_tree_dip(const nv_plan *plan, nv_proto proto)
{
    /* Tenths, by doubling from 64 bytes. */
    static const uint8_t tenths[NV_PROTOCOLS][23] = {
        {10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10},
        {10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6, 6, 6, 6, 6, 6, 8, 9, 9, 9, 9, 10, 10},
        {9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5, 5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9},
    };
    size_t doublings = (size_t)log2(fmax(1, (double)plan->collective.size_bytes / 64));
    return doublings < NV_COUNT(tenths[0]) ? tenths[proto - NV_PROTO_LL][doublings] / 10.0 : 1;
}

static double estimate_us(const nv_plan *plan, nv_algo algo, nv_proto proto)
{
    if (plan->collective.rank_count == 1 || !nv_algorithms[algo]->estimate)
        return proto == NV_PROTO_SIMPLE ? 0 : 1; /* a plain copy, or a kernel that is not NCCL's to tune */
    nv_estimate guess = nv_algorithms[algo]->estimate(plan, proto);
    if (guess.algbw_gbs <= 0)
        return INFINITY;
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

static bool is_listed(const nv_plan *plan, const char *variable, const char *item)
{
    return plan->collective.rank_count == 1 ||
           nv_env_allows(&plan->nccl->env, variable, nv_collective_names[plan->collective.kind], item);
}

/* Whether `auto` considers it. A fallback is the ring, whatever NCCL_ALGO says. */
static bool offers_algo(const nv_plan *plan, nv_algo algo, bool fallback)
{
    const nv_algorithm *algorithm = nv_algorithms[algo];
    if (fallback)
        return algo == NV_ALGO_RING;
    return !algorithm->on_request && !refuse_algo(plan, algo) && plan->nccl->version >= algorithm->since &&
           (!algorithm->enabled_by || nv_env_number(&plan->nccl->env, algorithm->enabled_by, 0) == 1) &&
           is_listed(plan, "NCCL_ALGO", nv_algo_names[algo]);
}

/* Flags beside the data are safe only where writes keep their order. NCCL_PROTO overrides that caution. */
static bool offers_proto(const nv_plan *plan, nv_proto proto)
{
    const nv_nccl_spec *nccl = plan->nccl;
    const nv_communicator *group = plan->communicator;
    if (nv_env_text(&nccl->env, "NCCL_PROTO"))
        return is_listed(plan, "NCCL_PROTO", nv_proto_names[proto]);
    if (proto == NV_PROTO_SIMPLE)
        return true;
    if (nccl->ideal)
        return false;
    bool crosses_cpu = group->nic_beyond_cpu || (group->over_c2c && nv_plan_before(plan, 27));
    return group->island_count == 1 ||
           (group->architecture >= nccl->net_ll_from && (proto == NV_PROTO_LL || !crosses_cpu));
}

/* Returns whether anything can run. */
static bool choose_fastest(nv_plan *plan, bool fallback)
{
    const nv_collective wanted = plan->collective;
    double best_us = INFINITY;
    bool found = false;
    for (nv_algo algo = NV_ALGO_AUTO + 1; algo < NV_ALGO_COUNT; algo++) {
        if (wanted.algo == NV_ALGO_AUTO ? !offers_algo(plan, algo, fallback) : algo != wanted.algo)
            continue;
        for (nv_proto proto = NV_PROTO_LL; proto <= NV_PROTO_SIMPLE; proto++) {
            if ((wanted.proto == NV_PROTO_AUTO ? !offers_proto(plan, proto) : proto != wanted.proto) ||
                refuse_proto(plan, algo, proto))
                continue;
            double time_us = estimate_us(plan, algo, proto);
            /* The first that can run stands even if no estimate is finite. */
            if (time_us < best_us || !found) {
                best_us = time_us;
                plan->collective.algo = algo;
                plan->collective.proto = proto;
                found = true;
            }
        }
    }
    return found;
}

bool nv_tuner_choose(nv_plan *plan, nv_error *error)
{
    const nv_collective *wanted = &plan->collective;
    const char *name = nv_collective_names[wanted->kind];
    const char *reason = refuse_algo(plan, wanted->algo);
    if (reason)
        return nv_fail(error, NV_BAD_INPUT, "%s cannot use the %s algorithm: %s; try --algo auto", name,
                       nv_algo_names[wanted->algo], reason);
    if (!nv_tuner_check_proto(plan, error))
        return false;
    if (choose_fastest(plan, false) || (nv_plan_before(plan, 24) && choose_fastest(plan, true)))
        return true;
    return nv_fail(
        error, NV_BAD_INPUT,
        "NCCL_ALGO and NCCL_PROTO leave %s nothing that can run on these GPUs, which NCCL too refuses; "
        "allow more, or name a collective, as in NCCL_ALGO=allreduce:tree",
        name);
}

/* The traffic below which NCCL starts no further channel. */
static uint64_t least_traffic_bytes(const nv_plan *plan)
{
    if (nv_plan_before(plan, 23))
        return 512;
    return nv_plan_before(plan, 29) ? 16384 : 32768;
}

uint32_t nv_tuner_channels(const nv_plan *plan, uint32_t most)
{
    const nv_collective *collective = &plan->collective;
    if (plan->nccl->ideal)
        return most;
    uint64_t traffic_bytes = collective->size_bytes * NV_MAX(nv_collectives[collective->kind].passes, 1) *
                             (collective->proto == NV_PROTO_LL ? 4 : 1);
    uint64_t channels = NV_MIN(most, nv_divide_up(traffic_bytes, least_traffic_bytes(plan)));
    if (!nv_algorithms[collective->algo]->in_switch) {
        /* A channel's threads, times the bytes that each should have. */
        uint64_t worth_bytes[NV_PROTOCOLS] = {UINT64_C(512) * 8, UINT64_C(640) * 8, UINT64_C(512) * 64};
        if (nv_algorithms[collective->algo]->chunk_per_rank)
            worth_bytes[0] *= collective->rank_count;
        channels = NV_MIN(channels, collective->size_bytes / worth_bytes[collective->proto - NV_PROTO_LL]);
    }
    return (uint32_t)NV_MAX(channels, 1);
}
