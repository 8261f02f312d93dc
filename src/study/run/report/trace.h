/* A timeline in Chrome's trace format, which Perfetto opens: ranks, links and actors, a row after another. */
#ifndef NV_STUDY_RUN_REPORT_TRACE_H
#define NV_STUDY_RUN_REPORT_TRACE_H

#include "sim/row.h"

typedef struct nv_trace nv_trace;

/* The nv_sim_options.slice_limit that shares a trace's room evenly among `row_count` rows. */
uint32_t nv_trace_slice_limit(uint32_t row_count);

/* `topology` outlives the trace. */
nv_trace *nv_trace_create(const nv_topology *topology, uint32_t row_count);
void nv_trace_free(nv_trace *trace);

/* `title` names the row: "all_reduce 1 GiB". */
void nv_trace_add(nv_trace *trace, const char *title, const nv_row *row);

/* Adds the whole file. If the timeline was cut, it says so there and in `warnings`. */
void nv_trace_json(const nv_trace *trace, nv_text *json, nv_strings *warnings);

#endif
