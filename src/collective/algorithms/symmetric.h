/* What one_shot and two_shot share. Both are small kernels outside NCCL's channels, which load and store
 * straight in their peers' memory. NCCL runs them on symmetric buffers, and serving engines have their own.
 */
#ifndef NV_COLLECTIVE_ALGORITHMS_SYMMETRIC_H
#define NV_COLLECTIVE_ALGORITHMS_SYMMETRIC_H

#include "collective/algorithms/algorithm.h"

/* The nv_algorithm.refuse of one_shot and two_shot. */
const char *nv_symmetric_refuse(const nv_plan *plan);

/* Gives the plan the kernel's thread blocks and its launch. */
void nv_symmetric_launch(nv_plan *plan);

/* If NCCL would run a symmetric kernel for this plan of `auto`, sets its algorithm and protocol. */
void nv_symmetric_choose(nv_plan *plan, const nv_topology *topology);

#endif
