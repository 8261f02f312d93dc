/* Which nodes are at work, with the spares that stand in for failed ones. */
#ifndef NV_STUDY_AVAILABILITY_NODES_H
#define NV_STUDY_AVAILABILITY_NODES_H

#include "study/availability/availability.h"
#include "study/availability/inventory.h"

/* A place is a node's position in the machine, which a spare or a repaired node can fill. */
typedef struct {
    const nv_inventory *inventory;
    const nv_availability_plan *plan;
    uint32_t spares;  /* on hand */
    nv_indices empty; /* places */
    bool *is_empty;   /* by place */
    uint32_t empty_gpus;
} nv_node_pool;

nv_node_pool nv_node_pool_create(const nv_inventory *inventory, const nv_availability_plan *plan);
void nv_node_pool_free(nv_node_pool *pool);

/* Sends the node in `place` to repair, and puts a spare there if one is on hand. */
void nv_node_pool_lose(nv_node_pool *pool, uint32_t place);
/* A node comes back from repair. */
void nv_node_pool_return(nv_node_pool *pool);
/* Fills empty places with the nodes on hand. A job can take them in only when it starts. */
void nv_node_pool_refill(nv_node_pool *pool);

/* The share of the machine's GPUs that the job can use, as things stand and after a refill. */
double nv_node_pool_capacity(const nv_node_pool *pool);
double nv_node_pool_capacity_if_refilled(const nv_node_pool *pool);

#endif
