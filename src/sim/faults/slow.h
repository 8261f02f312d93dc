/* What gpu_slow does to a job's compute, which is not simulated but given as a time. */
#ifndef NV_SIM_FAULTS_SLOW_H
#define NV_SIM_FAULTS_SLOW_H

#include "sim/faults/fault.h"

/* The gpu_slow faults that name any of some GPUs. Release with free(items). */
typedef NV_ARRAY(const nv_fault *) nv_slow_faults;

nv_slow_faults nv_slow_faults_of(const nv_faults *faults, const nv_indices *gpus);

/* When compute ends that starts at `start_ps` and would take a healthy GPU `work_ps`. At each moment it goes
 * at the lowest rate of the faults that are on. It saturates at NV_NEVER. */
int64_t nv_compute_end_ps(const nv_slow_faults *faults, int64_t start_ps, int64_t work_ps);

#endif
