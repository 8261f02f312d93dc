/* Times a job's graph on the simulated fabric.
 *
 * A step repeats a few waves thousands of times. Each distinct wave is simulated once, alone (alone.h), and
 * an operation takes that time as long as no other operation uses any of the same links while it runs and no
 * fault changes them. The other operations are live: they are simulated together, at their places in the
 * step. That can move operations into new overlaps, so it is repeated until none is left.
 *
 * Where that would take long, overlaps are estimated instead (sharing.h), and only faults make operations
 * live. */
#ifndef NV_STUDY_TRAIN_TIMING_H
#define NV_STUDY_TRAIN_TIMING_H

#include "study/train/alone.h"

typedef struct {
    nv_sim_options sim;
    bool exhaustive;      /* every operation is live */
    bool never_estimates; /* overlaps are live, however many */
    double effort;        /* if not 0, the multiple of the usual work up to which overlaps are live */
    nv_progress progress;
} nv_job_options;

typedef struct {
    int64_t step_ps;
    int64_t *durations_ps, *ends_ps;      /* by operation */
    int64_t *alone_ps;                    /* by wave */
    nv_outcome *choices;                  /* by wave: the outcome of its first group, alone */
    nv_link_load *loads;                  /* by 2 * link + direction */
    uint32_t live_count, estimated_count; /* of operations */
    nv_fidelity fidelity;
    nv_strings warnings;
} nv_job_timing;

/* A job that a fault stops is NV_JOB_FAILED. Free `timing` whatever the outcome. */
bool nv_job_time(const nv_topology *topology, const nv_job_options *options, const nv_job_graph *graph,
                 nv_job_timing *timing, nv_error *error);
void nv_job_timing_free(nv_job_timing *timing);

#endif
