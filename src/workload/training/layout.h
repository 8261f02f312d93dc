/* How a job divides among its GPUs: the degrees, the micro-batches, and the layers of each pipeline stage.
 *
 * The model is cut into pipeline x virtual_stages chunks of consecutive layers. Chunk c is on stage
 * c % pipeline. All but nv_layout_resolve take a layout that it has resolved. */
#ifndef NV_WORKLOAD_TRAINING_LAYOUT_H
#define NV_WORKLOAD_TRAINING_LAYOUT_H

#include "workload/training/model.h"

/* Fills in the data degree and the micro-batch where they are 0. A layout that cannot run is NV_BAD_INPUT,
 * with the arithmetic. */
bool nv_layout_resolve(const nv_job *job, nv_layout *layout, nv_error *error);

static inline uint32_t nv_layout_gpus(nv_layout layout)
{
    return layout.tensor * layout.context * layout.pipeline * layout.data;
}

/* The GPUs that hold copies of a weight that is not a routed expert's. */
static inline uint32_t nv_layout_copies(nv_layout layout)
{
    return layout.data * layout.context;
}

static inline uint32_t nv_layout_chunks(nv_layout layout)
{
    return layout.pipeline * layout.virtual_stages;
}

/* The embedding and the output layer may each have a chunk to themselves. */
static inline uint32_t nv_layout_most_chunks(const nv_model *model)
{
    return model->layers + (model->vocabulary > 0 ? 2 : 0);
}

/* Per step, on each data-parallel replica. */
static inline uint32_t nv_layout_micro_batches(nv_layout layout, const nv_model *model)
{
    return model->batch / layout.data / layout.micro_batch;
}

/* The tokens of a micro-batch that one tensor-parallel group works on. */
static inline double nv_layout_tokens(nv_layout layout, const nv_model *model)
{
    return (double)layout.micro_batch * nv_model_new_tokens(model) / layout.context;
}

/* Those tokens between two layers. */
static inline double nv_layout_activation_bytes(nv_layout layout, const nv_model *model)
{
    return nv_layout_tokens(layout, model) * model->hidden * nv_dtype_bytes(model->dtype);
}

/* One GPU's part of one layer's cache of keys and values, for a micro-batch. GPUs that share a key/value
 * head, or a latent, each keep all of it. */
double nv_layout_cache_bytes(nv_layout layout, const nv_model *model);

/* A chunk's layers run from its first to the next chunk's. `chunk` may be one past the last. */
uint32_t nv_layout_first_layer(nv_layout layout, const nv_model *model, uint32_t chunk);

/* What one GPU of a stage holds, before any sharding. */
typedef struct {
    double common, routed; /* parameters; the routed have `expert` times fewer copies */
} nv_held_parameters;

nv_held_parameters nv_layout_held(nv_layout layout, const nv_model *model, uint32_t stage);

#endif
