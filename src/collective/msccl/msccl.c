/* An algorithm's buffers and names, and the order in which its steps can run. */
#include "collective/msccl/msccl.h"

enum {
    WAITS_NAMED = 6
};

void nv_msccl_free(nv_msccl *algorithm)
{
    if (!algorithm)
        return;
    free(algorithm->path);
    free(algorithm->scratch_chunks);
    free(algorithm->blocks.items);
    free(algorithm->steps.items);
    free(algorithm);
}

uint32_t nv_msccl_buffer_chunks(const nv_msccl *algorithm, uint32_t rank, nv_msccl_buffer buffer)
{
    if (buffer == NV_MSCCL_SCRATCH)
        return algorithm->scratch_chunks[rank];
    bool one_shard = algorithm->kind == (buffer == NV_MSCCL_INPUT ? NV_ALL_GATHER : NV_REDUCE_SCATTER);
    return algorithm->chunk_count / (one_shard ? algorithm->rank_count : 1);
}

void nv_msccl_add_step_name(const nv_msccl *algorithm, uint32_t step, nv_text *text)
{
    const nv_msccl_block *block = &algorithm->blocks.items[algorithm->steps.items[step].block];
    nv_text_add(text, "gpu %u tb %u step %u (line %u)", block->rank, block->id, step - block->first_step,
                algorithm->steps.items[step].line);
}

typedef struct {
    uint32_t step;     /* the next to end */
    uint32_t messages; /* of that step, handled so far */
    uint32_t waiting;  /* messages that it has been sent and has not taken */
    bool visited;      /* by the search for a deadlock's cycle */
} progress;

typedef struct {
    const nv_msccl *algorithm;
    nv_msccl_buffering buffering;
    progress *blocks;
    nv_indices woken; /* thread blocks that may be able to go on */
} schedule;

static bool has_ended(const schedule *run, uint32_t id)
{
    const nv_msccl_block *block = &run->algorithm->blocks.items[id];
    return run->blocks[id].step == block->first_step + block->step_count;
}

/* The thread block that holds this one up, or NV_NONE. */
static uint32_t find_wait(const schedule *run, uint32_t id, const char **what)
{
    const nv_msccl_step *steps = run->algorithm->steps.items, *step = &steps[run->blocks[id].step];
    const nv_msccl_block *block = &run->algorithm->blocks.items[id];
    if (step->dependency != NV_NONE && run->blocks[steps[step->dependency].block].step <= step->dependency) {
        *what = run->blocks[steps[step->dependency].block].step == step->dependency ? "the end of"
                                                                                    : "a step that follows";
        return steps[step->dependency].block;
    }
    *what = "data from";
    if (step->actions & NV_MSCCL_RECEIVES && run->blocks[id].waiting == 0)
        return block->sender;
    *what = "buffer space at";
    if (step->actions & NV_MSCCL_SENDS && run->blocks[block->receiver].waiting == run->buffering.slots)
        return block->receiver;
    return NV_NONE;
}

/* Takes the thread block as far as it can go. */
static void advance(schedule *run, uint32_t id, nv_indices *order)
{
    const nv_msccl_step *steps = run->algorithm->steps.items;
    const nv_msccl_block *block = &run->algorithm->blocks.items[id];
    progress *state = &run->blocks[id];
    const char *what = NULL;
    while (!has_ended(run, id) && find_wait(run, id, &what) == NV_NONE) {
        const nv_msccl_step *step = &steps[state->step];
        if (step->actions & NV_MSCCL_RECEIVES && state->waiting-- == run->buffering.slots)
            NV_PUSH(run->woken, block->sender);
        if (step->actions & NV_MSCCL_SENDS && run->blocks[block->receiver].waiting++ == 0)
            NV_PUSH(run->woken, block->receiver);
        if (++state->messages < nv_msccl_messages(run->buffering, step->chunk_count))
            continue;
        for (uint32_t i = step->first_dependent; i != NV_NONE; i = steps[i].next_dependent)
            NV_PUSH(run->woken, steps[i].block);
        state->messages = 0;
        NV_PUSH(*order, state->step++);
    }
}

/* Every thread block that is left waits for another, so following the waits leads into a cycle. */
static bool fail_in_deadlock(schedule *run, nv_error *error)
{
    const char *what = NULL;
    uint32_t first = 0;
    while (has_ended(run, first))
        first++;
    for (; !run->blocks[first].visited; first = find_wait(run, first, &what))
        run->blocks[first].visited = true;

    nv_text text = {0};
    nv_msccl_add_step_name(run->algorithm, run->blocks[first].step, &text);
    uint32_t id = first, length = 0;
    do {
        id = find_wait(run, id, &what);
        if (length++ < WAITS_NAMED) {
            nv_text_add(&text, "%s waits for %s ", length > 1 ? ", which" : "", what);
            nv_msccl_add_step_name(run->algorithm, run->blocks[id].step, &text);
        }
    } while (id != first);
    if (length > WAITS_NAMED)
        nv_text_add(&text, ", and so on round a cycle of %u", length);
    nv_fail(error, NV_BAD_INPUT, "%s: deadlock: %s", run->algorithm->path, text.chars);
    nv_text_free(&text);
    return false;
}

bool nv_msccl_schedule(const nv_msccl *algorithm, nv_msccl_buffering buffering, nv_indices *order,
                       nv_error *error)
{
    schedule run = {algorithm, buffering, NV_NEW(progress, algorithm->blocks.count), {0}};
    for (uint32_t id = algorithm->blocks.count; id-- > 0;) {
        run.blocks[id].step = algorithm->blocks.items[id].first_step;
        NV_PUSH(run.woken, id);
    }
    while (run.woken.count > 0)
        advance(&run, run.woken.items[--run.woken.count], order);
    bool ok = order->count == algorithm->steps.count || fail_in_deadlock(&run, error);
    free(run.blocks);
    free(run.woken.items);
    return ok;
}
