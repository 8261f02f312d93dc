/* A kind of study: what `sweep` and `check` need to know of run, train and availability. */
#ifndef NV_STUDY_STUDY_H
#define NV_STUDY_STUDY_H

#include "base/map.h"
#include "base/option/config.h"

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

/* In one order, and NULL-terminated. */
extern const nv_study_kind *const nv_study_kinds[];
extern const char *const nv_study_names[];

/* NULL if no kind has results of that format. */
const nv_study_kind *nv_study_kind_of(const char *format);

/* Whether `name` is in a NULL-terminated list, such as a kind's keys. */
bool nv_is_listed(const char *const *names, const char *name);

/* A new list of a result's rows, flattened. `result` may be NULL. */
cJSON *nv_study_rows(const nv_study_kind *kind, const cJSON *result);

bool nv_study_row_failed(const cJSON *row);

/* Why the job of one of these rows could not finish, or NULL if all did. */
const char *nv_study_failure(const cJSON *rows);

/* Equal for rows of different results that stand for the same point. Rows of one result can have the same key
 * fields, as sizes that round alike do, so `seen` counts them; it starts empty for each result. */
uint64_t nv_study_row_id(const nv_study_kind *kind, const cJSON *row, nv_map *seen);

/* Folds text, or a JSON value whatever the order of its keys, into a running hash. */
uint64_t nv_digest_text(uint64_t hash, const char *text);
uint64_t nv_digest_json(uint64_t hash, const cJSON *value);

extern const nv_study_kind nv_run_study;
extern const nv_study_kind nv_train_study;
extern const nv_study_kind nv_availability_study;

#endif
