/* What nccl-tests takes besides sizes and GPUs: the flags for its host side, and its NCCL_TESTS_* variables.
 */
#ifndef NV_STUDY_RUN_NCCL_TESTS_H
#define NV_STUDY_RUN_NCCL_TESTS_H

#include "study/run/run.h"

/* Flags that a real command line may hold, and that change nothing in a simulation. They fill no field. */
extern const nv_option_group nv_host_flags;

/* Warns of each flag that was given and has no effect on this run. Replaces "all" for a type or an operation
 * by the default, and caps the iterations at their limit, each with a warning. */
void nv_adapt_nccl_tests_flags(nv_study *study, nv_run_config *config);

/* Fills in the run's groups and `even_share` from the variables, once it has its GPUs. Each GPU is taken to
 * have a process of its own. */
bool nv_run_read_variables(nv_run *run, nv_error *error);

#endif
