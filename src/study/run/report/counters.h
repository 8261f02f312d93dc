/* The error counters at each end of a row's links, under the names that nvidia-smi and DCGM give them. The
 * row should come from a run with `all_links`. */
#ifndef NV_STUDY_RUN_REPORT_COUNTERS_H
#define NV_STUDY_RUN_REPORT_COUNTERS_H

#include "sim/row.h"

#include <cjson/cJSON.h>

/* The value of a row's key "link_counters": a list of {link, device, raw_ber, nvidia_smi, dcgm}. */
cJSON *nv_counters_json(const nv_topology *topology, const nv_row *row);

/* Adds a table of the ends that counted anything, as lines that start with '#'. */
void nv_counters_text(const nv_topology *topology, const nv_row *row, nv_text *text);

#endif
