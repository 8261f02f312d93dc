/* Every algorithm, a row each: its constant, its name for --algo, and the nv_algorithm (algorithm.h) that its
 * file defines. Where the tuner's estimates are equal, the earlier row wins. */
#ifndef NV_COLLECTIVE_ALGORITHMS_TABLE_H
#define NV_COLLECTIVE_ALGORITHMS_TABLE_H

#define NV_ALGORITHMS(ROW)                                                                                   \
    ROW(NV_ALGO_RING, "ring", nv_ring_algorithm)                                                             \
    ROW(NV_ALGO_TREE, "tree", nv_tree_algorithm)                                                             \
    ROW(NV_ALGO_NVLS, "nvls", nv_nvls_algorithm)                                                             \
    ROW(NV_ALGO_NVLS_TREE, "nvls_tree", nv_nvls_tree_algorithm)                                              \
    ROW(NV_ALGO_DIRECT, "direct", nv_direct_algorithm)                                                       \
    ROW(NV_ALGO_PAT, "pat", nv_pat_algorithm)                                                                \
    ROW(NV_ALGO_COLLNET_CHAIN, "collnet_chain", nv_collnet_chain_algorithm)                                  \
    ROW(NV_ALGO_COLLNET_DIRECT, "collnet_direct", nv_collnet_direct_algorithm)                               \
    ROW(NV_ALGO_ONE_SHOT, "one_shot", nv_one_shot_algorithm)                                                 \
    ROW(NV_ALGO_TWO_SHOT, "two_shot", nv_two_shot_algorithm)                                                 \
    ROW(NV_ALGO_GPU_INITIATED, "gpu_initiated", nv_gpu_initiated_algorithm)                                  \
    ROW(NV_ALGO_MSCCL, "msccl", nv_msccl_algorithm)

#endif
