/* Jobs that share a machine: each timed alone, and then all together.
 *
 * Together, all start at once, and a job whose step is short repeats it while the longest runs. */
#ifndef NV_STUDY_SHARE_SHARE_H
#define NV_STUDY_SHARE_SHARE_H

#include "study/replay/replay.h"

/* One of the jobs: a job file or a trace. */
typedef struct {
    bool is_trace;
    nv_job file;
    nv_replay replay;
    char *name;          /* no two are the same */
    nv_indices gpus;     /* the devices that it uses */
    uint32_t step_count; /* in its graph: a profile may hold several */

    nv_training_step alone;
    uint32_t first_operation; /* in the joint graph */
    nv_indices repeat_ends;   /* operations of the joint graph */
    int64_t together_ps; /* for its graph: the mean of the repeats that had every neighbour beside them */
} nv_tenant;

/* One direction of a link that several jobs use. */
typedef struct {
    uint32_t slot;   /* 2 * link + direction */
    double demand;   /* the shares of the time for which each keeps it busy when alone, summed */
    double conflict; /* the same without the largest */
} nv_shared_link;

typedef struct {
    NV_ARRAY(nv_tenant) tenants;
    nv_job joint; /* its graph has every repeat of every job */
    nv_training_step together;
    NV_ARRAY(nv_shared_link) links; /* by falling conflict */
    nv_strings warnings;
} nv_share;

/* Loads a job or trace for each path. `places` is empty, or has for each a list of GPUs or "auto". Of
 * `settings`, job.PATH=VALUE changes every job that has a model, and job.N.PATH=VALUE the N-th job. Free
 * `share` whatever the outcome. */
bool nv_share_load(const nv_topology *topology, const nv_strings *paths, const nv_strings *places,
                   const nv_strings *settings, const nv_replay_request *request,
                   const nv_job_options *options, nv_share *share, nv_error *error);
/* A job repeats at most `repeat_limit` times. */
bool nv_share_simulate(const nv_topology *topology, const nv_job_options *options, uint32_t repeat_limit,
                       nv_share *share, nv_error *error);
void nv_share_free(nv_share *share);

static inline const nv_job *nv_tenant_job(const nv_tenant *tenant)
{
    return tenant->is_trace ? &tenant->replay.job : &tenant->file;
}

#endif
