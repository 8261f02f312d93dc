/* Packs as many rings as it can into a directed multigraph, no two sharing a link in the same direction. */
#ifndef NV_TOPOLOGY_RINGS_MESH_H
#define NV_TOPOLOGY_RINGS_MESH_H

#include "base/memory.h"

typedef struct {
    uint32_t to;
    uint32_t links;
} nv_arc;

typedef struct {
    uint32_t vertex_count; /* at least 2 */
    NV_ARRAY(nv_arc) arcs; /* by the vertex that they leave */
    nv_indices first_arc;  /* by vertex, and one more */
    uint32_t ring_limit;   /* the fewest links of any vertex */
} nv_mesh;

/* Distinct cycles through every vertex. Empty when zeroed. */
typedef struct {
    nv_indices vertices; /* one cycle after another */
    nv_indices weights;  /* by cycle: how many rings follow it */
} nv_cycles;

/* Finds none if there is no ring, or if a fixed budget of steps does not turn one up. */
nv_cycles nv_mesh_pack(const nv_mesh *mesh);
void nv_cycles_free(nv_cycles *cycles);

#endif
