/* One training step of a transformer as a graph, on the 1F1B pipeline schedule. The GPUs of a stage move in
 * lock step, so an operation belongs to a whole stage and its wave holds all the stage's groups. */
#ifndef NV_WORKLOAD_TRAINING_STEP_H
#define NV_WORKLOAD_TRAINING_STEP_H

#include "workload/training/model.h"

/* `layout` is resolved, and `graph` is empty. Free the graph whatever the outcome. */
bool nv_job_build_step(const nv_job *job, nv_layout layout, nv_paths *paths, nv_job_graph *graph,
                       nv_error *error);

#endif
