/* Checks a layout against the model and the GPUs, and shares the layers out among the stages. */
#include "workload/training/layout.h"

#include "base/limits.h"

#include <inttypes.h>

double nv_layout_cache_bytes(nv_layout layout, const nv_model *model)
{
    uint32_t heads = model->kv_rank > 0 ? 1 : model->kv_heads > 0 ? model->kv_heads : layout.tensor;
    return (double)layout.micro_batch * model->sequence / layout.context * nv_model_cache_values(model) *
           nv_dtype_bytes(model->dtype) / NV_MIN(layout.tensor, heads);
}

/* Where the layers do not divide evenly, the chunks at the two ends get one fewer, the last first, because
 * they also have the embedding and the output layer. */
uint32_t nv_layout_first_layer(nv_layout layout, const nv_model *model, uint32_t chunk)
{
    uint32_t chunks = nv_layout_chunks(layout), longer = model->layers % chunks;
    uint32_t first_longer = (chunks - longer) / 2;
    return chunk * (model->layers / chunks) + NV_MIN(chunk - NV_MIN(chunk, first_longer), longer);
}

nv_held_parameters nv_layout_held(nv_layout layout, const nv_model *model, uint32_t stage)
{
    uint32_t tables = (stage == 0 ? 1U : 0U) + (stage + 1 == layout.pipeline);
    nv_held_parameters held = {
        NV_MIN(tables, model->tied_embeddings ? 1U : 2U) * nv_model_vocabulary_parameters(model), 0};
    for (uint32_t chunk = stage; chunk < nv_layout_chunks(layout); chunk += layout.pipeline)
        for (uint32_t layer = nv_layout_first_layer(layout, model, chunk);
             layer < nv_layout_first_layer(layout, model, chunk + 1); layer++) {
            held.common += nv_model_common_parameters(model, layer);
            held.routed += nv_model_routed_parameters(model, layer);
        }
    return (nv_held_parameters){held.common / layout.tensor, held.routed / layout.tensor / layout.expert};
}

static bool fit_gpus(uint32_t gpus, nv_layout *layout, nv_error *error)
{
    uint64_t replica = (uint64_t)layout->tensor * layout->pipeline * layout->context;
    uint64_t needed = replica * NV_MAX(layout->data, 1);
    if (gpus % needed == 0) {
        if (layout->data == 0)
            layout->data = (uint32_t)(gpus / replica);
        return true;
    }

    nv_text degrees = {0};
    nv_text_add(&degrees, "tensor %u x pipeline %u", layout->tensor, layout->pipeline);
    if (layout->context > 1)
        nv_text_add(&degrees, " x context %u", layout->context);
    if (layout->data > 0)
        nv_text_add(&degrees, " x data %u", layout->data);
    if (needed > gpus)
        nv_fail(error, NV_BAD_INPUT,
                "%s = %" PRIu64 " GPUs, but there are only %u; lower a degree, or use a larger machine",
                degrees.chars, needed, gpus);
    else
        nv_fail(error, NV_BAD_INPUT,
                "%s = %" PRIu64 " does not divide the %u GPUs (%u = %" PRIu64 " x %" PRIu64 " + %" PRIu64
                "); change a degree, or choose the GPUs with placement.gpus or placement.gpus_per_domain",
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

static bool fit_layers(const nv_model *model, nv_layout layout, nv_error *error)
{
    if (nv_layout_chunks(layout) <= nv_layout_most_chunks(model))
        return true;
    if (layout.virtual_stages == 1)
        return nv_fail(error, NV_BAD_INPUT, "pipeline %u is more than model.layers %u can fill; lower it",
                       layout.pipeline, model->layers);
    return nv_fail(error, NV_BAD_INPUT,
                   "pipeline %u x virtual_stages %u = %u is more than model.layers %u can fill; lower one",
                   layout.pipeline, layout.virtual_stages, nv_layout_chunks(layout), model->layers);
}

static bool fit_batch(const nv_model *model, nv_layout *layout, nv_error *error)
{
    if (layout->micro_batch == 0)
        layout->micro_batch = NV_MAX(model->batch / layout->data, 1);
    uint64_t round = (uint64_t)layout->data * layout->micro_batch;
    if (model->batch % round != 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "data %u x micro_batch %u = %" PRIu64
                       " does not divide model.batch %u; make the batch a multiple of it, such as %" PRIu64,
                       layout->data, layout->micro_batch, round, model->batch,
                       (model->batch / round + 1) * round);

    uint32_t micro_batches = nv_layout_micro_batches(*layout, model);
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
    double routed_bytes = nv_layout_activation_bytes(layout, model) * model->experts_per_token;
    if (routed_bytes > NV_MAX_MESSAGE_BYTES)
        return nv_fail(error, NV_BAD_INPUT,
                       "a micro-batch of %u x %u tokens x hidden %u makes messages of %.3g bytes, above the "
                       "limit of 1 TiB; lower model.micro_batch",
                       layout.micro_batch, nv_model_new_tokens(model), model->hidden, routed_bytes);
    if (model->phase != NV_PHASE_TRAINING || nv_layout_copies(layout) == 1 || job->sharding == NV_SHARD_FULL)
        return true;

    double gradient_bytes = 0;
    for (uint32_t stage = 0; stage < layout.pipeline; stage++) {
        nv_held_parameters held = nv_layout_held(layout, model, stage);
        gradient_bytes += (held.common + held.routed) * nv_dtype_bytes(model->gradient_dtype);
    }
    double buckets = gradient_bytes / (double)layout.bucket_bytes;
    return buckets <= NV_MAX_LAYER_PASSES ||
           nv_fail(error, NV_BAD_INPUT,
                   "%.3g bytes of gradients / bucket_size %" PRIu64
                   " = %.0f buckets, above the limit of %d; raise parallel.bucket_size",
                   gradient_bytes, layout.bucket_bytes, buckets, NV_MAX_LAYER_PASSES);
}

/* As in Megatron, a bucket grows to a million gradients for each copy, which keeps a long ring's steps from
 * being all latency. */
static uint64_t automatic_bucket_bytes(const nv_model *model, nv_layout layout)
{
    return NV_MAX(NV_USUAL_BUCKET_BYTES,
                  ((uint64_t)nv_layout_copies(layout) << 20) * nv_dtype_bytes(model->gradient_dtype));
}

bool nv_layout_resolve(const nv_job *job, nv_layout *layout, nv_error *error)
{
    const nv_model *model = &job->model;
    if (!fit_gpus(job->gpus.count, layout, error))
        return false;
    if (layout->pipeline == 1)
        layout->virtual_stages = 1;
    if (layout->bucket_bytes == 0)
        layout->bucket_bytes = automatic_bucket_bytes(model, *layout);
    return divides("tensor", layout->tensor, "model.heads", model->heads, error) &&
           (layout->tensor % NV_MAX(model->kv_heads, 1) == 0 ||
            divides("tensor", layout->tensor, "model.kv_heads", model->kv_heads, error)) &&
           divides("tensor", layout->tensor, "model.hidden", model->hidden, error) &&
           divides("tensor", layout->tensor, "model.ffn_hidden", model->ffn_hidden, error) &&
           divides("context", layout->context, "model.sequence", model->sequence, error) &&
           divides("expert", layout->expert, "model.experts", model->experts, error) &&
           divides("expert", layout->expert, "the data degree", layout->data, error) &&
           fit_layers(model, *layout, error) && fit_batch(model, layout, error) &&
           fit_sizes(job, *layout, error);
}
