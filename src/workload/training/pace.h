/* How long a GPU computes. A job's own sustained rate divides the operations, and nothing else takes time.
 * Without one, a kernel takes its operations at a share of the GPU's peak, plus its bytes at a share of the
 * memory's rate, so small matrices run further below the peak than large ones. */
#ifndef NV_WORKLOAD_TRAINING_PACE_H
#define NV_WORKLOAD_TRAINING_PACE_H

#include "workload/job.h"

/* What compute time is spent on. */
typedef enum {
    NV_COST_MATRICES,    /* operations, in products with weights */
    NV_COST_ATTENTION,   /* operations, between tokens, as if each attended to its whole sequence */
    NV_COST_ACTIVATIONS, /* values read or written */
    NV_COST_WEIGHTS,     /* bytes of weights, gradients and cache */
    NV_COST_OPTIMIZER,   /* parameters updated */
    NV_COST_COUNT,
} nv_cost;

/* In the enum's order. */
extern const char *const nv_cost_names[NV_COST_COUNT];

typedef struct {
    double unit_ps[NV_COST_COUNT]; /* the time of one of what each cost counts */
    double peak_tflops;            /* what MFU is a share of */
} nv_pace;

/* That of the slowest of the job's GPUs. */
nv_pace nv_job_pace(const nv_topology *topology, const nv_job *job);

#endif
