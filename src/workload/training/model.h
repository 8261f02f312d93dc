/* The arithmetic of a transformer: parameters, operations, bytes and memory, and which layouts divide it. */
#ifndef NV_WORKLOAD_TRAINING_MODEL_H
#define NV_WORKLOAD_TRAINING_MODEL_H

#include "workload/job.h"

/* A figure for each part of the model. All but `vocabulary` are for one layer. */
typedef struct {
    double attention, ffn;
    double vocabulary; /* the embedding has these parameters too, but does no arithmetic */
} nv_model_parts;

/* What one GPU holds at its fullest. */
typedef struct {
    double weights_bytes, gradients_bytes, optimizer_bytes, activations_bytes, total_bytes;
} nv_memory_use;

uint32_t nv_dtype_bytes(nv_dtype dtype);

/* `ffn` counts every expert. */
nv_model_parts nv_model_parameters(const nv_model *model);
double nv_model_parameter_count(const nv_model *model);

/* Forward, for one micro-batch. The backward pass takes twice as many. */
nv_model_parts nv_model_flops(const nv_model *model);
/* Forward and backward for the whole batch, without recomputation: what MFU counts. */
double nv_model_step_flops(const nv_model *model);

/* One micro-batch between two layers. */
double nv_model_activation_bytes(const nv_model *model);
/* Weights and optimizer state. */
double nv_model_checkpoint_bytes(const nv_model *model);

static inline uint32_t nv_layout_gpus(nv_layout layout)
{
    return layout.tensor * layout.pipeline * layout.data;
}

/* Per step, on each data-parallel replica. */
static inline uint32_t nv_layout_micro_batches(nv_layout layout, const nv_model *model)
{
    return model->batch / layout.data / model->micro_batch;
}

/* Fills in a data degree of 0. A layout that cannot run is NV_BAD_INPUT, with the arithmetic. */
bool nv_layout_resolve(const nv_job *job, nv_layout *layout, nv_error *error);

nv_memory_use nv_layout_memory(const nv_job *job, nv_layout layout);

#endif
