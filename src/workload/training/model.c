/* Counts a transformer's parameters, arithmetic and memory, and checks a layout against it. */
#include "workload/training/model.h"

#include "base/limits.h"

#include <inttypes.h>

enum {
    OPTIMIZER_BYTES = 12, /* per parameter: Adam's two moments and a master copy, in fp32 */
};

uint32_t nv_dtype_bytes(nv_dtype dtype)
{
    return dtype == NV_DTYPE_FP8 ? 1 : dtype == NV_DTYPE_FP32 ? 4 : 2;
}

static double expert_parameters(const nv_model *model)
{
    return (model->gated_ffn ? 3.0 : 2.0) * model->hidden * model->ffn_hidden;
}

nv_model_parts nv_model_parameters(const nv_model *model)
{
    return (nv_model_parts){.attention = 4.0 * model->hidden * model->hidden,
                            .ffn = expert_parameters(model) * model->experts,
                            .vocabulary = (double)model->vocabulary * model->hidden};
}

double nv_model_parameter_count(const nv_model *model)
{
    nv_model_parts parameters = nv_model_parameters(model);
    return model->layers * (parameters.attention + parameters.ffn) + 2 * parameters.vocabulary;
}

static double micro_batch_tokens(const nv_model *model)
{
    return (double)model->micro_batch * model->sequence;
}

nv_model_parts nv_model_flops(const nv_model *model)
{
    nv_model_parts parameters = nv_model_parameters(model);
    double tokens = micro_batch_tokens(model);
    double score_flops = 4.0 * model->sequence * model->hidden;
    return (nv_model_parts){.attention = tokens * (2 * parameters.attention + score_flops),
                            .ffn = tokens * 2 * expert_parameters(model) * model->experts_per_token,
                            .vocabulary = tokens * 2 * parameters.vocabulary};
}

double nv_model_step_flops(const nv_model *model)
{
    nv_model_parts flops = nv_model_flops(model);
    double forward = model->layers * (flops.attention + flops.ffn) + flops.vocabulary;
    return 3 * forward * model->batch / model->micro_batch;
}

double nv_model_activation_bytes(const nv_model *model)
{
    return micro_batch_tokens(model) * model->hidden * nv_dtype_bytes(model->dtype);
}

double nv_model_checkpoint_bytes(const nv_model *model)
{
    return nv_model_parameter_count(model) * (nv_dtype_bytes(model->dtype) + OPTIMIZER_BYTES);
}

static bool fit_gpus(uint32_t gpus, nv_layout *layout, nv_error *error)
{
    uint64_t replica = (uint64_t)layout->tensor * layout->pipeline;
    uint64_t needed = replica * NV_MAX(layout->data, 1);
    if (gpus % needed == 0) {
        if (layout->data == 0)
            layout->data = (uint32_t)(gpus / replica);
        return true;
    }

    nv_text degrees = {0};
    nv_text_add(&degrees, "tensor %u x pipeline %u", layout->tensor, layout->pipeline);
    if (layout->data > 0)
        nv_text_add(&degrees, " x data %u", layout->data);
    if (needed > gpus)
        nv_fail(error, NV_BAD_INPUT,
                "%s = %" PRIu64 " GPUs, but there are only %u; lower a degree, or use a larger machine",
                degrees.chars, needed, gpus);
    else
        nv_fail(error, NV_BAD_INPUT,
                "%s = %" PRIu64 " does not divide the %u GPUs (%u = %" PRIu64 " x %" PRIu64 " + %" PRIu64
                "); change a degree, or choose the GPUs with placement.gpus",
                degrees.chars, needed, gpus, gpus, gpus / needed, needed, gpus % needed);
    nv_text_free(&degrees);
    return false;
}

static bool divides(const char *axis, uint32_t degree, const char *what, uint32_t total, nv_error *error)
{
    return total % degree == 0 ||
           nv_fail(error, NV_BAD_INPUT, "%s %u does not divide %s %u (%u = %u x %u + %u); change one of them",
                   axis, degree, what, total, total, total / degree, degree, total % degree);
}

static bool fit_batch(const nv_model *model, nv_layout layout, nv_error *error)
{
    uint64_t round = (uint64_t)layout.data * model->micro_batch;
    if (model->batch % round != 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "data %u x micro_batch %u = %" PRIu64
                       " does not divide model.batch %u; make the batch a multiple of it, such as %" PRIu64,
                       layout.data, model->micro_batch, round, model->batch,
                       (model->batch / round + 1) * round);

    uint32_t micro_batches = nv_layout_micro_batches(layout, model);
    uint64_t passes = (uint64_t)model->layers * micro_batches;
    if (passes > NV_MAX_LAYER_PASSES)
        return nv_fail(error, NV_BAD_INPUT,
                       "%u layers x %u micro-batches = %" PRIu64
                       ", above the limit of %d; raise model.micro_batch or lower model.batch",
                       model->layers, micro_batches, passes, NV_MAX_LAYER_PASSES);
    return true;
}

static bool fit_sizes(const nv_job *job, nv_layout layout, nv_error *error)
{
    const nv_model *model = &job->model;
    double routed_bytes = nv_model_activation_bytes(model) * model->experts_per_token;
    if (routed_bytes > NV_MAX_MESSAGE_BYTES)
        return nv_fail(error, NV_BAD_INPUT,
                       "a micro-batch of %u x %u tokens x hidden %u makes messages of %.3g bytes, above the "
                       "limit of 1 TiB; lower model.micro_batch",
                       model->micro_batch, model->sequence, model->hidden, routed_bytes);

    double gradient_bytes = nv_layout_memory(job, layout).gradients_bytes;
    double buckets = gradient_bytes * layout.pipeline / (double)job->bucket_bytes;
    if (layout.data > 1 && buckets > NV_MAX_LAYER_PASSES)
        return nv_fail(error, NV_BAD_INPUT,
                       "%u stages x %.3g bytes of gradients / bucket_size %" PRIu64
                       " = %.0f buckets, above the limit of %d; raise parallel.bucket_size",
                       layout.pipeline, gradient_bytes, job->bucket_bytes, buckets, NV_MAX_LAYER_PASSES);
    return true;
}

bool nv_layout_resolve(const nv_job *job, nv_layout *layout, nv_error *error)
{
    const nv_model *model = &job->model;
    return fit_gpus(job->gpus.count, layout, error) &&
           divides("tensor", layout->tensor, "model.heads", model->heads, error) &&
           divides("tensor", layout->tensor, "model.hidden", model->hidden, error) &&
           divides("tensor", layout->tensor, "model.ffn_hidden", model->ffn_hidden, error) &&
           divides("pipeline", layout->pipeline, "model.layers", model->layers, error) &&
           divides("expert", layout->expert, "model.experts", model->experts, error) &&
           divides("expert", layout->expert, "the data degree", layout->data, error) &&
           fit_batch(model, *layout, error) && fit_sizes(job, *layout, error);
}

/* What one layer keeps for its backward pass. For a dense model in 16 bits this is Korthikanti et al.'s
 * (10 + 24 / tensor) bytes per token and hidden unit, with attention scores not stored. */
static double layer_activation_bytes(const nv_job *job, nv_layout layout)
{
    const nv_model *model = &job->model;
    double ffn_share = (model->gated_ffn ? 3.0 : 2.0) * model->ffn_hidden / model->hidden;
    double split = (4 + ffn_share * model->experts_per_token) / layout.tensor;
    double whole = job->sequence_parallel ? 5.0 / layout.tensor : 5.0;
    return nv_model_activation_bytes(model) * (split + whole);
}

/* The first stage is the fullest: it has the embedding, and the most micro-batches in flight. */
nv_memory_use nv_layout_memory(const nv_job *job, nv_layout layout)
{
    const nv_model *model = &job->model;
    nv_model_parts parameters = nv_model_parameters(model);
    double layers = (double)model->layers / layout.pipeline;
    double vocabulary = parameters.vocabulary * (layout.pipeline == 1 ? 2 : 1);
    double shared = (layers * parameters.attention + vocabulary) / layout.tensor;
    double ffn = layers * parameters.ffn / layout.tensor;
    double held = shared + ffn / layout.expert;

    double kept_layers = layers * NV_MIN(layout.pipeline, nv_layout_micro_batches(layout, model));
    double layer_bytes = layer_activation_bytes(job, layout);
    double input_bytes = nv_model_activation_bytes(model) / (job->sequence_parallel ? layout.tensor : 1);

    nv_memory_use use = {
        .weights_bytes = held * nv_dtype_bytes(model->dtype),
        .gradients_bytes = held * nv_dtype_bytes(model->gradient_dtype),
        .optimizer_bytes = OPTIMIZER_BYTES * (job->shard_optimizer ? (shared + ffn) / layout.data : held),
        .activations_bytes =
            job->recompute ? kept_layers * input_bytes + layer_bytes : kept_layers * layer_bytes,
    };
    use.total_bytes = use.weights_bytes + use.gradients_bytes + use.optimizer_bytes + use.activations_bytes;
    return use;
}
