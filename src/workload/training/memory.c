/* Counts each stage's weights, optimizer state, activations and cache. */
#include "workload/training/memory.h"

#include "workload/training/schedule.h"

#include <math.h>

static double shard(nv_held_parameters held, nv_layout layout)
{
    return (held.common + held.routed * layout.expert) / nv_layout_copies(layout);
}

double nv_layout_updated_parameters(const nv_job *job, nv_layout layout, uint32_t stage)
{
    nv_held_parameters held = nv_layout_held(layout, &job->model, stage);
    return job->sharding == NV_SHARD_NONE ? held.common + held.routed : shard(held, layout);
}

/* What one layer keeps for its backward pass. For a dense model in 16 bits this is Korthikanti et al.'s
 * (10 + 24 / tensor) bytes per token and hidden unit, with attention scores not stored. Gated models have no
 * dropout masks, and their fused kernels do not keep the gate's product. */
static double layer_bytes(const nv_job *job, nv_layout layout, uint32_t layer, nv_recompute recompute)
{
    const nv_model *model = &job->model;
    nv_block attention = nv_model_attention(model), common = nv_model_common_ffn(model, layer);
    nv_block expert = nv_model_expert(model);
    double visits = nv_model_routes(model, layer) ? model->experts_per_token : 0;
    double split = attention.in.values + common.in.values + visits * expert.in.values, whole = 1;
    if (recompute == NV_RECOMPUTE_FULL) {
        split = 0;
    } else if (recompute == NV_RECOMPUTE_SELECTIVE) {
        whole = model->gated_ffn ? 2 : 3;
    } else {
        split +=
            attention.out.values + (model->gated_ffn ? 0 : common.out.values + visits * expert.out.values);
        whole = model->gated_ffn ? 4 : 5;
    }
    double values =
        split / layout.tensor + whole * model->hidden / (job->sequence_parallel ? layout.tensor : 1);
    return nv_layout_tokens(layout, model) * values * nv_dtype_bytes(model->dtype);
}

/* Follows the stage's passes: a forward pass keeps what its backward pass frees. */
static double kept_activation_bytes(const nv_job *job, nv_layout layout, uint32_t stage)
{
    const nv_model *model = &job->model;
    double kept_bytes = 0, most_bytes = 0;
    for (uint32_t i = 0; i < nv_schedule_length(layout, model); i++) {
        nv_pass pass = nv_schedule_pass(layout, model, stage, i);
        for (uint32_t layer = nv_layout_first_layer(layout, model, pass.chunk);
             layer < nv_layout_first_layer(layout, model, pass.chunk + 1); layer++)
            kept_bytes += (pass.backward ? -1 : 1) * layer_bytes(job, layout, layer, job->recompute);
        most_bytes = fmax(most_bytes, kept_bytes);
    }
    return most_bytes;
}

static nv_memory_use training_memory(const nv_job *job, nv_layout layout, uint32_t stage)
{
    const nv_model *model = &job->model;
    nv_held_parameters held = nv_layout_held(layout, model, stage);
    uint32_t last = model->layers - 1;
    double parameters = held.common + held.routed;
    if (job->sharding == NV_SHARD_FULL) { /* with the layer at work and the next one gathered */
        double layer =
            nv_model_common_parameters(model, last) + nv_model_routed_parameters(model, last) / layout.expert;
        parameters = fmin(parameters, shard(held, layout) + 2 * layer / layout.tensor);
    }
    double working_bytes = layer_bytes(job, layout, last, NV_RECOMPUTE_NONE);
    double logits = nv_layout_tokens(layout, model) * model->vocabulary / layout.tensor;
    return (nv_memory_use){
        .weights_bytes = parameters * nv_dtype_bytes(model->dtype),
        .gradients_bytes = parameters * nv_dtype_bytes(model->gradient_dtype),
        .optimizer_bytes = NV_OPTIMIZER_BYTES * nv_layout_updated_parameters(job, layout, stage),
        .activations_bytes = kept_activation_bytes(job, layout, stage) +
                             (job->recompute == NV_RECOMPUTE_FULL ? working_bytes : 0) +
                             (stage + 1 == layout.pipeline ? logits * nv_dtype_bytes(NV_DTYPE_FP32) : 0),
    };
}

static nv_memory_use serving_memory(const nv_job *job, nv_layout layout, uint32_t stage)
{
    const nv_model *model = &job->model;
    nv_held_parameters held = nv_layout_held(layout, model, stage);
    double layers =
        nv_layout_first_layer(layout, model, stage + 1) - nv_layout_first_layer(layout, model, stage);
    return (nv_memory_use){
        .weights_bytes = (held.common + held.routed) * nv_dtype_bytes(model->dtype),
        .activations_bytes = layer_bytes(job, layout, model->layers - 1, NV_RECOMPUTE_SELECTIVE),
        .cache_bytes = layers * nv_layout_micro_batches(layout, model) * nv_layout_cache_bytes(layout, model),
    };
}

nv_memory_use nv_layout_memory(const nv_job *job, nv_layout layout)
{
    nv_memory_use fullest = {0};
    for (uint32_t stage = 0; stage < layout.pipeline; stage++) {
        nv_memory_use use =
            (job->model.phase == NV_PHASE_TRAINING ? training_memory : serving_memory)(job, layout, stage);
        use.total_bytes = use.weights_bytes + use.gradients_bytes + use.optimizer_bytes +
                          use.activations_bytes + use.cache_bytes;
        if (use.total_bytes > fullest.total_bytes)
            fullest = use;
    }
    return fullest;
}

void nv_add_memory_advice(const nv_job *job, nv_layout layout, nv_text *text)
{
    if (job->model.phase != NV_PHASE_TRAINING) {
        nv_text_add(text, "%s", job->model.batch > layout.data ? ", or lower model.batch" : "");
        return;
    }
    const struct {
        bool helps;
        const char *setting;
    } savings[] = {
        {job->sharding == NV_SHARD_NONE && nv_layout_copies(layout) > 1, "parallel.sharding=optimizer"},
        {job->sharding == NV_SHARD_OPTIMIZER && nv_layout_copies(layout) > 1, "parallel.sharding=full"},
        {!job->sequence_parallel && layout.tensor > 1, "parallel.sequence_parallel=true"},
        {job->recompute != NV_RECOMPUTE_FULL, "compute.recompute=true"},
        {layout.micro_batch > 1, "model.micro_batch=1"},
    };
    for (size_t i = 0, named = 0; i < NV_COUNT(savings); i++)
        if (savings[i].helps)
            nv_text_add(text, "%s %s", named++ == 0 ? ", or set" : " or", savings[i].setting);
}
