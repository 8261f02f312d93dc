/* Which operations of a graph run at the same times, given which of its waves are alike. */
#ifndef NV_WORKLOAD_GRAPH_TWINS_H
#define NV_WORKLOAD_GRAPH_TWINS_H

#include "workload/graph.h"

/* Mixes into each wave's colour, a hash, all that its operations wait for. `graph` is an nv_job_graph. */
void nv_job_graph_colour_waves(void *graph, uint64_t *wave_colours);

/* By operation: itself, unless its wave has another for a twin; then the operation of that wave which runs
 * when it would. The twins must be classes that nv_job_graph_colour_waves does not split. Release with
 * free(). */
uint32_t *nv_job_graph_twins(const nv_job_graph *graph, const uint32_t *wave_twins);

#endif
