/* The least capacity between two sets of GPUs, as a maximum flow (Dinic's method). */
#ifndef NV_TOPOLOGY_ANALYSIS_MAX_FLOW_H
#define NV_TOPOLOGY_ANALYSIS_MAX_FLOW_H

#include "topology/paths/graph.h"

typedef struct nv_cutter nv_cutter;

/* `carries` says, by device, which may be crossed. */
nv_cutter *nv_cutter_create(const nv_graph *graph, const bool *carries);
void nv_cutter_free(nv_cutter *cutter);

/* From the GPUs for which `sends`, by GPU number, is true to the rest. It may stop once it has `enough_gbs`.
 */
double nv_cutter_measure(nv_cutter *cutter, const bool *sends, double enough_gbs);

#endif
