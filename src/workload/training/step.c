/* Builds a step's graph, pass by pass in the order of the 1F1B schedule. */
#include "workload/training/step.h"

#include "workload/training/placement.h"

#include <math.h>

/* Weights that every data-parallel replica shares, and those of experts, which have fewer copies. */
enum {
    SHARED,
    EXPERTS,
    WEIGHT_KINDS
};

/* The waves around the attention or the feed-forward half of a layer; NV_NONE where there is none. */
typedef struct {
    uint32_t route;  /* expert All-to-All, both before and after */
    uint32_t gather; /* before, with sequence parallelism */
    uint32_t reduce; /* after */
} block_waves;

typedef struct {
    block_waves attention, ffn;
    uint32_t send[2];      /* waves, forward and backward */
    uint32_t last_send[2]; /* operations: each direction is a stream of its own */
    uint32_t last;         /* the operation that the next compute follows */
    uint32_t last_bucket;
    uint32_t passes[2];                 /* forward and backward ones built so far */
    nv_indices arrivals[2];             /* by micro-batch: the sends that bring this stage its input */
    double pending_bytes[WEIGHT_KINDS]; /* gradients that wait for a bucket to fill */
    double total_bytes[WEIGHT_KINDS];
} stage_state;

typedef struct {
    const nv_job *job;
    nv_layout layout;
    nv_job_graph *graph;
    uint32_t micro_batches;
    nv_model_parts flops, parameters;
    stage_state *stages;
    nv_operation label; /* the stage, micro-batch and direction being built */
    uint32_t input;     /* a send that the next operation must wait for */
} step_builder;

static uint32_t add_wave(step_builder *builder, nv_collective collective, nv_indices *devices)
{
    uint32_t index = NV_NONE;
    if (collective.rank_count > 1) {
        collective.devices = devices->items;
        nv_wave wave = {collective, devices->count / collective.rank_count};
        index = nv_job_graph_add_wave(builder->graph, &wave);
    }
    free(devices->items);
    return index;
}

/* NV_NONE if each group is a single GPU. */
static uint32_t group_wave(step_builder *builder, unsigned axes, nv_collective_kind kind, uint64_t size_bytes)
{
    const nv_job *job = builder->job;
    nv_indices devices = {0};
    nv_collective collective = {.kind = kind, .size_bytes = size_bytes};
    collective.rank_count = nv_place_groups(job, builder->layout, builder->label.stage, axes, &devices);
    if (kind == NV_ALLTOALL) {
        collective.skew = job->model.expert_skew;
    } else {
        collective.algo = kind == NV_ALL_REDUCE ? job->algo : NV_ALGO_AUTO;
        collective.proto = job->proto;
    }
    return add_wave(builder, collective, &devices);
}

static uint32_t send_wave(step_builder *builder, uint32_t to_stage, uint64_t size_bytes)
{
    nv_indices from = {0}, to = {0}, pairs = {0};
    nv_place_groups(builder->job, builder->layout, builder->label.stage, 0, &from);
    nv_place_groups(builder->job, builder->layout, to_stage, 0, &to);
    for (uint32_t i = 0; i < from.count; i++) {
        NV_PUSH(pairs, from.items[i]);
        NV_PUSH(pairs, to.items[i]);
    }
    free(from.items);
    free(to.items);
    return add_wave(builder, (nv_collective){.kind = NV_P2P, .rank_count = 2, .size_bytes = size_bytes},
                    &pairs);
}

static block_waves tensor_waves(step_builder *builder, uint64_t size_bytes)
{
    unsigned axes = NV_AXIS_BIT(NV_AXIS_TENSOR);
    if (!builder->job->sequence_parallel)
        return (block_waves){NV_NONE, NV_NONE, group_wave(builder, axes, NV_ALL_REDUCE, size_bytes)};
    uint32_t gather = group_wave(builder, axes, NV_ALL_GATHER, size_bytes);
    return (block_waves){NV_NONE, gather, group_wave(builder, axes, NV_REDUCE_SCATTER, size_bytes)};
}

static void prepare_stage(step_builder *builder, uint32_t index)
{
    const nv_job *job = builder->job;
    uint64_t whole_bytes = (uint64_t)nv_model_activation_bytes(&job->model);
    uint64_t own_bytes = job->sequence_parallel ? whole_bytes / builder->layout.tensor : whole_bytes;
    uint32_t copies = job->model.experts_per_token;

    builder->label.stage = index;
    stage_state *stage = &builder->stages[index];
    stage->attention = tensor_waves(builder, whole_bytes);
    stage->ffn = tensor_waves(builder, job->sequence_parallel ? whole_bytes * copies : whole_bytes);
    stage->ffn.route = group_wave(builder, NV_AXIS_BIT(NV_AXIS_EXPERT), NV_ALLTOALL, own_bytes * copies);
    stage->send[0] =
        index + 1 < builder->layout.pipeline ? send_wave(builder, index + 1, own_bytes) : NV_NONE;
    stage->send[1] = index > 0 ? send_wave(builder, index - 1, own_bytes) : NV_NONE;
    stage->last = stage->last_bucket = stage->last_send[0] = stage->last_send[1] = NV_NONE;
}

static stage_state *current_stage(const step_builder *builder)
{
    return &builder->stages[builder->label.stage];
}

/* An operation that follows the stage's last compute and `also`. */
static uint32_t add_operation(step_builder *builder, nv_work work, uint32_t wave, int64_t duration_ps,
                              uint32_t also)
{
    nv_operation operation = builder->label;
    operation.work = work;
    operation.wave = wave;
    operation.duration_ps = duration_ps;
    uint32_t after[] = {current_stage(builder)->last, also};
    return nv_job_graph_add_operation(builder->graph, operation, after, 2);
}

static void add_in_line(step_builder *builder, nv_work work, uint32_t wave, int64_t duration_ps)
{
    current_stage(builder)->last = add_operation(builder, work, wave, duration_ps, builder->input);
    builder->input = NV_NONE;
}

static void communicate(step_builder *builder, nv_work work, uint32_t wave)
{
    if (wave != NV_NONE)
        add_in_line(builder, work, wave, 0);
}

/* At 1 TFLOP/s an operation takes a picosecond. */
static void compute(step_builder *builder, double flops)
{
    if (flops > 0)
        add_in_line(builder, NV_WORK_COMPUTE, NV_NONE,
                    nv_round_ps(flops / builder->layout.tensor / builder->job->sustained_tflops));
}

static void add_block(step_builder *builder, block_waves waves, double flops)
{
    bool scattered = builder->job->sequence_parallel;
    communicate(builder, NV_WORK_EXPERT, waves.route);
    communicate(builder, NV_WORK_TENSOR, waves.gather);
    compute(builder, flops);
    if (scattered)
        communicate(builder, NV_WORK_TENSOR, waves.reduce);
    communicate(builder, NV_WORK_EXPERT, waves.route);
    if (!scattered)
        communicate(builder, NV_WORK_TENSOR, waves.reduce);
}

/* A collective among the copies of some weights, on the stage's gradient stream. */
static void add_bucket(step_builder *builder, int weights, nv_collective_kind kind, double size_bytes)
{
    unsigned axes = NV_AXIS_BIT(NV_AXIS_DATA) | (weights == SHARED ? NV_AXIS_BIT(NV_AXIS_EXPERT) : 0);
    uint32_t wave = group_wave(builder, axes, kind, (uint64_t)ceil(size_bytes));
    stage_state *stage = current_stage(builder);
    if (wave != NV_NONE)
        stage->last_bucket = add_operation(builder, NV_WORK_DATA, wave, 0, stage->last_bucket);
}

/* Sends the buckets that are full or, at the end, all that is left. */
static void send_buckets(step_builder *builder, nv_collective_kind kind, bool all)
{
    double bucket_bytes = (double)builder->job->bucket_bytes;
    for (int weights = 0; builder->layout.data > 1 && weights < WEIGHT_KINDS; weights++) {
        double *pending_bytes = &current_stage(builder)->pending_bytes[weights];
        while (*pending_bytes >= (all ? 1 : bucket_bytes)) {
            double size_bytes = fmin(*pending_bytes, bucket_bytes);
            add_bucket(builder, weights, kind, size_bytes);
            *pending_bytes -= size_bytes;
        }
    }
}

static nv_collective_kind gradient_collective(const nv_job *job)
{
    return job->shard_optimizer ? NV_REDUCE_SCATTER : NV_ALL_REDUCE;
}

/* Gradients accumulate over the micro-batches, so they are final only in the last backward pass. */
static void finish_gradients(step_builder *builder, int weights, double parameters)
{
    const nv_job *job = builder->job;
    if (builder->label.micro_batch + 1 < builder->micro_batches)
        return;
    double size_bytes = parameters / builder->layout.tensor * nv_dtype_bytes(job->model.gradient_dtype);
    current_stage(builder)->pending_bytes[weights] += size_bytes;
    current_stage(builder)->total_bytes[weights] += size_bytes;
    if (job->overlap_gradients)
        send_buckets(builder, gradient_collective(job), false);
}

static void finish_stage(step_builder *builder)
{
    const nv_job *job = builder->job;
    stage_state *stage = current_stage(builder);
    send_buckets(builder, gradient_collective(job), true);
    if (!job->shard_optimizer)
        return;
    double weight_share =
        (double)nv_dtype_bytes(job->model.dtype) / nv_dtype_bytes(job->model.gradient_dtype);
    for (int weights = 0; weights < WEIGHT_KINDS; weights++)
        stage->pending_bytes[weights] = stage->total_bytes[weights] * weight_share;
    send_buckets(builder, NV_ALL_GATHER, true);
}

static void add_forward_layer(step_builder *builder)
{
    add_block(builder, current_stage(builder)->attention, builder->flops.attention);
    add_block(builder, current_stage(builder)->ffn, builder->flops.ffn);
}

static void add_backward_layer(step_builder *builder)
{
    uint32_t expert = builder->layout.expert;
    if (builder->job->recompute)
        add_forward_layer(builder);
    add_block(builder, current_stage(builder)->ffn, 2 * builder->flops.ffn);
    finish_gradients(builder, expert > 1 ? EXPERTS : SHARED, builder->parameters.ffn / expert);
    add_block(builder, current_stage(builder)->attention, 2 * builder->flops.attention);
    finish_gradients(builder, SHARED, builder->parameters.attention);
}

static void add_pass(step_builder *builder)
{
    uint32_t index = builder->label.stage;
    bool backward = builder->label.backward, last_stage = index + 1 == builder->layout.pipeline;
    if (backward && last_stage) {
        compute(builder, 2 * builder->flops.vocabulary);
        finish_gradients(builder, SHARED, builder->parameters.vocabulary);
    }
    for (uint32_t layer = 0; layer < builder->job->model.layers / builder->layout.pipeline; layer++)
        (backward ? add_backward_layer : add_forward_layer)(builder);
    if (!backward && last_stage)
        compute(builder, builder->flops.vocabulary);
    if (backward && index == 0)
        finish_gradients(builder, SHARED, builder->parameters.vocabulary);

    stage_state *stage = current_stage(builder);
    if (stage->send[backward] != NV_NONE) {
        uint32_t send =
            add_operation(builder, NV_WORK_PIPELINE, stage->send[backward], 0, stage->last_send[backward]);
        stage->last_send[backward] = send;
        NV_PUSH(builder->stages[backward ? index - 1 : index + 1].arrivals[backward], send);
    }
}

/* Builds a stage's next pass, unless the stage is done or the pass's input is not built yet. Under 1F1B a
 * stage runs ahead by as many forward passes as there are stages from it to the end. */
static bool advance_stage(step_builder *builder, uint32_t index)
{
    stage_state *stage = &builder->stages[index];
    uint32_t ahead = builder->layout.pipeline - index;
    if (stage->passes[1] == builder->micro_batches)
        return false;
    bool backward =
        stage->passes[0] == builder->micro_batches || stage->passes[0] - stage->passes[1] == ahead;
    uint32_t micro_batch = stage->passes[backward];
    bool receives = backward ? ahead > 1 : index > 0;
    if (receives && stage->arrivals[backward].count <= micro_batch)
        return false;

    builder->label = (nv_operation){.stage = index, .micro_batch = micro_batch, .backward = backward};
    builder->input = receives ? stage->arrivals[backward].items[micro_batch] : NV_NONE;
    add_pass(builder);
    stage->passes[backward]++;
    if (stage->passes[1] == builder->micro_batches)
        finish_stage(builder);
    return true;
}

static bool add_checkpoint(step_builder *builder, nv_paths *paths, nv_error *error)
{
    const nv_job *job = builder->job;
    double total_bytes = job->checkpoint.size_bytes > 0 ? (double)job->checkpoint.size_bytes
                                                        : nv_model_checkpoint_bytes(&job->model);
    double share_bytes = ceil(total_bytes / nv_layout_gpus(builder->layout));
    if (share_bytes > 0x1p40)
        return nv_fail(error, NV_BAD_INPUT,
                       "checkpoint: %.3g bytes / %u GPUs = %.3g bytes each, above the limit of 1 TiB",
                       total_bytes, nv_layout_gpus(builder->layout), share_bytes);

    nv_indices pairs = {0}, after = {0};
    if (!nv_place_checkpoint(job, builder->layout, paths, &pairs, error)) {
        free(pairs.items);
        return false;
    }
    for (uint32_t i = 0; !job->checkpoint.overlap && i < builder->layout.pipeline; i++) {
        NV_PUSH(after, builder->stages[i].last);
        NV_PUSH(after, builder->stages[i].last_bucket);
    }
    nv_collective copy = {.kind = NV_P2P, .rank_count = 2, .size_bytes = (uint64_t)share_bytes};
    nv_operation operation = {
        .work = NV_WORK_CHECKPOINT, .wave = add_wave(builder, copy, &pairs), .background = true};
    nv_job_graph_add_operation(builder->graph, operation, after.items, after.count);
    free(after.items);
    return true;
}

bool nv_job_build_step(const nv_job *job, nv_layout layout, nv_paths *paths, nv_job_graph *graph,
                       nv_error *error)
{
    step_builder builder = {.job = job,
                            .layout = layout,
                            .graph = graph,
                            .micro_batches = nv_layout_micro_batches(layout, &job->model),
                            .flops = nv_model_flops(&job->model),
                            .parameters = nv_model_parameters(&job->model),
                            .stages = NV_NEW(stage_state, layout.pipeline)};
    for (uint32_t i = 0; i < layout.pipeline; i++)
        prepare_stage(&builder, i);
    for (bool moved = true; moved;) {
        moved = false;
        for (uint32_t i = 0; i < layout.pipeline; i++)
            moved |= advance_stage(&builder, i);
    }
    bool ok = job->checkpoint.target == NV_CHECKPOINT_NONE || add_checkpoint(&builder, paths, error);

    for (uint32_t i = 0; i < layout.pipeline; i++) {
        free(builder.stages[i].arrivals[0].items);
        free(builder.stages[i].arrivals[1].items);
    }
    free(builder.stages);
    return ok;
}
