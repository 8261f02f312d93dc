/* Rings through a set of GPUs, found from the usable links of the graph. */
#ifndef NV_TOPOLOGY_RINGS_RINGS_H
#define NV_TOPOLOGY_RINGS_RINGS_H

#include "topology/paths/path.h"

/* One order of the GPUs, standing for `weight` rings that are alike and so are simulated as one. */
typedef struct {
    uint32_t *ranks; /* indices into the GPUs given; the GPUs of one NVLink domain or host are adjacent */
    nv_path_request *hops; /* hops[i] joins ranks[i] to the next, with its NICs if it crosses the network */
    uint32_t weight;       /* NVLinks per hop within one NVLink domain; otherwise 1 */
    double rate_gbs;       /* the line rate left to all `weight` rings at their narrowest hop */
} nv_ring;

typedef struct {
    NV_ARRAY(nv_ring) orders; /* at least one; data is best split among them by `rate_gbs` */
    uint32_t weight;          /* summed: 6 on a DGX-1 V100, 18 on a DGX H100, 8 on H100 nodes with 8 rails */
    double rate_gbs;          /* summed */
    nv_tier tier;             /* the worst of any hop */
    uint32_t island_count;    /* groups of the GPUs that only the network joins; 1 if it is not used */
    char *warning;            /* why rings left NVLink for PCIe, or NULL */
} nv_rings;

/* `gpus` are distinct devices. A single GPU gives one order, with a hop to itself and a rate of 0. The search
 * is bounded by a count of steps, so the result is always the same. It fails as nv_paths_find does, leaving
 * nothing to free. */
bool nv_rings_find(nv_paths *paths, const uint32_t *gpus, uint32_t gpu_count, nv_rings *rings,
                   nv_error *error);
void nv_rings_free(nv_rings *rings);

#endif
