/* Which of a sweep's points this process runs, when several share the work. */
#ifndef NV_STUDY_SWEEP_SHARD_H
#define NV_STUDY_SWEEP_SHARD_H

#include "base/error.h"

#include <stdint.h>

typedef struct {
    uint32_t rank, count;
    bool shares_host; /* a launcher has started a process for each core, so each should keep to one */
} nv_shard;

/* From the variables that mpirun, srun and Slurm job arrays set. With none, it is rank 0 of 1. */
bool nv_shard_from_environment(nv_shard *shard, nv_error *error);

/* "RANK/COUNT", with ranks from 0. */
bool nv_shard_parse(const char *text, nv_shard *shard, nv_error *error);

#endif
