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

/* Skips ahead if the pace is steady. A step counts its bytes from the start of its loop, so the checksums of
 * messages on their way stay right when loops are skipped. */
void nv_execution_end_window(nv_execution *execution, bool alone)
{
    const nv_plan *plan = execution->config.plan;
    uint64_t first = 0;
    uint64_t limit = (plan->shard_bytes - plan->ragged_bytes) / plan->loop_bytes;
    if (execution->skips_steps) {
        uint64_t step_count = execution->program.blocks.items[0].step_count;
        uint64_t loop_begin = execution->steady.goal / step_count * step_count;
        first = loop_begin + execution->program.step_period;
        limit = loop_begin + step_count - execution->program.step_period;
    }
    if (!alone)
        limit = 0;

    uint64_t window = execution->steady.window;
    uint64_t repeats =
        nv_steady_state_end_window(&execution->steady, execution->network, execution->now_ps, first, limit);
    for (uint32_t i = 0; i < execution->program.blocks.count && repeats > 0; i++) {
        if (execution->skips_steps)
            execution->blocks[i].index += (uint32_t)(repeats * window);
        else
            execution->blocks[i].loop += repeats * window;
    }
    execution->skipped += repeats * window;
    int64_t skipped_ps = repeats > 0 ? execution->steady.mark_ps - execution->now_ps : 0;
    execution->origin_ps += skipped_ps;
    nv_critical_path_repeat(&execution->skipped_path, &execution->marked_path, &execution->path, skipped_ps);
    execution->marked_path = execution->path;
    execution->skipped_work_ps += (int64_t)repeats * (execution->work_ps - execution->marked_work_ps);
    execution->marked_work_ps = execution->work_ps;
}
