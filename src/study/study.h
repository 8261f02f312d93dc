/* A kind of study: what `sweep` and `check` need to know of run, train and availability. */
#ifndef NV_STUDY_STUDY_H
#define NV_STUDY_STUDY_H

#include "base/config.h"

/* Fields are named as in the flattened row (nv_report_flatten). Lists are NULL-terminated. */
typedef struct {
    const char *name;   /* the command: "train" */
    const char *format; /* of its result: "nvsim-train" */
    /* All that a configuration may hold. "topology", "job", "matrix" and "faults" are paths, which the
     * callers keep usable from the current folder. "jobs" limits the worker processes. */
    const char *const *keys;
    const char *rows;                 /* the result's list of rows, or NULL if the result is its one row */
    const char *const *key_fields;    /* tell its rows apart; a curve is the rows that share the first */
    const char *const *metric_fields; /* compared by check, and averaged over seeds by sweep */

    /* Finds whatever can be found wrong without simulating. */
    bool (*validate)(const nv_config *config, nv_error *error);
    /* The document that the command prints as JSON, whose "config" repeats the study when given back. A job
     * that cannot finish is NULL with NV_JOB_FAILED, or a row whose "status" is "failed". */
    cJSON *(*run)(const nv_config *config, nv_strings *warnings, nv_error *error);
} nv_study_kind;

/* NULL-terminated. */
extern const nv_study_kind *const nv_study_kinds[];

extern const nv_study_kind nv_run_study;
extern const nv_study_kind nv_train_study;
extern const nv_study_kind nv_availability_study;

#endif
