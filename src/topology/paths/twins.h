/* Which parts of a machine are built alike. NVLinks and host links join its devices into islands, such as
 * nodes or racks. Two islands are alike if their devices, in order, have the same specs, the same links among
 * themselves, and the same ports on the same networks. What holds inside the first then holds inside all. */
#ifndef NV_TOPOLOGY_PATHS_TWINS_H
#define NV_TOPOLOGY_PATHS_TWINS_H

#include "topology/topology.h"

typedef struct {
    uint32_t twin;     /* its counterpart in the first island that is built like its own */
    uint32_t island;   /* known by where it begins in `members` */
    uint32_t position; /* in its island */
} nv_islander;

typedef struct {
    nv_islander *devices;
    uint32_t *members; /* devices, by island and then in order */
} nv_island_twins;

nv_island_twins nv_island_twins_find(const nv_topology *topology);
void nv_island_twins_free(nv_island_twins *twins);

/* The like of `device` in the island of `home`, which is built like its own. NV_NONE stays as it is. */
static inline uint32_t nv_counterpart(const nv_island_twins *twins, uint32_t home, uint32_t device)
{
    return device == NV_NONE ? NV_NONE
                             : twins->members[twins->devices[home].island + twins->devices[device].position];
}

/* The same for a link inside an island. */
uint32_t nv_link_counterpart(const nv_island_twins *twins, const nv_topology *topology, uint32_t home,
                             uint32_t link);

#endif
