#include "collective/collective.h"

#include <stddef.h>

enum {
    ELEMENT_BYTES = 4, /* nccl-tests' default type is float */
    PART_ALIGNMENT_BYTES = 16,
};

const char *const nv_collective_names[] = {
    "all_reduce", "alltoall", "all_gather", "reduce_scatter", "broadcast", "reduce", "sendrecv", "p2p", NULL};
const char *const nv_algo_names[] = {"auto", "ring", "tree", "nvls", "nvls_tree", "direct", NULL};
const char *const nv_proto_names[] = {"auto", "ll", "ll128", "simple", NULL};

bool nv_collective_is_split(nv_collective_kind kind)
{
    return kind == NV_ALLTOALL || kind == NV_ALL_GATHER || kind == NV_REDUCE_SCATTER;
}

bool nv_collective_has_algorithms(nv_collective_kind kind)
{
    return kind != NV_ALLTOALL && kind != NV_SENDRECV && kind != NV_P2P;
}

uint64_t nv_collective_size(nv_collective_kind kind, uint32_t rank_count, uint64_t size_bytes)
{
    if (kind == NV_P2P || rank_count == 0)
        return size_bytes;
    uint64_t unit_bytes =
        nv_collective_is_split(kind) ? (uint64_t)PART_ALIGNMENT_BYTES * rank_count : ELEMENT_BYTES;
    return size_bytes - size_bytes % unit_bytes;
}

double nv_collective_bus_factor(nv_collective_kind kind, uint32_t rank_count)
{
    double others_share = rank_count ? (rank_count - 1.0) / rank_count : 0;
    if (kind == NV_ALL_REDUCE)
        return 2 * others_share;
    return nv_collective_is_split(kind) ? others_share : 1;
}
