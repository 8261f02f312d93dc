/* A SimGrid flow follows one line of links, so a route that forks is unravelled into strands. Each takes a
 * share of a message in proportion to its width, as packets sprayed over the links with credit would. */
#ifndef NV_NETWORK_FLOW_SUBFLOWS_H
#define NV_NETWORK_FLOW_SUBFLOWS_H

#include "network/flow/links.h"
#include "network/routes.h"

typedef struct {
    uint32_t first_wire, wire_count; /* in nv_strands.wires */
    uint32_t narrowest;              /* the wire that limits it when it runs alone */
    double share;
    double model_gbs; /* its rate in the model when it runs alone */
} nv_strand;

/* The strands of one route. */
typedef struct {
    uint32_t first, count;
    uint32_t silent_wire; /* on the route and holding packets, or NV_NONE */
} nv_braid;

/* Where the ways out of a step meet again, and their width until then. */
typedef struct {
    bool known, blocked; /* blocked: every way on from here has a silent link */
    uint32_t meeting;
    uint32_t silent_wire;
    double width_gbs;
} nv_fork;

typedef struct {
    nv_wires *all_wires;
    const nv_routes *routes;
    NV_ARRAY(nv_strand) strands;
    nv_indices wires;
    NV_ARRAY(nv_fork) forks; /* by step */
} nv_strands;

/* `flow` picks among the ways when there are too many to take all. The arrays may move. */
nv_braid nv_strands_unravel(nv_strands *strands, uint32_t step, nv_engine engine, uint64_t flow);

/* Drops every braid, for when a link has changed. It also releases all memory. */
void nv_strands_clear(nv_strands *strands);

#endif
