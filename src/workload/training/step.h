/* One step of a transformer, of training or of serving, as a graph. The GPUs of a pipeline stage move in lock
 * step, so an operation belongs to a whole stage and its wave holds all the stage's groups. What follows the
 * last pass, such as the optimizer, has a micro-batch of NV_NONE. */
#ifndef NV_WORKLOAD_TRAINING_STEP_H
#define NV_WORKLOAD_TRAINING_STEP_H

#include "workload/training/layout.h"
#include "workload/training/pace.h"

/* `layout` is resolved, and `graph` is empty. Free the graph whatever the outcome. Unless it is NULL,
 * `cost_ps` gets the mean stage's compute time by nv_cost. */
bool nv_job_build_step(const nv_job *job, nv_layout layout, nv_paths *paths, nv_job_graph *graph,
                       double *cost_ps, nv_error *error);

#endif
