/* The order in which a pipeline stage takes its passes: 1F1B, interleaved if it has several chunks. In
 * serving there are forward passes only. */
#ifndef NV_WORKLOAD_TRAINING_SCHEDULE_H
#define NV_WORKLOAD_TRAINING_SCHEDULE_H

#include "workload/training/layout.h"

/* One micro-batch through one chunk, in one direction. */
typedef struct {
    uint32_t chunk, micro_batch;
    bool backward;
} nv_pass;

/* The same for every stage. */
uint32_t nv_schedule_length(nv_layout layout, const nv_model *model);
/* `index` is below the length. */
nv_pass nv_schedule_pass(nv_layout layout, const nv_model *model, uint32_t stage, uint32_t index);

#endif
