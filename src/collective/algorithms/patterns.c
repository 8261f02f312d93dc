/* gather, scatter and alltoallv. NCCL runs each as one group of sends and receives, as it does alltoall, so
 * each is that exchange with weights of its own. */
#include "collective/algorithms/algorithm.h"

static double weight_of(const nv_collective *collective, uint32_t from, uint32_t to)
{
    uint32_t rank_count = collective->rank_count;
    if (collective->kind != NV_ALLTOALLV)
        return (collective->kind == NV_GATHER ? to : from) == collective->root;
    if (rank_count == 1)
        return 1;
    /* As in nccl-tests, the uneven share grows with the distance from sender to receiver. Its mean is 1. */
    double by_distance = 2.0 * ((to + rank_count - from) % rank_count) / (rank_count - 1);
    return collective->even_share + (1 - collective->even_share) * by_distance;
}

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    const nv_collective wanted = plan->collective;
    size_t rank_count = wanted.rank_count;
    if (!nv_plan_check_all_pairs(plan, error))
        return false;
    plan->pair_shares = NV_NEW(double, rank_count *rank_count);
    for (uint32_t from = 0; from < rank_count; from++)
        for (uint32_t to = 0; to < rank_count; to++)
            plan->pair_shares[from * rank_count + to] = weight_of(&wanted, from, to);

    /* An exchange's size is what its ranks send on average. */
    plan->collective.kind = NV_ALLTOALL;
    plan->collective.size_bytes /= nv_collectives[wanted.kind].rooted ? NV_MAX(rank_count, 1) : 1;
    plan->collective.shares = plan->pair_shares;
    plan->kernel = &nv_exchange_kernel;
    bool ok = plan->kernel->shape(plan, paths, error);
    plan->collective.kind = wanted.kind;
    plan->collective.size_bytes = wanted.size_bytes;
    return ok;
}

const nv_kernel nv_pattern_kernel = {.shape = shape};
