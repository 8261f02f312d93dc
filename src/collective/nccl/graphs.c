/* The outcome of NCCL's graph/search.cc and graph/connect.cc, worked out from the rings' rates. */
#include "collective/nccl/graphs.h"

#include <math.h>

enum {
    MAX_RINGS = 16,
    CHANNELS_PER_RING = 2,
    FEW_RINGS = 4,
};

/* The share of the line rate that NCCL plans on: 12 of PCIe 3.0's 15.75 GB/s, and 48 of NDR's 50. */
static const double HOST_SHARE = 0.762;
static const double NETWORK_SHARE = 0.96;
static const double ROUNDING = 1e-6;

/* The speeds that the search tries, in GB/s, inside a node and across nodes. Each list ends with 0. */
static const double *speeds_of(nv_architecture architecture, bool across_nodes)
{
    static const double speeds[][2][21] = {
        {{40, 30, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3},
         {48, 30, 28, 24, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3, 2.4, 1.2, 0.24, 0.12}},
        {{60, 50, 40, 30, 24, 20, 15, 12, 11, 6, 3},
         {48, 45, 42, 40, 30, 24, 22, 20, 17.5, 15, 12, 6, 3, 2.4, 1.2, 0.24, 0.12}},
        {{90, 80, 70, 60, 50, 45, 40, 30, 24, 20, 19, 18},
         {96, 86, 80, 48, 45.1, 42, 40, 30, 24, 22, 20, 17.5, 15, 12, 6, 3, 2.4, 1.2, 0.24, 0.12}},
    };
    return speeds[(architecture >= NV_HOPPER) + (architecture >= NV_BLACKWELL)][across_nodes];
}

/* The highest speed that is at most `limit_gbs`, or the limit itself if all are above it. */
static double speed_within(const double *speeds, double limit_gbs)
{
    while (*speeds > limit_gbs + ROUNDING)
        speeds++;
    return *speeds > 0 ? *speeds : limit_gbs;
}

/* What NCCL expects of one GPU's NVLinks; no limit where a node's GPUs do not use them. */
static double nvlink_budget_gbs(const nv_communicator *group, const nv_nccl_spec *nccl)
{
    bool used = group->local_tier == NV_TIER_NVLINK && group->smallest_island > 1;
    return used ? group->nvlink_gbs * nccl->tuning.link_share : (double)INFINITY;
}

/* Across nodes, each ring or chain leaves out one hop inside the node. */
static double chain_budget_gbs(const nv_communicator *group, const nv_nccl_spec *nccl)
{
    return nvlink_budget_gbs(group, nccl) * group->smallest_island / NV_MAX(1, group->smallest_island - 1);
}

static double rings_at(const nv_communicator *group, const nv_nccl_spec *nccl, double speed_gbs)
{
    const nv_rings *rings = &group->rings;
    if (rings->tier != NV_TIER_NETWORK) {
        double share = rings->tier == NV_TIER_NVLINK ? nccl->tuning.link_share : HOST_SHARE;
        return fmin(MAX_RINGS, floor(rings->rate_gbs * share / speed_gbs + ROUNDING));
    }
    double count = 0;
    for (uint32_t i = 0; i < rings->orders.count; i++)
        count += floor(rings->orders.items[i].rate_gbs * NETWORK_SHARE / speed_gbs + ROUNDING);
    return fmin(fmin(count, MAX_RINGS), floor(chain_budget_gbs(group, nccl) / speed_gbs + ROUNDING));
}

/* The search lowers the speed for as long as it stays above about half that of the best plan so far. Then
 * fast rings are each split in two. */
static void search_rings(nv_communicator *group, const nv_nccl_spec *nccl, const double *speeds)
{
    double count = 0, ring_gbs = 0;
    for (; *speeds > 0.49 * ring_gbs; speeds++) {
        double found = rings_at(group, nccl, *speeds);
        if (found * *speeds > count * ring_gbs + ROUNDING) {
            count = found;
            ring_gbs = *speeds;
        }
    }
    if (count == 0) { /* slower than any that it tries */
        count = 1;
        ring_gbs = group->rings.rate_gbs;
    }
    if (ring_gbs >= 25 && (group->architecture <= NV_AMPERE || ring_gbs >= 50 || count <= FEW_RINGS)) {
        double split = fmin(2 * count, MAX_RINGS);
        ring_gbs /= ceil(split / count);
        count = split;
    }
    group->planned_rings = group->rank_count == 1 ? MAX_RINGS : (uint32_t)count;
    group->planned_gbs = count * ring_gbs;
}

/* A tree's chain inside the node is then sped up, to at most twice its speed on the network. */
static void search_trees(nv_communicator *group, const nv_nccl_spec *nccl, const double *speeds)
{
    double ring_gbs = group->planned_gbs / group->planned_rings;
    group->planned_tree_gbs = ring_gbs;
    if (group->island_count == 2)
        group->planned_tree_gbs = fmax(
            ring_gbs,
            speed_within(speeds, fmin(2 * ring_gbs, chain_budget_gbs(group, nccl) / group->planned_rings)));
}

/* Every head pulls from every GPU, and once more for itself. Across nodes each needs a NIC of its own. */
static void search_heads(nv_communicator *group, const nv_nccl_spec *nccl, const double *speeds)
{
    uint32_t most = nccl->version < NV_NCCL(21, 0) ? 8 : NV_MAX_NVLS_HEADS;
    group->nvls_heads = NV_MIN(group->smallest_island, most);
    double limit_gbs = INFINITY;
    if (group->island_count > 1) {
        group->nvls_heads = NV_MIN(group->nvls_heads, group->nics);
        limit_gbs = group->planned_nic_gbs = speed_within(speeds, group->nic_gbs * NETWORK_SHARE);
    }
    limit_gbs = fmin(limit_gbs, nvlink_budget_gbs(group, nccl) / (group->nvls_heads + 1));
    group->planned_head_gbs = speed_within(speeds, limit_gbs);
    if (group->architecture > NV_BLACKWELL && group->island_count == 1)
        group->planned_head_gbs = fmin(limit_gbs, nccl->tuning.nvls_gbs[0]); /* no release has its speeds */
}

uint32_t nv_bound_thread_blocks(const nv_nccl_spec *nccl, uint32_t channels)
{
    int64_t count = NV_MIN(channels, nv_env_number(&nccl->env, "NCCL_MAX_CTAS", NV_MAX_CHANNELS));
    count = NV_MAX(count, nv_env_number(&nccl->env, "NCCL_MIN_CTAS", 1));
    return (uint32_t)NV_MIN(count, nccl->version < NV_NCCL(25, 0) ? NV_MAX_CHANNELS / 2 : NV_MAX_CHANNELS);
}

static uint32_t count_channels(const nv_communicator *group, const nv_nccl_spec *nccl)
{
    if (nccl->channels)
        return nccl->channels;
    int64_t channels = CHANNELS_PER_RING * (int64_t)group->planned_rings;
    if (group->architecture >= NV_HOPPER && group->island_count > 1 && channels < 16 &&
        group->planned_gbs > 45.0 * group->planned_rings)
        channels *= 2;
    channels = NV_MIN(channels, nv_env_number(&nccl->env, "NCCL_MAX_NCHANNELS", channels));
    channels = NV_MAX(channels, nv_env_number(&nccl->env, "NCCL_MIN_NCHANNELS", 1));
    return nv_bound_thread_blocks(nccl, (uint32_t)channels);
}

void nv_search_graphs(nv_communicator *communicator, const nv_topology *topology)
{
    const nv_nccl_spec *nccl = &topology->nccl;
    const double *speeds = speeds_of(communicator->architecture, communicator->island_count > 1);
    search_rings(communicator, nccl, speeds);
    search_trees(communicator, nccl, speeds);
    search_heads(communicator, nccl, speeds);
    communicator->channels = count_channels(communicator, nccl);
}
