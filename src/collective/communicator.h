/* What NCCL works out once for a group of GPUs: its rings, its islands and the switches above them. */
#ifndef NV_COLLECTIVE_COMMUNICATOR_H
#define NV_COLLECTIVE_COMMUNICATOR_H

#include "topology/rings/rings.h"

/* A switch group that reduces for some of the ranks. */
typedef struct {
    nv_place place;
    uint32_t parent;   /* a later reducer, or NV_NONE at the top of an island */
    double reduce_gbs; /* the operands that its chips add in a second; 0 for no limit */
} nv_reducer;

typedef struct {
    uint32_t *gpus; /* devices, by rank */
    uint32_t rank_count;
    nv_rings rings;

    /* An island is a group of ranks that only the network joins to the others: what NCCL calls a node. */
    uint32_t *islands;     /* by rank */
    uint32_t *local_ranks; /* by rank: its place within its island */
    uint32_t island_count;
    uint32_t smallest_island; /* its ranks */
    nv_tier local_tier;       /* the worst inside an island */

    /* Of the first rank and its island. */
    nv_architecture architecture;
    bool over_c2c; /* its GPUs hang on their CPUs by C2C, which the way to a NIC then crosses */
    nv_vendor cpu_vendor;
    bool nic_beyond_cpu; /* some ring reaches its NIC through a CPU, other than over C2C */
    bool nic_bounces;    /* its rings reach a NIC through host memory */
    double nvlink_gbs;   /* the line rate of its NVLinks */
    uint32_t pair_links; /* the NVLinks that it can use to the worst placed of the others; at least 1 */
    uint32_t nics;       /* that the island uses; 0 if there is only one island */
    bool sharp;          /* the network switch at its first NIC can reduce */
    double nic_gbs;      /* the line rate of each */

    /* What NCCL's search finds (nccl/graphs.h). */
    double planned_gbs;      /* of all the rings together */
    uint32_t planned_rings;  /* and as many trees; NCCL's limits for one ring multiply it */
    double planned_tree_gbs; /* of each tree */
    uint32_t nvls_heads;
    double planned_head_gbs, planned_nic_gbs; /* of each head, on NVLink and on the network */
    uint32_t channels;
    double ring_hops; /* the links that a ring crosses from one rank to the next, on average */

    NV_ARRAY(nv_reducer) reducers;
    uint32_t *rank_reducers; /* by rank: the reducer just above it */
    const char *no_nvls;     /* why the switches cannot reduce for this group, or NULL */
} nv_communicator;

/* `gpus` are distinct GPU devices. It fails as nv_rings_find does. */
nv_communicator *nv_communicator_create(nv_paths *paths, const uint32_t *gpus, uint32_t rank_count,
                                        nv_error *error);
void nv_communicator_free(nv_communicator *communicator);

/* With `channels` in use, how many of the ring orders carry data. */
uint32_t nv_communicator_orders(const nv_communicator *communicator, uint32_t channels);

/* The share of the data that the orders before `order` carry together. */
double nv_communicator_share_before(const nv_communicator *communicator, uint32_t channels, uint32_t order);

static inline bool nv_hop_crosses_network(const nv_path_request *hop)
{
    return hop->from_nic != NV_NONE;
}

/* A position in the ring at which an island begins. */
uint32_t nv_ring_entry(const nv_ring *ring, uint32_t rank_count);

#endif
