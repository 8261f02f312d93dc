/* NCCL's own estimates, by which `auto` chooses. They never become a simulated time. */
#ifndef NV_COLLECTIVE_NCCL_TUNER_H
#define NV_COLLECTIVE_NCCL_TUNER_H

#include "collective/plan.h"

enum {
    NV_PROTOCOLS = 3 /* a protocol's column in NCCL's tables is `proto - NV_PROTO_LL` */
};

typedef struct {
    double latency_us;
    double algbw_gbs; /* 0 if NCCL would not choose it */
} nv_estimate;

/* NCCL's latencies for each protocol: a base, and a hop on each tier. */
typedef struct {
    double base_us[NV_PROTOCOLS];
    double hop_us[NV_TIER_COUNT][NV_PROTOCOLS];
} nv_tuner_latencies;

extern const nv_tuner_latencies nv_ring_latencies, nv_tree_latencies;

/* The plan's column in the tables for one node, two, and more. */
static inline uint32_t nv_tuner_node_band(const nv_plan *plan)
{
    return NV_MIN(plan->communicator->island_count, NV_NODE_BANDS) - 1;
}

/* What NCCL expects of one hop of a tree, in the plan's release. */
double nv_tuner_tree_hop_us(const nv_plan *plan, nv_tier tier, nv_proto proto);

/* The most that it expects of LL. Across nodes that follows the CPU's vendor. */
double nv_tuner_ll_gbs(const nv_plan *plan);

/* It expects trees to fall short at middling sizes: the share of their rate that is left. */
double nv_tuner_tree_dip(const nv_plan *plan, nv_proto proto);

/* The steps that NCCL counts for the plan's collective, by which it turns busbw into algbw. */
static inline double nv_tuner_ring_steps(const nv_plan *plan)
{
    double ranks = plan->collective.rank_count, passes = nv_collectives[plan->collective.kind].passes;
    return passes > 0 ? passes * (ranks - 1) : ranks;
}

/* Replaces `auto` in the plan's algorithm and protocol, for a collective that has algorithms. If nothing that
 * was asked for can run, that is NV_BAD_INPUT with the reason. */
bool nv_tuner_choose(nv_plan *plan, nv_error *error);

/* Fails with the reason if the plan names a protocol that its algorithm or its hardware cannot run. */
bool nv_tuner_check_proto(const nv_plan *plan, nv_error *error);

/* Of `most` channels, those that have enough of the plan's data to be worth starting. */
uint32_t nv_tuner_channels(const nv_plan *plan, uint32_t most);

#endif
