/* Plain spans of time as a Chrome trace, which Perfetto opens. */
#ifndef NV_REPORT_SPANS_TRACE_H
#define NV_REPORT_SPANS_TRACE_H

#include "report/chart/chart.h"

/* Keeps a file near 20 MB. */
enum {
    NV_TRACE_SPANS = 150000
};

/* Adds the whole file. The chart's times are in ms, and spans of one track do not overlap. `left_out` counts
 * the spans that the caller had no room for, which the file then says. */
void nv_write_spans_trace(const nv_timeline_chart *chart, uint32_t left_out, nv_text *json);

#endif
