/* The empirical corrections: terms that make simulated curves fit measured ones, and that stand for no
 * mechanism which is simulated. Their sizes are fitted parameters of the group "nccl".
 *
 * Most make up for one simplification: the channels that follow a ring are simulated as one, so they cannot
 * drift apart and cover each other's waits as real ones do. */
#ifndef NV_COLLECTIVE_NCCL_CORRECTIONS_H
#define NV_COLLECTIVE_NCCL_CORRECTIONS_H

#include "collective/plan.h"

#include <math.h>

/* ring_pause: a Simple ring rests after each send of its first loop. Later, its channels are taken to have
 * drifted apart, so that one's fence is covered by the others' sends. */
static inline int64_t nv_corrected_ring_pause_ps(const nv_plan *plan, uint64_t loop)
{
    return loop == 0 ? plan->nccl->ring_pause_ps : 0;
}

/* The time for which a Simple ring's links idle while a channel copies `size_bytes` inside its GPU, having
 * copied `done_bytes` before.
 *
 * drift_bytes and copy_overlap: once channels have drifted apart, some send while others copy.
 * third_access: the copy is slower if it also adds the rank's input (pushed data) or also writes its output
 * (pulled data). */
static inline int64_t nv_corrected_ring_copy_ps(const nv_plan *plan, double done_bytes, double size_bytes)
{
    const nv_nccl_spec *nccl = plan->nccl;
    bool pulled = nccl->use_reads && plan->communicator->local_tier == NV_TIER_NVLINK;
    bool third_access = plan->collective.kind == (pulled ? NV_ALL_GATHER : NV_REDUCE_SCATTER);
    double drifted_bytes = fmax(0, fmin(size_bytes, done_bytes + size_bytes - (double)nccl->drift_bytes));
    return nv_transfer_ps(size_bytes - nccl->copy_overlap * drifted_bytes,
                          nccl->ring_copy_gbs / (third_access ? 1 + nccl->third_access : 1));
}

/* A Simple tree forwards each chunk in up to this many slices. NCCL forwards whole chunks, but with those
 * every measured tree is simulated about twice too slow from 1 to 16 MiB. */
enum {
    NV_CORRECTED_TREE_SLICES = 4
};

/* sharp_share: a network switch adds more slowly than its ports could feed it. */
static inline double nv_corrected_sharp_gbs(const nv_plan *plan)
{
    return plan->nccl->ideal ? 0 : plan->communicator->nic_gbs * plan->nccl->sharp_share;
}

/* peer_pause: the links of a Simple alltoall rest between loops. */
static inline int64_t nv_corrected_peer_pause_ps(const nv_plan *plan)
{
    return plan->collective.kind == NV_SENDRECV ? 0 : plan->nccl->peer_pause_ps;
}

/* Without GPUDirect RDMA real nodes reach far less than their PCIe links and memory would carry, for a cause
 * that is not known. This is what all of a collective's channels may send to NICs. A tree's channels serve
 * two directions. */
static inline double nv_corrected_bounce_gbs(const nv_plan *plan, const nv_topology *topology)
{
    double sharers = plan->collective.algo == NV_ALGO_TREE ? 2 : 1;
    if (plan->collective.algo == NV_ALGO_NVLS_TREE)
        sharers = 2.0 * plan->shard_count; /* each head has trees of its own */
    return plan->nccl->ideal ? (double)INFINITY : topology->gpudirect.bounce_gbs / sharers;
}

#endif
