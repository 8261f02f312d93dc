/* The last part of reading a job with a model: its defaults, its GPUs, and whether its fields agree. */
#ifndef NV_WORKLOAD_TRAINING_COMPLETE_H
#define NV_WORKLOAD_TRAINING_COMPLETE_H

#include "workload/job.h"

/* `given` holds the paths that the file or a setting gave a value, such as "model.layers". */
bool nv_job_complete(nv_job *job, const nv_interner *given, const nv_topology *topology, nv_error *error);

#endif
