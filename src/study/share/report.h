/* Jobs that share a machine, as JSON, as a table, as a page and as a Chrome trace. */
#ifndef NV_STUDY_SHARE_REPORT_H
#define NV_STUDY_SHARE_REPORT_H

#include "study/share/share.h"

/* Adds the figures to a result. */
void nv_share_add_json(cJSON *document, const nv_topology *topology, const nv_share *share);

/* These take such a result. */
void nv_share_write_table(nv_text *out, const cJSON *document);
void nv_share_write_page(nv_text *html, const cJSON *document, const nv_strings *warnings,
                         const nv_share *share);

/* Adds a Chrome trace, and returns how many spans it had no room for. */
uint32_t nv_share_write_trace(nv_text *json, const nv_share *share);

#endif
