/* The coordinates of GPUs that are wired as a ring, mesh, torus or hypercube, read from their numbers. */
#ifndef NV_TOPOLOGY_GRID_H
#define NV_TOPOLOGY_GRID_H

#include "topology/topology.h"

enum {
    NV_GRID_DIMENSIONS = 16 /* enough for NV_MAX_GPUS in a hypercube */
};

/* GPU number x + sizes[0] * (y + sizes[1] * z) stands at (x, y, z). */
typedef struct {
    uint32_t dimensions; /* 0 if gpu0 and gpu1 share no link */
    uint32_t sizes[NV_GRID_DIMENSIONS];
} nv_grid;

/* Each dimension is as long as the chain of linked GPUs that leads from gpu0 along it. Other links are not
 * looked at: nv_grid_dimension tells whether they fit. */
nv_grid nv_grid_of(const nv_topology *topology);

uint32_t nv_grid_coordinate(const nv_grid *grid, uint32_t gpu, uint32_t dimension);

/* The one dimension in which two GPU numbers differ, or NV_NONE if there is not just one. */
uint32_t nv_grid_dimension(const nv_grid *grid, uint32_t first, uint32_t second);

#endif
