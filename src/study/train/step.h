/* One training step on a machine: how long it takes, and where the time goes. */
#ifndef NV_STUDY_TRAIN_STEP_H
#define NV_STUDY_TRAIN_STEP_H

#include "study/train/timing.h"
#include "workload/training/memory.h"
#include "workload/training/pace.h"

/* All the links of one kind, from the start of the step to the end of its last operation. */
typedef struct {
    double bytes;     /* payload put on the tier: a switch's forwarding is not counted again */
    double hop_bytes; /* payload, counted on every link that it crosses */
    double mean_utilisation, peak_utilisation; /* over the link directions that carried anything */
    uint32_t busiest_link;
    uint32_t directions_used;
} nv_tier_load;

/* The step time is compute_ps + bubble_ps + the sum of exposed_ps. */
typedef struct {
    nv_layout layout;          /* resolved; zero for a list of operations */
    const nv_job_graph *graph; /* the job's own, or `built` */
    nv_job_graph *built;
    nv_job_timing timing;

    int64_t compute_ps; /* the mean stage's; for a list of operations, the longest chain of compute */
    int64_t bubble_ps;  /* what the schedule adds to that when communication is free */
    /* What each kind adds to the step when those before it in the enum already take their time. */
    int64_t exposed_ps[NV_WORK_COUNT];
    int64_t checkpoint_ps;
    double cost_ps[NV_COST_COUNT]; /* what the mean stage computes, on healthy GPUs */
    double tflops_per_gpu, mfu;
    nv_memory_use memory;
    nv_tier_load tiers[NV_LINK_KIND_COUNT];
} nv_training_step;

/* Finds whatever can be found wrong with a job without simulating it. */
bool nv_job_check(const nv_topology *topology, const nv_job *job, const nv_job_options *options,
                  nv_error *error);

/* `job` outlives the step. Free `step` whatever the outcome. nv_step_simulate also puts advice on the layout
 * in the timing's warnings. */
bool nv_step_time(const nv_topology *topology, const nv_job *job, nv_layout layout,
                  const nv_job_options *options, nv_training_step *step, nv_error *error);
bool nv_step_simulate(const nv_topology *topology, const nv_job *job, nv_layout layout,
                      const nv_job_options *options, nv_training_step *step, nv_error *error);
void nv_step_free(nv_training_step *step);

/* Adds to the timing's warnings the machine's settings that touch no link which the step used. */
void nv_step_warn_of_idle_settings(const nv_topology *topology, nv_training_step *step);

int64_t nv_step_exposed_ps(const nv_training_step *step);

/* The step's time if no operation took longer than its wave's entry in `limits_ps`. */
int64_t nv_step_with_limits(const nv_training_step *step, const int64_t *limits_ps);

/* The memory of the smallest of the job's GPUs. */
double nv_job_gpu_memory_bytes(const nv_topology *topology, const nv_job *job);

#endif
