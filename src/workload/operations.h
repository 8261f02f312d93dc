/* Reading a job that lists its operations, and the lists that both kinds of job file hold. */
#ifndef NV_WORKLOAD_OPERATIONS_H
#define NV_WORKLOAD_OPERATIONS_H

#include "base/json/json.h"
#include "workload/job.h"

/* Fills job->graph and job->operation_names, each operation after those that it waits for. */
bool nv_job_read_operations(const nv_json *list, const nv_topology *topology, nv_job *job, nv_error *error);

/* Adds a single value, or a list's values with commas between them. */
bool nv_job_join_list(const nv_json *value, nv_text *text, nv_error *error);

/* Replaces `devices` with those of the GPU numbers in `text`: "0-3,6". */
bool nv_job_parse_gpus(const char *text, const nv_topology *topology, nv_indices *devices, nv_error *error);

#endif
