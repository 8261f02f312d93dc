/* A SimGrid flow follows one line of links, so a route that branches is split into subflows. Each takes a
 * share of a message in proportion to its bandwidth, as packets sprayed over the links with credit would. */
#ifndef NV_NETWORK_FLOW_SUBFLOWS_H
#define NV_NETWORK_FLOW_SUBFLOWS_H

#include "network/flow/links.h"
#include "network/routes.h"

typedef struct {
    uint32_t first_link, link_count; /* in nv_subflows.route_links */
    uint32_t narrowest;              /* the link that limits it when it runs alone */
    double share;
    double model_gbs; /* its rate in the model when it runs alone */
} nv_subflow;

/* The subflows of one route. */
typedef struct {
    uint32_t first, count;
    uint32_t silent_link; /* at which some of its data must wait, or NV_NONE */
} nv_multipath;

/* What lies beyond one step of a route. */
typedef struct {
    bool known;
    bool blocked;         /* every way on has a link that carries nothing */
    uint32_t merge_step;  /* where its hops come together again, or NV_NONE at the destination */
    uint32_t silent_link; /* of a device ahead that has no working link to go on by, or NV_NONE */
    double width_gbs;     /* of all its hops, as far as `merge_step` */
} nv_branch;

typedef struct {
    nv_flow_links *links;
    const nv_routes *routes;
    NV_ARRAY(nv_subflow) all;
    nv_indices route_links;
    NV_ARRAY(nv_branch) branches; /* by step */
} nv_subflows;

/* Splits the route that starts at `step`; a blocked one has no subflows. `flow_hash` picks among the paths
 * when there are too many to take all. The arrays may move. */
nv_multipath nv_subflows_split(nv_subflows *subflows, uint32_t step, nv_engine engine, uint64_t flow_hash);

/* Drops all subflows and releases their memory. Call when a link has changed. */
void nv_subflows_clear(nv_subflows *subflows);

#endif
