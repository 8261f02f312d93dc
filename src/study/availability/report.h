/* An availability study as JSON, as a table and as a page. */
#ifndef NV_STUDY_AVAILABILITY_REPORT_H
#define NV_STUDY_AVAILABILITY_REPORT_H

#include "study/availability/availability.h"

#include <cjson/cJSON.h>

/* Adds the study's figures to a result. `mfu` is the job's while it runs undisturbed. */
void nv_availability_add_json(cJSON *document, const nv_topology *topology, const nv_availability_plan *plan,
                              const nv_availability *study, double mfu);

/* These take such a result. */
void nv_availability_write_table(nv_text *out, const cJSON *document);
void nv_availability_write_page(nv_text *html, const cJSON *document, const nv_strings *warnings);

#endif
