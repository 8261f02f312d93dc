/* Hashes the steps of the first loop and the last. Those between are like the first, as skipping takes them
 * to be, unless the plan is ragged; then every loop is hashed. */
#include "collective/fold/probe.h"

#include "base/map.h"
#include "collective/fold/link_states.h"

enum {
    STEPS_PER_PART = 64 /* the most that are asked for, for each block and pipe on average */
};

static uint64_t block_colour(const nv_thread_block *block)
{
    uint64_t colour =
        nv_hash_more(block->step_count, (uint64_t)block->owned.count << 1 | (block->rank == NV_NONE));
    colour = nv_hash_more(colour, (uint64_t)block->fence_ps);
    /* Even shares differ in their last bits. */
    return nv_colour_with_number(colour, (double)(float)block->rate_gbs);
}

static uint64_t step_colour(const nv_step *step, uint64_t loop, uint32_t index)
{
    uint64_t colour = nv_hash_more(loop, (uint64_t)index << 32 | step->actions << 1 | step->posted);
    colour = nv_hash_more(colour + step->shards.count, step->end - step->begin);
    return nv_hash_more(nv_hash_more(colour, (uint64_t)step->busy_ps), (uint64_t)step->pause_ps);
}

/* Adds one loop of a block, which stands for `repeats` of them. */
static uint64_t probe_loop(const nv_program *program, const nv_thread_block *block, uint64_t loop,
                           float repeats, nv_pipe_use *pipes)
{
    const uint32_t *inputs = &program->ends[block->first_end], *outputs = inputs + block->input_count;
    uint64_t sum = 0;
    for (uint32_t index = 0; index < block->step_count; index++) {
        nv_step step = {0};
        if (!program->plan->kernel->step(program, block, loop, index, &step))
            continue;
        uint64_t colour = step_colour(&step, loop, index);
        sum += colour;
        for (uint32_t i = 0; i < step.input_count; i++)
            pipes[inputs[step.first_input + i]].colour += nv_hash(colour);
        for (uint32_t i = 0; i < step.output_count; i++) {
            uint32_t pipe = outputs[step.first_output + i];
            uint32_t shards = step.actions & NV_STEP_SPLIT
                                  ? program->blocks.items[program->pipes.items[pipe].to].owned.count
                                  : step.shards.count;
            pipes[pipe].colour += colour;
            pipes[pipe].bytes += repeats * (float)(shards * (step.end - step.begin));
        }
    }
    return sum;
}

static bool probe_each_block(const nv_program *program, uint64_t *block_colours, nv_pipe_use *pipes)
{
    const nv_plan *plan = program->plan;
    uint64_t loops = nv_plan_loops(plan);
    uint64_t stride = plan->ragged_bytes > 0 || loops < 2 ? 1 : loops - 1;
    double steps = 0;
    for (uint32_t i = 0; i < program->blocks.count; i++)
        steps += (double)program->blocks.items[i].step_count * (double)nv_divide_up(loops, stride);
    if (steps > (double)STEPS_PER_PART * (program->blocks.count + program->pipes.count))
        return false;
    for (uint32_t i = 0; i < program->blocks.count; i++) {
        const nv_thread_block *block = &program->blocks.items[i];
        block_colours[i] = block_colour(block);
        for (uint64_t loop = 0; loop < loops; loop += stride)
            block_colours[i] += probe_loop(program, block, loop, loop + 1 < loops ? (float)stride : 1, pipes);
    }
    return true;
}

/* Whether the block takes every step of the loop, or none. */
static bool is_even(const nv_program *program, const nv_thread_block *block, uint64_t loop)
{
    uint32_t taken = 0;
    for (uint32_t index = 0; index < block->step_count; index++)
        taken += program->plan->kernel->step(program, block, loop, index, &(nv_step){0});
    return taken == 0 || taken == block->step_count;
}

/* The blocks of a ring take the same steps, on chunks that differ by a few bytes, so one of each share of the
 * data is probed for all. That fails if some chunks are empty, since each block would pass over other steps.
 */
static bool probe_periodic(const nv_program *program, uint64_t *block_colours, nv_pipe_use *pipes)
{
    uint64_t last = nv_plan_loops(program->plan) - 1;
    nv_map probed = {0}; /* from a colour to the pipe of its first block */
    bool even = true;
    for (uint32_t i = 0; i < program->blocks.count && even; i++) {
        const nv_thread_block *block = &program->blocks.items[i];
        nv_step first_share = {0}, last_share = {0};
        nv_step_take_share(&first_share, program->plan, block, 0);
        nv_step_take_share(&last_share, program->plan, block, last);
        block_colours[i] =
            nv_hash_more(nv_hash_more(block_colour(block), first_share.end - first_share.begin),
                         last_share.end - last_share.begin);
        even = block->input_count == 1 && block->output_count == 1;
        if (!even)
            break;
        uint32_t output = program->ends[block->first_end + 1], like = nv_map_get(&probed, block_colours[i]);
        if (like == NV_NONE) {
            even = is_even(program, block, 0) && is_even(program, block, last);
            probe_loop(program, block, 0, (float)last, pipes);
            probe_loop(program, block, last, 1, pipes);
            nv_map_put(&probed, block_colours[i], like = output);
        }
        pipes[output] = pipes[like];
    }
    for (uint32_t i = 0; i < program->pipes.count; i++)
        pipes[i].colour = 0;
    nv_map_free(&probed);
    return even;
}

bool nv_probe_program(const nv_program *program, uint64_t *block_colours, nv_pipe_use *pipes)
{
    if (!(program->step_period ? probe_periodic : probe_each_block)(program, block_colours, pipes))
        return false;
    const double *speeds = program->connections->gpu_speeds;
    for (uint32_t i = 0; speeds && i < program->blocks.count; i++)
        if (program->blocks.items[i].rank != NV_NONE)
            block_colours[i] =
                nv_colour_with_number(block_colours[i], speeds[program->blocks.items[i].place]);
    for (uint32_t i = 0; i < program->pipes.count; i++) {
        const nv_pipe *pipe = &program->pipes.items[i];
        pipes[i].colour =
            nv_hash_more(nv_hash_more(pipes[i].colour, (uint64_t)pipe->step_ps),
                         (uint64_t)pipe->request_divisor << 2 | (uint64_t)pipe->proxied << 1 | pipe->staged);
        pipes[i].colour =
            nv_colour_with_number(nv_colour_with_number(pipes[i].colour, pipe->proxy_ps), pipe->proxy_gbs);
    }
    return true;
}
