/* The inside of an nv_paths: state.c keeps it and answers questions about places, and path.c finds paths. */
#ifndef NV_TOPOLOGY_PATHS_STATE_H
#define NV_TOPOLOGY_PATHS_STATE_H

#include "topology/paths/locality.h"
#include "topology/paths/precedents.h"

struct nv_paths {
    nv_graph graph;
    nv_legs *legs;
    nv_map relays[NV_VIEW_COUNT];
    nv_precedents precedents;
    nv_map addresses;        /* of switch groups; empty until needed */
    uint32_t *heights;       /* NULL until needed */
    nv_locality *localities; /* NULL until needed */
};

#endif
