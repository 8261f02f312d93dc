/* The arithmetic of a transformer, whatever it runs on: its parameters, operations and bytes. */
#ifndef NV_WORKLOAD_TRAINING_MODEL_H
#define NV_WORKLOAD_TRAINING_MODEL_H

#include "workload/job.h"

/* One or more weight matrices, as a token passes through them. */
typedef struct {
    double parameters;
    double values; /* that a token reads and writes on the side which tensor parallelism splits */
} nv_projection;

/* The attention or the feed-forward half of a layer: from the hidden size to an inner one, and back. */
typedef struct {
    nv_projection in, out;
} nv_block;

static inline double nv_block_parameters(nv_block block)
{
    return block.in.parameters + block.out.parameters;
}

uint32_t nv_dtype_bytes(nv_dtype dtype);

nv_block nv_model_attention(const nv_model *model);
/* One routed expert. */
nv_block nv_model_expert(const nv_model *model);
/* What every token of that layer passes: its dense block or its shared experts. It may be empty. */
nv_block nv_model_common_ffn(const nv_model *model, uint32_t layer);
bool nv_model_routes(const nv_model *model, uint32_t layer);

/* A layer's matrices: those that every token passes, and all its routed experts. */
double nv_model_common_parameters(const nv_model *model, uint32_t layer);
double nv_model_routed_parameters(const nv_model *model, uint32_t layer);
/* The embedding, or the output layer. */
double nv_model_vocabulary_parameters(const nv_model *model);

/* The whole model with its norms and routers, and the part of it that one token uses. */
double nv_model_parameter_count(const nv_model *model);
double nv_model_active_parameter_count(const nv_model *model);

/* Values of keys and values, for one token and layer: as attention reads them, and as a cache keeps them. */
double nv_model_kv_values(const nv_model *model);
double nv_model_cache_values(const nv_model *model);

/* What one token spends in one layer's forward pass on attending to a whole sequence. */
double nv_model_score_flops(const nv_model *model);

/* The tokens of a sequence that a step works on. */
static inline uint32_t nv_model_new_tokens(const nv_model *model)
{
    return model->phase == NV_PHASE_DECODE ? 1 : model->sequence;
}

/* For the whole batch, without recomputation: what MFU counts. */
double nv_model_step_flops(const nv_model *model);

/* How many of `places` equal parts of a layer's experts a token is expected to visit, if it chooses its
 * experts at random within the groups that it may use. `places` divides the experts. */
double nv_model_places_visited(const nv_model *model, uint32_t places);

#endif
