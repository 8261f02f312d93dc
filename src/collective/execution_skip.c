/* Ties an execution to its steady state: how long a window is, where the pattern holds, and what a skip adds
 * to its thread blocks and its books. */
#include "collective/execution_state.h"
#include "collective/fold/folded_program.h"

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

/* The loops or steps in a period. */
static uint64_t period_length(const nv_execution *execution)
{
    return execution->skips_steps ? execution->program.step_period : 1;
}

/* A step counts its bytes from the start of its loop, so the checksums of messages on their way stay right
 * when loops are skipped. */
static void move_blocks(nv_execution *execution, uint64_t distance)
{
    for (uint32_t i = 0; i < execution->program.blocks.count && distance > 0; i++) {
        if (execution->skips_steps)
            execution->blocks[i].index += (uint32_t)distance;
        else
            execution->blocks[i].loop += distance;
    }
    execution->skipped += distance;
}

static nv_milestone take_milestone(const nv_execution *execution, int64_t at_ps)
{
    uint64_t slowest = UINT64_MAX;
    double sum = 0;
    for (uint32_t i = 0; i < execution->program.blocks.count; i++) {
        slowest = NV_MIN(slowest, execution->steady.positions[i]);
        sum += (double)execution->steady.positions[i];
        if (!execution->skips_steps && execution->blocks[i].index > 0)
            sum += (double)execution->blocks[i].index / execution->program.blocks.items[i].step_count;
    }
    double period = (double)period_length(execution);
    nv_milestone milestone = {.at_ps = at_ps,
                              .pattern = execution->pattern_end,
                              .position = (double)slowest / period,
                              .lead = (sum / execution->program.blocks.count - (double)slowest) / period,
                              .path = execution->path,
                              .work_ps = execution->work_ps + execution->skipped_work_ps};
    for (nv_wait wait = 0; wait < NV_WAIT_COUNT; wait++)
        milestone.path.waits_ps[wait] += execution->skipped_path.waits_ps[wait];
    return milestone;
}

nv_milestone nv_execution_end_window(nv_execution *execution, bool alone)
{
    const nv_plan *plan = execution->config.plan;
    uint64_t first = 0;
    execution->pattern_end = (plan->shard_bytes - plan->ragged_bytes) / plan->loop_bytes;
    if (execution->skips_steps) {
        uint64_t step_count = execution->program.blocks.items[0].step_count;
        uint64_t loop_begin = execution->steady.goal / step_count * step_count;
        first = loop_begin + execution->program.step_period;
        execution->pattern_end = loop_begin + step_count - execution->program.step_period;
    }

    uint64_t window = execution->steady.window;
    uint64_t repeats = nv_steady_state_end_window(&execution->steady, execution->network, execution->now_ps,
                                                  first, alone ? execution->pattern_end : 0);
    move_blocks(execution, repeats * window);
    int64_t skipped_ps = repeats > 0 ? execution->steady.mark_ps - execution->now_ps : 0;
    execution->origin_ps += skipped_ps;
    nv_critical_path_repeat(&execution->skipped_path, &execution->marked_path, &execution->path, skipped_ps);
    execution->marked_path = execution->path;
    execution->skipped_work_ps += (int64_t)repeats * (execution->work_ps - execution->marked_work_ps);
    execution->marked_work_ps = execution->work_ps;
    return take_milestone(execution, execution->now_ps + skipped_ps);
}

void nv_execution_note_change(nv_execution *execution)
{
    nv_steady_state_restart(&execution->steady);
}

double nv_execution_periods(const nv_execution *execution)
{
    double loop_length = execution->skips_steps ? execution->program.blocks.items[0].step_count : 1;
    return (double)execution->loop_count * loop_length / (double)period_length(execution);
}

uint64_t nv_execution_room(const nv_execution *execution)
{
    return nv_steady_state_room(&execution->steady, execution->pattern_end) / period_length(execution);
}

void nv_execution_skip(nv_execution *execution, uint64_t periods, int64_t length_ps,
                       const nv_pace_estimate *pace)
{
    nv_steady_state_move(&execution->steady, periods * period_length(execution));
    move_blocks(execution, periods * period_length(execution));
    execution->origin_ps += length_ps;
    nv_critical_path_repeat(&execution->skipped_path, &pace->from.path, &pace->to.path, length_ps);
    double times = (double)periods / (pace->to.position - pace->from.position);
    execution->skipped_work_ps += nv_round_ps(times * (double)(pace->to.work_ps - pace->from.work_ps));
}
