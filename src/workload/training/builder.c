/* Adds operations to a stage's streams. Compute that nothing interrupts becomes one operation. */
#include "workload/training/builder.h"

static uint32_t add_operation(nv_step_builder *builder, nv_work work, uint32_t wave, int64_t duration_ps)
{
    nv_operation operation = builder->label;
    operation.work = work;
    operation.wave = wave;
    operation.duration_ps = duration_ps;
    const nv_indices *frontier = &builder->stage->frontier;
    return nv_job_graph_add_operation(builder->graph, operation, frontier->items, frontier->count);
}

static void add_to_main_stream(nv_step_builder *builder, nv_work work, uint32_t wave, int64_t duration_ps)
{
    uint32_t operation = add_operation(builder, work, wave, duration_ps);
    builder->stage->frontier.count = 0;
    NV_PUSH(builder->stage->frontier, operation);
}

void nv_build_compute(nv_step_builder *builder, nv_cost cost, double amount)
{
    builder->stage->pending_ps += amount * builder->pace.unit_ps[cost];
    builder->cost_ps[cost] += amount * builder->pace.unit_ps[cost];
}

void nv_build_flush(nv_step_builder *builder)
{
    if (builder->stage->pending_ps > 0)
        add_to_main_stream(builder, NV_WORK_COMPUTE, NV_NONE, nv_round_ps(builder->stage->pending_ps));
    builder->stage->pending_ps = 0;
}

void nv_build_in_line(nv_step_builder *builder, nv_work work, uint32_t wave)
{
    if (wave == NV_NONE)
        return;
    nv_build_flush(builder);
    add_to_main_stream(builder, work, wave, 0);
}

uint32_t nv_build_beside(nv_step_builder *builder, nv_side_stream stream, nv_work work, uint32_t wave)
{
    if (wave == NV_NONE)
        return NV_NONE;
    nv_stage *stage = builder->stage;
    nv_build_flush(builder);
    NV_PUSH(stage->frontier, stage->last[stream]);
    stage->last[stream] = add_operation(builder, work, wave, 0);
    stage->frontier.count--;
    return stage->last[stream];
}

void nv_build_wait(nv_step_builder *builder, uint32_t operation)
{
    if (operation == NV_NONE)
        return;
    nv_build_flush(builder);
    NV_PUSH(builder->stage->frontier, operation);
}
