/* One micro-batch through one layer: its kernels, and the tensor, context and expert collectives among them.
 */
#include "workload/training/builder.h"

#include <math.h>

enum {
    /* Times that a block's norm and residual sum read or write each value of the hidden size. */
    RESIDUAL_ACCESSES = 5,
};

typedef struct {
    nv_block shape;
    double visits; /* by each token */
    double copies; /* of the shape, whose weights one GPU reads */
    nv_tensor_waves waves;
    bool attends, routed;
} block;

static void run_kernel(nv_step_builder *builder, nv_cost cost, double flops, double size_bytes)
{
    const double *unit_ps = builder->pace.unit_ps;
    nv_build_compute(builder, cost, flops);
    if (size_bytes * unit_ps[NV_COST_MEMORY] > flops * unit_ps[cost])
        nv_build_compute(builder, NV_COST_MEMORY,
                         size_bytes - flops * unit_ps[cost] / unit_ps[NV_COST_MEMORY]);
}

/* A backward pass makes two products for each forward one: the input's gradient, and the weights'. */
static void multiply(nv_step_builder *builder, const block *part, nv_projection matrix, bool backward)
{
    const nv_model *model = builder->model;
    double tokens = nv_layout_tokens(builder->layout, model) * part->visits, products = backward ? 2 : 1;
    double parameters = matrix.parameters / builder->layout.tensor;
    double weight_bytes =
        nv_dtype_bytes(model->dtype) + (backward ? 2 * nv_dtype_bytes(model->gradient_dtype) : 0);
    run_kernel(builder, NV_COST_MATRICES, products * 2 * tokens * parameters,
               part->copies * parameters * weight_bytes);
    nv_build_compute(builder, NV_COST_ACTIVATIONS,
                     products * tokens * matrix.values / builder->layout.tensor);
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
    double flops =
        nv_layout_tokens(builder->layout, model) * nv_model_score_flops(model) / builder->layout.tensor;
    run_kernel(builder, NV_COST_ATTENTION, light_passes(builder, backward) * flops,
               nv_layout_cache_bytes(builder->layout, model));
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
    double accesses = light_passes(builder, backward) * RESIDUAL_ACCESSES /
                      (job->sequence_parallel ? builder->layout.tensor : 1);
    nv_build_compute(builder, NV_COST_MEMORY, accesses * values * builder->pace.value_bytes);
    project(builder, part, true, backward, part->waves.gather);
    if (part->attends)
        attend(builder, backward);
    project(builder, part, false, backward, part->waves.reduce);
    double held = part->routed ? (double)builder->model->experts / builder->layout.expert : 1;
    if (backward)
        nv_build_gradients(builder, part->routed ? NV_WEIGHTS_ROUTED : NV_WEIGHTS_COMMON,
                           held * nv_block_parameters(part->shape) / builder->layout.tensor);
}

/* The dispatch, or the combine, which sends as much the other way. Tokens are passed on within a node while
 * others still cross the network. */
static void start_routing(nv_step_builder *builder)
{
    const nv_stage_waves *waves = &builder->stage->waves;
    nv_build_beside(builder, NV_STREAM_DISPATCH, NV_WORK_EXPERT, waves->dispatch);
    nv_build_beside(builder, NV_STREAM_RELAY, NV_WORK_EXPERT, waves->relay);
}

static void finish_routing(nv_step_builder *builder)
{
    nv_build_wait(builder, builder->stage->last[NV_STREAM_DISPATCH]);
    nv_build_wait(builder, builder->stage->last[NV_STREAM_RELAY]);
}

static void add_experts(nv_step_builder *builder, const block *experts, bool backward)
{
    bool overlaps = builder->job->overlap_expert;
    start_routing(builder);
    if (!overlaps)
        finish_routing(builder);
    add_block(builder, experts, backward);
    if (!overlaps)
        start_routing(builder);
    finish_routing(builder);
    if (!builder->job->sequence_parallel)
        nv_build_in_line(builder, NV_WORK_TENSOR, builder->stage->waves.routed.reduce);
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

    if (backward)
        add_experts(builder, &experts, true);
    if (overlaps)
        start_routing(builder);
    add_block(builder, backward ? shared : attention, backward);
    add_block(builder, backward ? attention : shared, backward);
    if (overlaps)
        finish_routing(builder);
    if (!backward)
        add_experts(builder, &experts, false);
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
