/* Says, of a collective that has stopped moving, which rank waits for which, and for what. */
#include "collective/execution_state.h"

#include <inttypes.h>

static void add_block_name(const nv_execution *execution, uint32_t id, nv_text *text)
{
    const nv_paths *paths = execution->config.connections->paths;
    const nv_thread_block *block = &execution->program.blocks.items[id];
    const nv_topology *topology = nv_paths_topology(paths);
    nv_name name = nv_device_name(topology, nv_place_first(topology, block->place));
    if (block->rank == NV_NONE)
        nv_text_add(text, "the switch group of %s", name.text);
    else
        nv_text_add(text, "rank %u (%s)", block->rank, name.text);
}

/* The thread block that this one waits for, or NV_NONE if it waits only for time to pass. */
static uint32_t find_wait(const nv_execution *execution, uint32_t id, const char **what)
{
    const nv_block_state *state = &execution->blocks[id];
    const nv_pipe *pipes = execution->program.pipes.items;
    if (state->awaited == NV_NONE) {
        *what = "its data to leave for";
        return state->flushing && state->step.output_count ? pipes[nv_step_outputs(execution, id)[0]].to
                                                           : NV_NONE;
    }
    if (pipes[state->awaited].from == id) {
        *what = "buffer space at";
        return pipes[state->awaited].to;
    }
    *what =
        execution->pipes[state->awaited].first == NV_NONE ? "data not yet sent by" : "data on its way from";
    return pipes[state->awaited].from;
}

uint32_t nv_execution_describe_stall(const nv_execution *execution, uint32_t line_limit, nv_text *text)
{
    const nv_collective *collective = &execution->config.plan->collective;
    const char *name = nv_collective_names[collective->kind];
    bool one_by_one = execution->ranks[collective->rank_count].joined;
    uint32_t lines = 0;
    for (uint32_t rank = 0; one_by_one && rank < collective->rank_count && lines < line_limit; rank++) {
        if (!execution->ranks[rank].joined) {
            nv_text_add(text, "%s: rank %u has not joined\n", name, rank);
            lines++;
        }
    }
    for (uint32_t id = 0; id < execution->program.blocks.count && lines < line_limit; id++) {
        const nv_block_state *state = &execution->blocks[id];
        const char *what = NULL;
        uint32_t other = find_wait(execution, id, &what);
        if (other == NV_NONE)
            continue;
        nv_text_add(text, "%s: ", name);
        add_block_name(execution, id, text);
        nv_text_add(text, " waits for %s ", what);
        add_block_name(execution, other, text);
        nv_text_add(text, ", at step %u of loop %" PRIu64 "\n", state->index, state->loop);
        lines++;
    }
    return lines;
}
