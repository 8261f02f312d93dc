/* SHARP: InfiniBand switches that add the data of one GPU in each node, and multicast the sum back. It is
 * what collnet_chain and collnet_direct do between nodes. Each rail has a tree of switches of its own. */
#ifndef NV_COLLECTIVE_ALGORITHMS_SHARP_H
#define NV_COLLECTIVE_ALGORITHMS_SHARP_H

#include "collective/algorithms/tree.h"

/* The GPU that sends and receives its node's data on one rail. */
typedef struct {
    nv_tree_member member;
    uint32_t nic;
} nv_sharp_head;

/* The nv_algorithm.refuse of collnet_chain and collnet_direct. */
const char *nv_sharp_refuse(const nv_plan *plan);

/* Gives the plan the channels that NCCL has for CollNet. */
void nv_sharp_count_channels(nv_plan *plan);

/* Sets the slices and the load of a plan that is cut up already. */
void nv_sharp_shape(nv_plan *plan);

/* Joins the heads of a rail, one for each island, by switches that carry what the heads carry. */
void nv_sharp_wire(nv_program *program, const nv_sharp_head *heads, uint32_t rail);

/* nv_relay_step, with the time that a switch takes to add. */
bool nv_sharp_step(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                   nv_step *step);

#endif
