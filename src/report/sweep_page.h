/* Draws an "nvsim-sweep" document from its means over seeds. */
#ifndef NV_REPORT_SWEEP_PAGE_H
#define NV_REPORT_SWEEP_PAGE_H

#include "base/text.h"

#include <cjson/cJSON.h>

void nv_sweep_page_html(const cJSON *sweep, nv_text *html);

/* The chart of its first metric, as a stand-alone SVG file. */
void nv_sweep_page_svg(const cJSON *sweep, nv_text *svg);

#endif
