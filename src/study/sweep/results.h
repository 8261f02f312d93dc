/* Gathers a sweep's points into one tidy table, and their means over seeds into another. */
#ifndef NV_STUDY_SWEEP_RESULTS_H
#define NV_STUDY_SWEEP_RESULTS_H

#include "study/sweep/folder.h"

typedef struct {
    cJSON *document; /* nv_sweep_json's, with "results" and "summary" */
    uint32_t failed_count;
    nv_error failure;    /* of the first point with the worst status */
    nv_strings warnings; /* the first few, each once */
} nv_sweep_results;

/* Reads every point. Whatever the outcome, the caller frees the
 * document and the warnings. */
bool nv_sweep_gather(const nv_sweep_folder *folder, nv_sweep_results *results, nv_error *error);
/* Writes results.csv and summary.csv. */
bool nv_sweep_write_results(const nv_sweep_folder *folder, const nv_sweep_results *results, nv_error *error);

/* The summary, for people. */
void nv_sweep_summary_table(const nv_sweep *sweep, const nv_sweep_results *results, nv_text *text);

#endif
