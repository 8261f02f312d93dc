/* The least capacity between two sets of GPUs, as a maximum flow (Dinic's method). */
#ifndef NV_TOPOLOGY_ANALYSIS_MAX_FLOW_H
#define NV_TOPOLOGY_ANALYSIS_MAX_FLOW_H

#include "topology/paths/graph.h"

typedef struct nv_max_flow nv_max_flow;

/* `carries` says, by device, which may be crossed. */
nv_max_flow *nv_max_flow_create(const nv_graph *graph, const bool *carries);
void nv_max_flow_free(nv_max_flow *flow);

/* The flow from the GPUs whose `sends`, by GPU number, is true to the other GPUs. It may stop early, at any
 * figure of `enough_gbs` or more. */
double nv_max_flow_gbs(nv_max_flow *flow, const bool *sends, double enough_gbs);

#endif
