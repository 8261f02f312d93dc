/* How long a GPU computes. A job's own sustained rate divides the operations, and nothing else takes time.
 * Without one, a kernel takes the longer of its operations at a share of the GPU's peak and its bytes at the
 * memory's rate. An empirical correction adds a time for each value inside a block, which makes small
 * matrices run further below the peak than large ones. */
#ifndef NV_WORKLOAD_TRAINING_PACE_H
#define NV_WORKLOAD_TRAINING_PACE_H

#include "workload/job.h"

/* What compute time is spent on. */
typedef enum {
    NV_COST_MATRICES,    /* operations, in products with weights */
    NV_COST_ATTENTION,   /* operations, between tokens, as if each attended to its whole sequence */
    NV_COST_ACTIVATIONS, /* values inside blocks: the correction */
    NV_COST_MEMORY,      /* bytes that no arithmetic hides: of norms and residuals, weights and cache */
    NV_COST_OPTIMIZER,   /* parameters updated */
    NV_COST_COUNT,
} nv_cost;

/* In the enum's order. */
extern const char *const nv_cost_names[NV_COST_COUNT];

typedef struct {
    double unit_ps[NV_COST_COUNT]; /* the time of one of what each cost counts */
    double value_bytes;            /* of the activations that kernels pass to each other */
    double peak_tflops;            /* what MFU is a share of */
} nv_pace;

/* That of the slowest of the job's GPUs. */
nv_pace nv_job_pace(const nv_topology *topology, const nv_job *job);

#endif
