/* What NCCL's search of the topology would find: how many rings, trees and NVLS heads, and at what speed. It
 * tries a short list of speeds, so its plan can be well below what the links carry. */
#ifndef NV_COLLECTIVE_NCCL_GRAPHS_H
#define NV_COLLECTIVE_NCCL_GRAPHS_H

#include "collective/communicator.h"

enum {
    NV_MAX_CHANNELS = 64,
    NV_MAX_NVLS_HEADS = 32,
};

/* Fills in the communicator's `planned_*`, `channels` and `nvls_heads`, once it has its rings and islands. */
void nv_search_graphs(nv_communicator *communicator, const nv_topology *topology);

/* `channels` within the bounds that NCCL_MIN_CTAS and NCCL_MAX_CTAS set. */
uint32_t nv_bound_thread_blocks(const nv_nccl_spec *nccl, uint32_t channels);

#endif
