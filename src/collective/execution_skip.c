/* Ties an execution to its steady state: how long a window is, where the pattern holds, and what a skip adds
 * to its thread blocks and its books. */
#include "collective/execution_skip.h"

#include "base/union_find.h"
#include "collective/execution_state.h"
#include "collective/fold/folded_program.h"

#include <math.h>

/* Pipelines whose speeds differ by less are taken to be alike, and the difference to be noise. */
static const double ALIKE_SHARE = 0.005;

enum {
    /* A ring with more steps than this in a loop skips steps, not loops, and so goes unchecked. */
    LONG_LOOP_STEPS = 1 << 20,
    STEP_WINDOW_PERIODS = 16,
};

/* A window is at least as long as a buffer, since a full buffer can set a period of its own length. */
void nv_execution_open_windows(nv_execution *execution)
{
    const nv_program *program = &execution->program;
    const nv_plan *plan = program->plan;
    uint64_t loop_steps = program->step_period ? program->blocks.items[0].step_count : plan->slices;
    execution->skips_steps =
        program->step_period && execution->config.check != NV_CHECK_ON &&
        loop_steps * (plan->folded ? &plan->folded->whole : program)->blocks.count > LONG_LOOP_STEPS;
    nv_steady_state_init(&execution->steady, program->blocks.count,
                         execution->skips_steps ? (uint64_t)STEP_WINDOW_PERIODS * program->step_period
                                                : nv_divide_up(plan->slots, loop_steps));
}

nv_execution_phase nv_execution_phase_of(const nv_execution *execution)
{
    if (execution->notices_due == 0)
        return NV_EXECUTION_AWAITS_RANKS;
    return execution->steady.behind == 0 ? NV_EXECUTION_ENDS_WINDOW : NV_EXECUTION_RUNS;
}

/* The positions between which the steps repeat. */
typedef struct {
    uint64_t first, end;
} pattern;

static pattern pattern_at(const nv_execution *execution, uint64_t position)
{
    const nv_plan *plan = execution->config.plan;
    if (!execution->skips_steps)
        return (pattern){0, (plan->shard_bytes - plan->ragged_bytes) / plan->loop_bytes};
    uint64_t step_count = execution->program.blocks.items[0].step_count;
    uint64_t loop_begin = position / step_count * step_count;
    return (pattern){loop_begin + execution->program.step_period,
                     loop_begin + step_count - execution->program.step_period};
}

/* A step counts its bytes from the start of its loop, so the checksums of messages on their way stay right
 * when loops are skipped. */
static void move_block(nv_execution *execution, uint32_t id, uint64_t distance, int64_t length_ps)
{
    nv_block_state *state = &execution->blocks[id];
    if (execution->skips_steps)
        state->index += (uint32_t)distance;
    else
        state->loop += distance;
    state->advanced_ps += length_ps;
}

void nv_execution_end_window(nv_execution *execution, bool alone)
{
    pattern repeating = pattern_at(execution, execution->steady.goal);
    uint64_t window = execution->steady.window;
    uint64_t repeats = nv_steady_state_end_window(&execution->steady, execution->network, execution->now_ps,
                                                  repeating.first, alone ? repeating.end : 0);
    int64_t skipped_ps = repeats > 0 ? execution->steady.mark_ps - execution->now_ps : 0;
    for (uint32_t i = 0; i < execution->program.blocks.count && repeats > 0; i++)
        move_block(execution, i, repeats * window, skipped_ps);
    execution->skipped += repeats * window;
    execution->now_ps += skipped_ps;
    execution->origin_ps += skipped_ps;
    nv_critical_path_repeat(&execution->skipped_path, &execution->marked_path, &execution->path, skipped_ps);
    execution->marked_path = execution->path;
    execution->skipped_work_ps += (int64_t)repeats * (execution->work_ps - execution->marked_work_ps);
    execution->marked_work_ps = execution->work_ps;
}

/* ---- Milestones ---- */

/* The loops or steps in a period. */
static uint64_t period_length(const nv_execution *execution)
{
    return execution->skips_steps ? execution->program.step_period : 1;
}

double nv_execution_periods(const nv_execution *execution)
{
    double loop_length = execution->skips_steps ? execution->program.blocks.items[0].step_count : 1;
    return (double)execution->loop_count * loop_length / (double)period_length(execution);
}

static void find_pipelines(nv_execution *execution)
{
    const nv_program *program = &execution->program;
    uint32_t *parents = nv_sets_create(program->blocks.count);
    for (uint32_t i = 0; i < program->pipes.count; i++)
        nv_sets_unite(parents, program->pipes.items[i].from, program->pipes.items[i].to);
    for (uint32_t id = 0; id < program->blocks.count; id++) {
        uint32_t root = nv_sets_root(parents, id);
        execution->blocks[id].pipeline =
            root == id ? execution->pipelines.count : execution->blocks[root].pipeline;
        if (root == id)
            NV_PUSH(execution->pipelines, (nv_pipeline){.speed = 1});
    }
    free(parents);
}

static nv_pipeline *pipeline_of(const nv_execution *execution, uint32_t id)
{
    return &execution->pipelines.items[execution->blocks[id].pipeline];
}

/* Returns whether any has ended since the last time. */
static bool locate_pipelines(nv_execution *execution)
{
    if (execution->pipelines.count == 0)
        find_pipelines(execution);
    for (uint32_t i = 0; i < execution->pipelines.count; i++)
        execution->pipelines.items[i].slowest = UINT64_MAX;
    for (uint32_t id = 0; id < execution->program.blocks.count; id++) {
        nv_pipeline *pipeline = pipeline_of(execution, id);
        if (execution->blocks[id].loop < execution->loop_count)
            pipeline->slowest = NV_MIN(pipeline->slowest, execution->steady.positions[id]);
    }
    bool any_ended = false;
    for (uint32_t i = 0; i < execution->pipelines.count; i++) {
        nv_pipeline *pipeline = &execution->pipelines.items[i];
        any_ended |= !pipeline->ended && pipeline->slowest == UINT64_MAX;
        pipeline->ended = pipeline->slowest == UINT64_MAX;
    }
    return any_ended;
}

bool nv_execution_take_milestone(nv_execution *execution, nv_milestone *milestone)
{
    bool any_ended = locate_pipelines(execution);
    double period = (double)period_length(execution);
    uint64_t slowest = UINT64_MAX;
    double blocks = 0, positions = 0, leads = 0;
    for (uint32_t id = 0; id < execution->program.blocks.count; id++) {
        const nv_pipeline *pipeline = pipeline_of(execution, id);
        if (pipeline->ended)
            continue;
        double position = (double)execution->steady.positions[id];
        if (!execution->skips_steps && execution->blocks[id].index > 0)
            position += (double)execution->blocks[id].index / execution->program.blocks.items[id].step_count;
        slowest = NV_MIN(slowest, pipeline->slowest);
        blocks++;
        positions += position / period + pipeline->owed;
        leads += (position - (double)pipeline->slowest) / period;
    }
    *milestone = (nv_milestone){.at_ps = execution->now_ps,
                                .position = (double)slowest / period,
                                .mean = positions / fmax(blocks, 1),
                                .lead = leads / fmax(blocks, 1),
                                .path = execution->path,
                                .work_ps = execution->work_ps + execution->skipped_work_ps};
    for (nv_wait wait = 0; wait < NV_WAIT_COUNT; wait++)
        milestone->path.waits_ps[wait] += execution->skipped_path.waits_ps[wait];
    uint64_t last_end = execution->pattern_end;
    execution->pattern_end = blocks > 0 ? pattern_at(execution, slowest).end : 0;
    return !any_ended && (last_end == 0 || last_end == execution->pattern_end);
}

/* ---- Skipping at a measured pace ---- */

struct nv_block_mark {
    double periods;
    int64_t at_ps;
};

static nv_block_mark mark_block(const nv_execution *execution, uint32_t id)
{
    double periods = (double)execution->steady.positions[id] / (double)period_length(execution);
    return (nv_block_mark){periods + pipeline_of(execution, id)->owed, execution->blocks[id].advanced_ps};
}

nv_block_mark *nv_execution_mark_blocks(const nv_execution *execution)
{
    nv_block_mark *marks = NV_NEW(nv_block_mark, execution->program.blocks.count);
    for (uint32_t id = 0; id < execution->program.blocks.count; id++)
        marks[id] = mark_block(execution, id);
    return marks;
}

static bool measure_speeds(nv_execution *execution, const nv_block_mark *marks)
{
    nv_block_mark *sums = NV_NEW(nv_block_mark, execution->pipelines.count);
    for (uint32_t id = 0; id < execution->program.blocks.count; id++) {
        nv_block_mark now = mark_block(execution, id), *sum = &sums[execution->blocks[id].pipeline];
        sum->periods += now.periods - marks[id].periods;
        sum->at_ps += now.at_ps - marks[id].at_ps;
    }
    nv_pipeline *pipelines = execution->pipelines.items;
    uint32_t slowest = 0;
    bool known = true;
    for (uint32_t i = 0; i < execution->pipelines.count; i++) {
        known &= pipelines[i].ended || (sums[i].periods > 0 && sums[i].at_ps > 0);
        slowest = pipelines[i].slowest < pipelines[slowest].slowest ? i : slowest;
    }
    for (uint32_t i = 0; i < execution->pipelines.count && known; i++) {
        if (pipelines[i].ended)
            continue;
        double speed =
            sums[i].periods / (double)sums[i].at_ps * (double)sums[slowest].at_ps / sums[slowest].periods;
        pipelines[i].speed = fabs(speed - 1) < ALIKE_SHARE ? 1 : speed;
    }
    free(sums);
    return known;
}

bool nv_execution_set_speeds(nv_execution *execution, const nv_block_mark *marks)
{
    for (uint32_t i = 0; i < execution->pipelines.count; i++)
        execution->pipelines.items[i].speed = 1;
    return !marks || (execution->config.check != NV_CHECK_ON && measure_speeds(execution, marks));
}

uint64_t nv_execution_room(const nv_execution *execution)
{
    /* The check cannot count data that was skipped by some pipelines and not by others. */
    bool must_be_even = execution->config.check == NV_CHECK_ON;
    double room = (double)execution->pattern_end;
    for (uint32_t id = 0; id < execution->program.blocks.count; id++) {
        const nv_pipeline *pipeline = pipeline_of(execution, id);
        double distance = (double)execution->pattern_end - 1 - (double)execution->steady.positions[id];
        double periods = floor(distance / (double)period_length(execution));
        if (!pipeline->ended || must_be_even)
            room = fmin(room, (periods - fmax(0, pipeline->owed)) / pipeline->speed);
    }
    return (uint64_t)fmax(0, room);
}

/* The whole periods that a pipeline skips while the slowest skips `periods`. */
static uint64_t periods_of(const nv_pipeline *pipeline, uint64_t periods)
{
    return pipeline->ended ? 0 : (uint64_t)floor(pipeline->owed + pipeline->speed * (double)periods + 0.5);
}

void nv_execution_skip(nv_execution *execution, uint64_t periods, int64_t length_ps,
                       const nv_pace_estimate *pace)
{
    for (uint32_t id = 0; id < execution->program.blocks.count; id++) {
        uint64_t distance = periods_of(pipeline_of(execution, id), periods) * period_length(execution);
        execution->skipped_unevenly |= distance != periods * period_length(execution);
        execution->steady.positions[id] += distance;
        move_block(execution, id, distance, length_ps);
    }
    for (uint32_t i = 0; i < execution->pipelines.count; i++) {
        nv_pipeline *pipeline = &execution->pipelines.items[i];
        pipeline->owed += pipeline->speed * (double)periods - (double)periods_of(pipeline, periods);
    }
    nv_steady_state_resume(&execution->steady);
    execution->skipped += periods * period_length(execution);
    execution->origin_ps += length_ps;
    nv_critical_path_repeat(&execution->skipped_path, &pace->from.path, &pace->to.path, length_ps);
    double times = (double)periods / (pace->to.position - pace->from.position);
    execution->skipped_work_ps += nv_round_ps(times * (double)(pace->to.work_ps - pace->from.work_ps));
}
