/* What a job keeps in a GPU's memory, and what would make that less. */
#ifndef NV_WORKLOAD_TRAINING_MEMORY_H
#define NV_WORKLOAD_TRAINING_MEMORY_H

#include "workload/training/layout.h"

enum {
    NV_OPTIMIZER_BYTES = 12 /* per parameter: Adam's two moments and a master copy, in fp32 */
};

typedef struct {
    double weights_bytes, gradients_bytes, optimizer_bytes, activations_bytes, cache_bytes, total_bytes;
} nv_memory_use;

/* Of the fullest GPU, at its fullest. `layout` is resolved. */
nv_memory_use nv_layout_memory(const nv_job *job, nv_layout layout);

/* The parameters whose optimizer state one GPU of the stage keeps, and so updates. */
double nv_layout_updated_parameters(const nv_job *job, nv_layout layout, uint32_t stage);

/* Adds ", or set A or B" for the settings that would save this layout memory, or nothing if there is none. */
void nv_add_memory_advice(const nv_job *job, nv_layout layout, nv_text *text);

#endif
