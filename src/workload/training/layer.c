/* One micro-batch through one layer: its kernels, and the tensor, context and expert collectives among them.
 */
#include "workload/training/builder.h"

#include <math.h>

enum {
    /* Times that a block's norm and residual sum read or write each value of the hidden size. */
    RESIDUAL_ACCESSES = 5,
    /* Times that a value inside a block is: by its product, and by attention or the activation function. */
    INNER_ACCESSES = 2,
};

typedef struct {
    nv_block shape;
    double visits; /* by each token */
    double copies; /* of the shape, whose weights one GPU reads */
    nv_tensor_waves waves;
    bool attends, routed;
} block;

/* A backward pass makes two products for each forward one: the input's gradient, and the weights'. */
static void multiply(nv_step_builder *builder, const block *part, nv_projection matrix, bool backward)
{
    const nv_model *model = builder->model;
    double tokens = nv_layout_tokens(builder->layout, model) * part->visits, products = backward ? 2 : 1;
    double parameters = matrix.parameters / builder->layout.tensor;
    double weight_bytes =
        nv_dtype_bytes(model->dtype) + (backward ? 2 * nv_dtype_bytes(model->gradient_dtype) : 0);
    nv_build_compute(builder, NV_COST_MATRICES, products * 2 * tokens * parameters);
    nv_build_compute(builder, NV_COST_ACTIVATIONS,
                     products * tokens *
                         (model->hidden + INNER_ACCESSES * matrix.values / builder->layout.tensor));
    nv_build_compute(builder, NV_COST_WEIGHTS, part->copies * parameters * weight_bytes);
}

/* The work between the products, in forward passes. Selective recomputation repeats it. */
static double light_passes(const nv_step_builder *builder, bool backward)
{
    return !backward ? 1 : builder->job->recompute == NV_RECOMPUTE_SELECTIVE ? 3 : 2;
}

/* Keys and values go round the context group while attention works on those that have come. Going backward
 * their gradients go round too. */
static void attend(nv_step_builder *builder, bool backward)
{
    const nv_model *model = builder->model;
    const nv_stage_waves *waves = &builder->stage->waves;
    uint32_t exchange = nv_build_beside(builder, NV_STREAM_LAYER, NV_WORK_CONTEXT, waves->gather_context);
    if (backward)
        exchange = nv_build_beside(builder, NV_STREAM_LAYER, NV_WORK_CONTEXT, waves->reduce_context);
    nv_build_compute(builder, NV_COST_ATTENTION,
                     light_passes(builder, backward) * nv_layout_tokens(builder->layout, model) *
                         nv_model_score_flops(model) / builder->layout.tensor);
    if (model->phase != NV_PHASE_TRAINING)
        nv_build_compute(builder, NV_COST_WEIGHTS, nv_layout_cache_bytes(builder->layout, model));
    nv_build_wait(builder, exchange);
}

/* A product with the tensor collective that feeds it, or that sums its result. */
static void project(nv_step_builder *builder, const block *part, bool first, bool backward, uint32_t wave)
{
    bool overlaps = builder->job->overlap_tensor;
    uint32_t beside = overlaps ? nv_build_beside(builder, NV_STREAM_LAYER, NV_WORK_TENSOR, wave) : NV_NONE;
    if (first && !overlaps)
        nv_build_in_line(builder, NV_WORK_TENSOR, wave);
    multiply(builder, part, first != backward ? part->shape.in : part->shape.out, backward);
    if (!first && !overlaps)
        nv_build_in_line(builder, NV_WORK_TENSOR, wave);
    nv_build_wait(builder, beside);
}

static void add_block(nv_step_builder *builder, const block *part, bool backward)
{
    if (part->shape.in.parameters == 0)
        return;
    const nv_job *job = builder->job;
    double values = nv_layout_tokens(builder->layout, builder->model) * part->visits * builder->model->hidden;
    nv_build_compute(builder, NV_COST_ACTIVATIONS,
                     light_passes(builder, backward) * RESIDUAL_ACCESSES * values /
                         (job->sequence_parallel ? builder->layout.tensor : 1));
    project(builder, part, true, backward, part->waves.gather);
    if (part->attends)
        attend(builder, backward);
    project(builder, part, false, backward, part->waves.reduce);
    double held = part->routed ? (double)builder->model->experts / builder->layout.expert : 1;
    if (backward)
        nv_build_gradients(builder, part->routed ? NV_WEIGHTS_ROUTED : NV_WEIGHTS_COMMON,
                           held * nv_block_parameters(part->shape) / builder->layout.tensor);
}

/* The dispatch, or the combine. Returns the operation to wait for if it runs beside compute. */
static uint32_t route(nv_step_builder *builder, bool to_experts)
{
    uint32_t last = NV_NONE;
    for (int hop = 0; hop < 2; hop++) {
        uint32_t wave = builder->stage->waves.dispatch[to_experts ? hop : 1 - hop];
        if (!builder->job->overlap_expert)
            nv_build_in_line(builder, NV_WORK_EXPERT, wave);
        else if (wave != NV_NONE)
            last = nv_build_beside(builder, NV_STREAM_EXPERT, NV_WORK_EXPERT, wave);
    }
    return last;
}

/* With overlap_expert a micro-batch runs as two halves, one a block behind the other. Over a whole layer
 * that puts one All-to-All beside the experts, and the other beside the rest of the layer. */
static void add_routed_layer(nv_step_builder *builder, const block *attention, block *shared, bool backward)
{
    const nv_model *model = builder->model;
    const nv_stage_waves *waves = &builder->stage->waves;
    bool overlaps = builder->job->overlap_expert, scattered = builder->job->sequence_parallel;
    double group_tokens = nv_layout_tokens(builder->layout, model) * builder->layout.expert;
    double idle_share = pow(1 - (double)model->experts_per_token / model->experts, group_tokens);
    block experts = {nv_model_expert(model), model->experts_per_token,
                     (1 - idle_share) * model->experts / builder->layout.expert, waves->routed,
                     .routed = true};
    /* Without sequence parallelism, one All-Reduce after the combine sums both kinds of expert. */
    if (!scattered)
        experts.waves.reduce = shared->waves.reduce = NV_NONE;

    for (int half = 0; half < 2; half++) {
        bool at_experts = half != backward;
        uint32_t beside = overlaps ? route(builder, half == 0) : NV_NONE;
        if (at_experts) {
            if (!overlaps)
                route(builder, true);
            add_block(builder, &experts, backward);
            if (!overlaps)
                route(builder, false);
        } else {
            add_block(builder, backward ? shared : attention, backward);
            add_block(builder, backward ? attention : shared, backward);
        }
        nv_build_wait(builder, beside);
        if (at_experts && !scattered)
            nv_build_in_line(builder, NV_WORK_TENSOR, waves->routed.reduce);
    }
}

static void add_direction(nv_step_builder *builder, uint32_t layer, bool backward)
{
    const nv_model *model = builder->model;
    block attention = {nv_model_attention(model), 1, 1, builder->stage->waves.common, .attends = true};
    block common = {nv_model_common_ffn(model, layer), 1, 1, builder->stage->waves.common, .attends = false};
    if (nv_model_routes(model, layer)) {
        add_routed_layer(builder, &attention, &common, backward);
        return;
    }
    add_block(builder, backward ? &common : &attention, backward);
    add_block(builder, backward ? &attention : &common, backward);
}

void nv_build_layer(nv_step_builder *builder, uint32_t layer)
{
    if (!builder->label.backward || builder->job->recompute == NV_RECOMPUTE_FULL)
        add_direction(builder, layer, false);
    if (builder->label.backward)
        add_direction(builder, layer, true);
    nv_build_beside(builder, NV_STREAM_CACHE, NV_WORK_CACHE, builder->stage->waves.send_cache);
}

/* Serving wants only the last token of each sequence. */
void nv_build_output_layer(nv_step_builder *builder)
{
    const nv_model *model = builder->model;
    block output = {.visits = model->phase == NV_PHASE_PREFILL ? 1.0 / model->sequence : 1, .copies = 1};
    if (model->vocabulary > 0)
        multiply(builder, &output, (nv_projection){nv_model_vocabulary_parameters(model), model->vocabulary},
                 builder->label.backward);
}
