/* An explanation, and the links behind it, as text and as JSON. */
#ifndef NV_STUDY_RUN_REPORT_EXPLAIN_H
#define NV_STUDY_RUN_REPORT_EXPLAIN_H

#include "study/run/explain.h"

#include <cjson/cJSON.h>

/* Adds the walk, the bottleneck and the busiest links (or all that the row holds), as lines that start with
 * '#', which readers of nccl-tests' table skip. */
void nv_explain_text(const nv_topology *topology, const nv_run_row *row, bool all_links, nv_text *text);

/* The value of a row's key "explain": {verdict, steps, busiest_links}. */
cJSON *nv_explain_json(const nv_topology *topology, const nv_run_row *row);

/* The value of a row's key "links": the bytes, utilisation and stall time of its first `limit` links. */
cJSON *nv_links_json(const nv_topology *topology, const nv_row *row, uint32_t limit);

/* The share of the row's time for which a link sent in one direction, resends left out. */
double nv_link_utilisation(const nv_row *row, const nv_link_usage *usage);

#endif
