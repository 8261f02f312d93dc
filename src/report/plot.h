/* A small plot for the terminal. */
#ifndef NV_REPORT_PLOT_H
#define NV_REPORT_PLOT_H

#include "base/text.h"

#include <cjson/cJSON.h>

/* Adds the bandwidth curves of an "nvsim-result" document, as lines that start with '#'. */
void nv_plot_result(const cJSON *result, nv_text *text);

#endif
