/* Where the one-shot and two-shot kernels can run, how they start, and how NCCL chooses between them. */
#include "collective/algorithms/symmetric.h"

#include <math.h>

enum {
    THREAD_BLOCKS = 64,
    /* These kernels stream, with no buffer to fill. Their data is cut up only so that its stages overlap. */
    LOOP_BYTES = 1 << 20,
};

const char *nv_symmetric_refuse(const nv_plan *plan)
{
    nv_collective_kind kind = plan->collective.kind;
    if (kind != NV_ALL_REDUCE && kind != NV_ALL_GATHER && kind != NV_REDUCE_SCATTER)
        return "it runs only all_reduce, all_gather and reduce_scatter";
    if (plan->communicator->island_count > 1)
        return "its GPUs must reach each other's memory, and only the network joins these";
    return plan->collective.proto == NV_PROTO_LL128 ? "it has no ll128 protocol" : NULL;
}

void nv_symmetric_launch(nv_plan *plan)
{
    plan->channels = THREAD_BLOCKS;
    plan->sending_gbs = plan->channels * plan->channel_gbs;
    plan->loop_bytes = LOOP_BYTES;
    plan->setup_ps = plan->collective.graph ? plan->nccl->graph_launch_ps : plan->nccl->launch_ps;
    plan->step_ps = 0;
}

/* ---- NCCL's estimates, from its sym_kernels.cc ---- */

/* In each pair, the first figure is for GPUs before Blackwell, and the second from Blackwell on. */
static const double ONE_SHOT_US[2] = {4.5, 11}, ONE_SHOT_GATHER_US[2] = {4.5, 8.5};
static const double TWO_SHOT_US[2] = {7.8, 19.5}, ONE_TRIP_US[2] = {7.8, 13};
static const double PEAK_GIBS[2] = {320, 600}, MULTIMEM_PEAK_GIBS[2] = {480, 1000};
static const double LL_COST = 9; /* of a byte sent with flags */

static double estimate_us(double base_us, double bus_bytes, double peak_gibs)
{
    double excess_us = bus_bytes / (peak_gibs * (1 << 30) / 1e6) - 1;
    return base_us + (excess_us < 100 ? log1p(exp(excess_us)) : excess_us);
}

static bool one_shot_looks_faster(const nv_plan *plan, bool blackwell)
{
    nv_collective_kind kind = plan->collective.kind;
    double ranks = plan->collective.rank_count, size_bytes = (double)plan->collective.size_bytes;
    double others_bytes = size_bytes * nv_collective_bus_factor(kind, plan->collective.rank_count);
    if (kind != NV_ALL_REDUCE)
        return estimate_us((kind == NV_ALL_GATHER ? ONE_SHOT_GATHER_US : ONE_SHOT_US)[blackwell],
                           LL_COST * size_bytes, PEAK_GIBS[blackwell]) <
               estimate_us(ONE_TRIP_US[blackwell], others_bytes, PEAK_GIBS[blackwell]);
    return estimate_us(ONE_SHOT_US[blackwell], LL_COST * ranks * size_bytes, PEAK_GIBS[blackwell]) <
           (plan->communicator->no_nvls
                ? estimate_us(TWO_SHOT_US[blackwell], others_bytes, PEAK_GIBS[blackwell])
                : estimate_us(TWO_SHOT_US[blackwell], size_bytes + size_bytes / ranks,
                              MULTIMEM_PEAK_GIBS[blackwell]));
}

void nv_symmetric_choose(nv_plan *plan, const nv_topology *topology)
{
    nv_collective *collective = &plan->collective;
    if (!collective->symmetric || collective->algo != NV_ALGO_AUTO || collective->proto != NV_PROTO_AUTO ||
        plan->nccl->version < NV_NCCL(27, 0) || nv_symmetric_refuse(plan) ||
        plan->communicator->local_tier != NV_TIER_NVLINK)
        return;
    bool blackwell = nv_device_at(topology, collective->devices[0]).spec->architecture >= NV_BLACKWELL;
    bool one_shot = one_shot_looks_faster(plan, blackwell);
    collective->algo = one_shot ? NV_ALGO_ONE_SHOT : NV_ALGO_TWO_SHOT;
    collective->proto = one_shot ? NV_PROTO_LL : NV_PROTO_SIMPLE;
}
