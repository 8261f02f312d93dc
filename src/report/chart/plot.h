/* A small plot for the terminal. */
#ifndef NV_REPORT_CHART_PLOT_H
#define NV_REPORT_CHART_PLOT_H

#include "report/chart/curves.h"

/* Adds the bandwidth curves of an "nvsim-result" document, as lines that start with '#'. */
void nv_plot_result(const cJSON *result, nv_text *text);
/* Adds any bandwidth curves, as lines that start with '#'. */
void nv_plot_curves(const nv_curves *curves, nv_text *text);

#endif
