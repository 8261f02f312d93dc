/* A training step as JSON, as a table and as a page. */
#ifndef NV_STUDY_TRAIN_REPORT_H
#define NV_STUDY_TRAIN_REPORT_H

#include "study/train/ranking.h"

#include <cjson/cJSON.h>

/* Adds the step's figures to a result. */
void nv_step_add_json(cJSON *document, const nv_topology *topology, const nv_job *job,
                      const nv_training_step *step);
/* The part of those that any graph has: its tiers, and how it was simulated. */
void nv_step_add_fabric(cJSON *document, const nv_topology *topology, const nv_training_step *step);
/* Adds the list "layouts". */
void nv_ranking_add_json(cJSON *document, const nv_ranking *ranking);

/* Of an operation that has a wave: "all_reduce", "send". */
const char *nv_step_collective_name(const nv_training_step *step, const nv_operation *operation);

/* The rest take a result that nv_step_add_json has filled. This one returns its tiers as a new list of rows.
 */
cJSON *nv_step_tier_rows(const cJSON *document);
/* "64 GPUs = tensor 8 x ...", for a job with a model. */
void nv_step_describe_layout(nv_text *out, const cJSON *document);
/* A line or two on what was not simulated. */
void nv_step_describe_method(nv_text *out, const cJSON *document);
/* A line break and a sentence, if overlaps were estimated. */
void nv_step_describe_overlaps(nv_text *out, const cJSON *document);
/* What nv_step_add_fabric added, as the end of a table. */
void nv_step_write_fabric(nv_text *out, const cJSON *document);
void nv_step_write_table(nv_text *out, const cJSON *document);
void nv_step_write_page(nv_text *html, const cJSON *document, const nv_job *job,
                        const nv_training_step *step);

#endif
