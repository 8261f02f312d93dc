/* Counts a transformer's parameters and operations, and where its tokens go. */
#include "workload/training/model.h"

#include <math.h>

uint32_t nv_dtype_bytes(nv_dtype dtype)
{
    return dtype == NV_DTYPE_FP8 ? 1 : dtype == NV_DTYPE_FP32 ? 4 : 2;
}

/* Widths over all the heads. A model that names no heads has one, as wide as its hidden size. */
static double query_width(const nv_model *model)
{
    return model->head_size > 0 ? (double)model->heads * model->head_size : model->hidden;
}

static double value_width(const nv_model *model)
{
    return model->value_head_size > 0 ? (double)model->heads * model->value_head_size : query_width(model);
}

double nv_model_kv_values(const nv_model *model)
{
    bool grouped = model->kv_heads > 0 && model->kv_rank == 0;
    return (query_width(model) + value_width(model)) * (grouped ? model->kv_heads / (double)model->heads : 1);
}

double nv_model_cache_values(const nv_model *model)
{
    return model->kv_rank > 0 ? model->kv_rank + model->rope_size : nv_model_kv_values(model);
}

/* Latent attention projects down to a rank and up again. The rotary part of its keys skips the second. */
nv_block nv_model_attention(const nv_model *model)
{
    double hidden = model->hidden, queries = query_width(model), keys_and_values = nv_model_kv_values(model);
    double query_parameters =
        model->query_rank > 0 ? model->query_rank * (hidden + queries) : hidden * queries;
    double kv_parameters = hidden * nv_model_cache_values(model) +
                           model->kv_rank * (keys_and_values - (double)model->heads * model->rope_size);
    return (nv_block){{query_parameters + kv_parameters, queries + keys_and_values},
                      {value_width(model) * hidden, value_width(model)}};
}

static nv_block feed_forward(const nv_model *model, double inner)
{
    double in = (model->gated_ffn ? 2 : 1) * inner;
    return (nv_block){{model->hidden * in, in}, {model->hidden * inner, inner}};
}

nv_block nv_model_expert(const nv_model *model)
{
    return feed_forward(model, model->ffn_hidden);
}

bool nv_model_routes(const nv_model *model, uint32_t layer)
{
    return model->experts > 1 && layer >= model->dense_layers;
}

nv_block nv_model_common_ffn(const nv_model *model, uint32_t layer)
{
    if (layer < model->dense_layers)
        return feed_forward(model, model->dense_ffn_hidden);
    return feed_forward(model, (model->shared_experts + (model->experts == 1)) * (double)model->ffn_hidden);
}

double nv_model_common_parameters(const nv_model *model, uint32_t layer)
{
    return nv_block_parameters(nv_model_attention(model)) +
           nv_block_parameters(nv_model_common_ffn(model, layer));
}

double nv_model_routed_parameters(const nv_model *model, uint32_t layer)
{
    return nv_model_routes(model, layer) ? model->experts * nv_block_parameters(nv_model_expert(model)) : 0;
}

double nv_model_vocabulary_parameters(const nv_model *model)
{
    return (double)model->vocabulary * model->hidden;
}

/* The layers' matrices, with `experts` of each layer's routed ones. */
static double matrix_parameters(const nv_model *model, uint32_t experts)
{
    double sum = 0;
    for (uint32_t layer = 0; layer < model->layers; layer++)
        sum += nv_model_common_parameters(model, layer) +
               nv_model_routed_parameters(model, layer) / model->experts * experts;
    return sum;
}

static double count_parameters(const nv_model *model, uint32_t experts)
{
    double hidden = model->hidden;
    double norms = hidden + model->layers * (2 * hidden + model->query_rank + model->kv_rank);
    double routers = model->experts > 1 ? hidden * model->experts * (model->layers - model->dense_layers) : 0;
    return matrix_parameters(model, experts) + norms + routers +
           (model->tied_embeddings ? 1 : 2) * nv_model_vocabulary_parameters(model);
}

double nv_model_parameter_count(const nv_model *model)
{
    return count_parameters(model, model->experts);
}

double nv_model_active_parameter_count(const nv_model *model)
{
    return count_parameters(model, model->experts_per_token);
}

/* In decoding, each head of latent attention works on the cache as it is, without projecting it up. */
double nv_model_score_flops(const nv_model *model)
{
    bool on_latents = model->phase == NV_PHASE_DECODE && model->kv_rank > 0;
    return 2.0 * model->sequence *
           (on_latents ? model->heads * (2.0 * model->kv_rank + model->rope_size)
                       : query_width(model) + value_width(model));
}

double nv_model_step_flops(const nv_model *model)
{
    double tokens = nv_model_new_tokens(model), output_flops = 2 * nv_model_vocabulary_parameters(model);
    double layer_flops =
        2 * matrix_parameters(model, model->experts_per_token) + model->layers * nv_model_score_flops(model);
    return model->batch * (model->phase == NV_PHASE_TRAINING ? 3 * tokens * (layer_flops + output_flops)
                                                             : tokens * layer_flops + output_flops);
}

/* The chance of drawing exactly `hits` of the `marked` in `draws` from `total`, without putting any back. */
static double hypergeometric(double total, double marked, double draws, double hits)
{
    double misses = draws - hits, unmarked = total - marked;
    if (hits > marked || misses > unmarked)
        return 0;
    double logarithm = 0;
    for (uint32_t i = 0; i < hits; i++)
        logarithm += log((marked - i) / (total - i) * (draws - i) / (hits - i));
    for (uint32_t i = 0; i < misses; i++)
        logarithm += log((unmarked - i) / (total - hits - i));
    return exp(logarithm);
}

double nv_model_places_visited(const nv_model *model, uint32_t places)
{
    double group_experts = (double)model->experts / model->expert_groups, missed = 0;
    double spanned = ceil((double)model->expert_groups / places); /* the groups that a place has part in */
    double part_experts = (double)model->experts / places / spanned;
    for (uint32_t chosen = 0; chosen <= fmin(spanned, model->groups_per_token); chosen++)
        missed += hypergeometric(model->expert_groups, spanned, model->groups_per_token, chosen) *
                  hypergeometric(model->groups_per_token * group_experts, chosen * part_experts,
                                 model->experts_per_token, 0);
    return places * (1 - missed);
}
