/* Reruns what a saved result records, and compares the two point by point. */
#ifndef NV_STUDY_CHECK_CHECK_H
#define NV_STUDY_CHECK_CHECK_H

#include "study/saved.h"
#include "study/study.h"

typedef enum {
    NV_POINT_SAME,
    NV_POINT_MOVED, /* within tolerance; all that follow fail the check */
    NV_POINT_DRIFTED,
    NV_POINT_NOT_A_NUMBER,
    NV_POINT_MISSING, /* from the rerun */
    NV_POINT_NEW,     /* missing from the baseline */
    NV_POINT_FAILED,  /* its job could not finish */
} nv_point_verdict;

/* In the enum's order. */
extern const char *const nv_point_verdict_names[];

typedef struct {
    char *curve; /* "all_reduce" */
    char *name;  /* "8 GPUs, 1 GiB" */
    nv_point_verdict verdict;
    const char *metric; /* the first of those that fared worst */
    double saved, now;  /* NAN where there is none */
    double change;      /* (now - saved) / |saved| */
} nv_checked_point;

typedef struct {
    char *path;
    const nv_command *kind;
    nv_saved_result saved;

    /* Filled in by nv_baseline_check. */
    cJSON *rerun;  /* or NULL */
    char *failure; /* why the rerun's job could not finish, or NULL */
    NV_ARRAY(nv_checked_point) points;
    uint32_t failed_count;
    nv_strings warnings;
} nv_baseline;

/* Reads and validates a baseline, adding the "set" and "jobs" of `options` to its own. Free it either way. */
bool nv_baseline_open(const char *path, const nv_config *options, nv_baseline *baseline, nv_error *error);

/* `tolerance` is a share. Drift is an outcome, not a failure. */
bool nv_baseline_check(nv_baseline *baseline, double tolerance, nv_error *error);

/* Replaces the file with the rerun, whose job must have finished. */
bool nv_baseline_update(const nv_baseline *baseline, nv_error *error);

void nv_baseline_free(nv_baseline *baseline);

static inline bool nv_point_fails(const nv_checked_point *point)
{
    return point->verdict > NV_POINT_MOVED;
}

#endif
