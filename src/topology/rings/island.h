/* An island is a group of GPUs that reach each other without the network: by NVLink, or inside a host. */
#ifndef NV_TOPOLOGY_RINGS_ISLAND_H
#define NV_TOPOLOGY_RINGS_ISLAND_H

#include "topology/paths/path.h"
#include "topology/rings/mesh.h"

typedef struct {
    nv_indices ranks;
    nv_indices gpus;  /* their devices */
    nv_cycles cycles; /* over indices into `ranks`; at least one */
    bool on_nvlink;   /* the cycles close over NVLink alone */
} nv_island;

typedef NV_ARRAY(nv_island) nv_islands;

/* The islands of `gpus`, which are devices by rank, in order of their first rank. */
nv_islands nv_islands_find(nv_paths *paths, const uint32_t *gpus, uint32_t gpu_count);
void nv_islands_free(nv_islands *islands);

#endif
