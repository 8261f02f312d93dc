/* Draws an "nvsim-sweep" document from its means over seeds. */
#ifndef NV_STUDY_SWEEP_PAGE_H
#define NV_STUDY_SWEEP_PAGE_H

#include "base/text/text.h"

#include <cjson/cJSON.h>

/* Some of a sweep's rows, each with its name and its part of the page (nv_page_row_details). */
typedef struct {
    nv_strings names, parts;
} nv_sweep_details;

void nv_sweep_page_html(const cJSON *sweep, const nv_sweep_details *details, nv_text *html);

/* The chart of its first metric, as a stand-alone SVG file. */
void nv_sweep_page_svg(const cJSON *sweep, nv_text *svg);

#endif
