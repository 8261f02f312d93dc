/* Reruns what a saved result records, and compares the two point by point. */
#ifndef NV_STUDY_CHECK_CHECK_H
#define NV_STUDY_CHECK_CHECK_H

#include "study/saved.h"
#include "study/study.h"

typedef struct {
    const char *path; /* as messages name it */
    const nv_command *kind;
    nv_saved_result saved;

    /* Filled in by nv_baseline_check. */
    cJSON *rerun;  /* or NULL */
    char *failure; /* why the rerun's job could not finish, or NULL */
    uint32_t point_count, failed_count;
    nv_strings warnings;
} nv_baseline;

/* Reads and validates a baseline, adding the "set", "env" and "jobs" of `options` to its own. `path` outlives
 * it. Free it either way. */
bool nv_baseline_open(const char *path, const nv_config *options, nv_baseline *baseline, nv_error *error);

/* Adds a row for each point to the list `points`. `tolerance` is a share. Drift is an outcome, not a failure.
 */
bool nv_baseline_check(nv_baseline *baseline, double tolerance, cJSON *points, nv_error *error);

/* Replaces the file with the rerun, whose job must have finished. */
bool nv_baseline_update(const nv_baseline *baseline, nv_error *error);

void nv_baseline_free(nv_baseline *baseline);

#endif
