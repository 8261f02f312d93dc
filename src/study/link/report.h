/* The table, the page and the waterfall plot of `nvsim link`, each drawn from its JSON document. */
#ifndef NV_STUDY_LINK_REPORT_H
#define NV_STUDY_LINK_REPORT_H

#include "base/text/text.h"

#include <cjson/cJSON.h>

void nv_link_write_table(nv_text *out, const cJSON *document);
void nv_link_write_page(nv_text *html, const cJSON *document, const nv_strings *warnings);
void nv_link_draw_waterfall(nv_text *svg, const cJSON *document);

#endif
