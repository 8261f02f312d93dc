/* Builds a step's graph pass by pass, each stage in the order of its schedule. */
#include "workload/training/step.h"

#include "base/limits.h"
#include "workload/training/builder.h"
#include "workload/training/memory.h"
#include "workload/training/placement.h"

#include <assert.h>
#include <math.h>
#include <string.h>

static void turn_to(nv_step_builder *builder, uint32_t stage, uint32_t micro_batch, bool backward)
{
    builder->stage = &builder->stages[stage];
    builder->label = (nv_operation){.stage = stage, .micro_batch = micro_batch, .backward = backward};
}

/* A pass takes these in turn: unit 0 is the embedding, 1 to `layers` are the layers, and then the output. */
static nv_held_parameters unit_parameters(const nv_step_builder *builder, uint32_t unit)
{
    const nv_model *model = builder->model;
    nv_layout layout = builder->layout;
    if (unit > 0 && unit <= model->layers)
        return (nv_held_parameters){nv_model_common_parameters(model, unit - 1) / layout.tensor,
                                    nv_model_routed_parameters(model, unit - 1) / layout.tensor /
                                        layout.expert};
    bool is_the_embedding_again = unit > 0 && model->tied_embeddings && layout.pipeline == 1;
    return (nv_held_parameters){
        is_the_embedding_again ? 0 : nv_model_vocabulary_parameters(model) / layout.tensor, 0};
}

static void add_unit(nv_step_builder *builder, uint32_t unit)
{
    bool is_layer = unit > 0 && unit <= builder->model->layers;
    if (is_layer)
        nv_build_layer(builder, unit - 1);
    else if (unit > 0)
        nv_build_output_layer(builder);
    if (builder->label.backward && !is_layer)
        nv_build_gradients(builder, NV_WEIGHTS_COMMON, unit_parameters(builder, unit).common);
    if (builder->label.backward)
        nv_build_layer_gradients(builder);
}

/* Weights that overlap are gathered one unit ahead. The first unit's need not wait for the pass's input. */
static void add_pass(nv_step_builder *builder, nv_pass pass, uint32_t input)
{
    bool is_last = pass.chunk + 1 == nv_layout_chunks(builder->layout), ahead = builder->job->overlap_weights;
    uint32_t first = nv_layout_first_layer(builder->layout, builder->model, pass.chunk) + (pass.chunk > 0);
    uint32_t end = nv_layout_first_layer(builder->layout, builder->model, pass.chunk + 1) + 1 + is_last;
    uint32_t unit = pass.backward ? end - 1 : first;
    uint32_t gathered = nv_build_gather(builder, unit_parameters(builder, unit));
    nv_build_wait(builder, input);
    for (uint32_t left = end - first; left-- > 0;) {
        uint32_t next = pass.backward ? unit - 1 : unit + 1;
        nv_build_wait(builder, gathered);
        if (left > 0 && ahead)
            gathered = nv_build_gather(builder, unit_parameters(builder, next));
        add_unit(builder, unit);
        if (left > 0 && !ahead)
            gathered = nv_build_gather(builder, unit_parameters(builder, next));
        unit = next;
    }
    nv_build_flush(builder);
}

/* Builds a stage's next pass, unless the stage is done or the pass's input is not built yet. `sends` holds
 * the operation that passed on each micro-batch, from each chunk, in each direction; 0 until there is one,
 * and otherwise its number plus 1. */
static bool advance_stage(nv_step_builder *builder, uint32_t stage, uint32_t *sends)
{
    nv_layout layout = builder->layout;
    if (builder->stages[stage].passes == nv_schedule_length(layout, builder->model))
        return false;
    nv_pass pass = nv_schedule_pass(layout, builder->model, stage, builder->stages[stage].passes);
    uint32_t chunks = nv_layout_chunks(layout);
    uint32_t *own = &sends[(2 * (size_t)pass.micro_batch + pass.backward) * chunks + pass.chunk];
    uint32_t input = NV_NONE;
    if (pass.chunk != (pass.backward ? chunks - 1 : 0)) {
        input = own[pass.backward ? 1 : -1] - 1;
        if (input == NV_NONE)
            return false;
    }
    turn_to(builder, stage, pass.micro_batch, pass.backward);
    add_pass(builder, pass, input);
    if (pass.chunk != (pass.backward ? 0 : chunks - 1))
        *own = 1 + nv_build_beside(builder, pass.backward ? NV_STREAM_BACKWARD : NV_STREAM_FORWARD,
                                   NV_WORK_PIPELINE, builder->stage->waves.send[pass.backward]);
    builder->stage->passes++;
    return true;
}

static void add_passes(nv_step_builder *builder)
{
    nv_layout layout = builder->layout;
    uint32_t *sends = NV_NEW(uint32_t, 2 * (size_t)nv_layout_chunks(layout) *
                                           nv_layout_micro_batches(layout, builder->model));
    for (bool moved = true; moved;) {
        moved = false;
        for (uint32_t stage = 0; stage < layout.pipeline; stage++)
            moved |= advance_stage(builder, stage, sends);
    }
    free(sends);
    assert(builder->stages[0].passes == nv_schedule_length(layout, builder->model));
}

/* The first and last stages each have a copy of a tied embedding, and sum its gradients. */
static void join_embeddings(nv_step_builder *builder)
{
    uint32_t last = builder->layout.pipeline - 1;
    turn_to(builder, 0, NV_NONE, true);
    double size_bytes = unit_parameters(builder, 0).common * nv_dtype_bytes(builder->model->gradient_dtype);
    if (builder->job->sharding != NV_SHARD_NONE)
        size_bytes /= nv_layout_copies(builder->layout);
    for (uint32_t i = 0; i < builder->stages[last].frontier.count; i++)
        nv_build_wait(builder, builder->stages[last].frontier.items[i]);
    nv_collective sum = {NV_ALL_REDUCE, .size_bytes = nv_whole_bytes(size_bytes),
                         .proto = builder->job->proto};
    nv_build_in_line(builder, NV_WORK_PIPELINE, nv_build_pair_wave(builder, last, sum));
    turn_to(builder, last, NV_NONE, true);
    nv_build_wait(builder, builder->graph->operations.count - 1);
}

static void finish_training(nv_step_builder *builder)
{
    for (uint32_t stage = 0; stage < builder->layout.pipeline; stage++) {
        turn_to(builder, stage, NV_NONE, true);
        nv_build_last_gradients(builder);
    }
    if (builder->model->tied_embeddings && builder->model->vocabulary > 0 && builder->layout.pipeline > 1)
        join_embeddings(builder);
    for (uint32_t stage = 0; stage < builder->layout.pipeline; stage++) {
        turn_to(builder, stage, NV_NONE, true);
        nv_build_update(builder);
    }
}

static bool add_checkpoint(nv_step_builder *builder, nv_error *error)
{
    const nv_job *job = builder->job;
    double total_bytes =
        job->checkpoint.size_bytes > 0
            ? (double)job->checkpoint.size_bytes
            : nv_model_parameter_count(&job->model) * (nv_dtype_bytes(job->model.dtype) + NV_OPTIMIZER_BYTES);
    double share_bytes = ceil(total_bytes / nv_layout_gpus(builder->layout));
    if (share_bytes > NV_MAX_MESSAGE_BYTES)
        return nv_fail(error, NV_BAD_INPUT,
                       "checkpoint: %.3g bytes / %u GPUs = %.3g bytes each, above the limit of 1 TiB",
                       total_bytes, nv_layout_gpus(builder->layout), share_bytes);

    nv_indices pairs = {0}, after = {0};
    if (!nv_place_checkpoint(job, builder->layout, builder->paths, &pairs, error)) {
        free(pairs.items);
        return false;
    }
    for (uint32_t stage = 0; !job->checkpoint.overlap && stage < builder->layout.pipeline; stage++)
        for (uint32_t i = 0; i < builder->stages[stage].frontier.count; i++)
            NV_PUSH(after, builder->stages[stage].frontier.items[i]);
    nv_operation operation = {.work = NV_WORK_CHECKPOINT,
                              .wave = nv_build_copy_wave(builder, &pairs, share_bytes),
                              .background = true};
    nv_job_graph_add_operation(builder->graph, operation, after.items, after.count);
    free(after.items);
    return true;
}

static bool check_sizes(const nv_job_graph *graph, nv_error *error)
{
    for (uint32_t wave = 0; wave < graph->waves.count; wave++) {
        uint64_t size_bytes = graph->waves.items[wave].collective.size_bytes;
        uint32_t operation = graph->first_uses.items[wave];
        if (operation != NV_NONE && size_bytes > NV_MAX_MESSAGE_BYTES)
            return nv_fail(
                error, NV_BAD_INPUT,
                "%s traffic has messages of %.3g bytes, above the limit of %d TiB; split the job further",
                nv_work_names[graph->operations.items[operation].work], (double)size_bytes,
                NV_MAX_MESSAGE_TIB);
    }
    return true;
}

bool nv_job_build_step(const nv_job *job, nv_layout layout, nv_paths *paths, nv_job_graph *graph,
                       double *cost_ps, nv_error *error)
{
    nv_step_builder builder = {.job = job,
                               .model = &job->model,
                               .layout = layout,
                               .paths = paths,
                               .graph = graph,
                               .pace = nv_job_pace(nv_paths_topology(paths), job),
                               .stages = NV_NEW(nv_stage, layout.pipeline)};
    bool ok = true;
    for (uint32_t stage = 0; ok && stage < layout.pipeline; stage++) {
        turn_to(&builder, stage, 0, false);
        memset(builder.stage->last, 0xff, sizeof builder.stage->last); /* NV_NONE */
        NV_PUSH(graph->stage_gpus, (nv_indices){0});
        nv_place_groups(job, layout, stage, 0, &graph->stage_gpus.items[stage]);
        ok = nv_build_stage_waves(&builder, error);
    }
    if (ok)
        add_passes(&builder);
    if (ok && job->model.phase == NV_PHASE_TRAINING)
        finish_training(&builder);
    ok = ok && (job->checkpoint.target == NV_CHECKPOINT_NONE || add_checkpoint(&builder, error)) &&
         check_sizes(graph, error);

    for (nv_cost cost = 0; cost_ps && cost < NV_COST_COUNT; cost++)
        cost_ps[cost] = builder.cost_ps[cost] / layout.pipeline;
    for (uint32_t stage = 0; stage < layout.pipeline; stage++)
        free(builder.stages[stage].frontier.items);
    free(builder.stages);
    nv_interner_free(&builder.group_keys);
    free(builder.group_waves.items);
    return ok;
}
