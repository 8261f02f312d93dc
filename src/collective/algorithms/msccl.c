/* Runs the user's own algorithm (msccl/msccl.h). Each of its thread blocks is one of NCCL's channels, with
 * the protocol's rate, delays and buffers. A loop takes the next part of every chunk through all the steps.
 */
#include "collective/msccl/msccl.h"

#include "base/units.h"
#include "collective/algorithms/algorithm.h"

enum {
    /* As in a ring, Simple handles four steps of a buffer at a time, and sends them as two slices. */
    SIMPLE_CHUNK_STEPS = 4,
    SIMPLE_SLICE_STEPS = 2,
    /* A step of the file becomes a wait for its dependency, its messages, and a signal to its dependents. */
    SYNCHRONISATIONS = 2,
};

static nv_msccl_buffering buffering_of(const nv_plan *plan)
{
    uint32_t divisor =
        plan->collective.proto == NV_PROTO_SIMPLE ? SIMPLE_CHUNK_STEPS / SIMPLE_SLICE_STEPS : 1;
    return (nv_msccl_buffering){NV_MAX(1, NV_MIN(plan->loop_bytes, plan->shard_bytes)),
                                NV_MAX(1, plan->loop_bytes / divisor), plan->slots};
}

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    const nv_msccl *algorithm = plan->collective.msccl;
    plan->loop_bytes /= plan->channels;
    if (plan->collective.proto == NV_PROTO_SIMPLE) {
        plan->loop_bytes *= SIMPLE_CHUNK_STEPS;
        plan->slots /= SIMPLE_SLICE_STEPS;
    }
    plan->shard_count = 1;
    plan->shard_bytes = nv_divide_up(plan->collective.size_bytes, algorithm->chunk_count);

    uint32_t senders = 0;
    for (uint32_t id = 0; id < algorithm->blocks.count; id++)
        senders += algorithm->blocks.items[id].receiver != NV_NONE;
    plan->channels = (uint32_t)NV_MAX(1, nv_divide_up(senders, algorithm->rank_count));
    plan->sending_gbs = plan->channels * plan->channel_gbs;

    double hops = 0;
    if (!nv_plan_pair_hops(plan, paths, &hops, error))
        return false;
    for (uint32_t id = 0; id < algorithm->steps.count; id++) {
        const nv_msccl_step *step = &algorithm->steps.items[id];
        uint32_t chunks = step->actions & NV_MSCCL_SENDS ? step->chunk_count : 0;
        plan->load.message_hops +=
            (double)nv_plan_loops(plan) * nv_msccl_messages(buffering_of(plan), chunks) * hops;
        plan->load.byte_hops += (double)plan->shard_bytes * chunks * hops;
    }
    /* Larger chunks take more of a buffer, so a deadlock can depend on the size. */
    nv_indices order = {0};
    bool ok = nv_msccl_schedule(algorithm, buffering_of(plan), &order, error) ||
              nv_fail_in(error, "at %s", nv_show_size(plan->collective.size_bytes).text);
    free(order.items);
    return ok;
}

/* A thread block's role is its number in the file. Its pipes to and from peers come before its local ones. */
static void wire(nv_program *program)
{
    const nv_plan *plan = program->plan;
    const nv_msccl *algorithm = plan->collective.msccl;
    const nv_msccl_step *steps = algorithm->steps.items;
    for (uint32_t id = 0; id < algorithm->blocks.count; id++) {
        const nv_msccl_block *given = &algorithm->blocks.items[id];
        nv_thread_block block = nv_program_gpu_block(program, given->rank, 0, 1);
        block.role = id;
        block.rate_gbs = plan->channel_gbs;
        block.step_count =
            NV_MAX(1, given->step_count *
                          (nv_msccl_messages(buffering_of(plan), given->most_chunks) + SYNCHRONISATIONS));
        nv_program_add_block(program, &block);
    }
    for (uint32_t id = 0; id < algorithm->blocks.count; id++)
        if (algorithm->blocks.items[id].receiver != NV_NONE)
            nv_program_join(program, id, algorithm->blocks.items[id].receiver, nv_path_between(0, 0));
    for (uint32_t id = 0; id < algorithm->steps.count; id++)
        for (uint32_t i = steps[id].first_dependent; i != NV_NONE; i = steps[i].next_dependent)
            nv_program_add_local_pipe(program, steps[id].block, steps[i].block, 0);
}

static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    const nv_plan *plan = program->plan;
    const nv_msccl *algorithm = plan->collective.msccl;
    const nv_msccl_block *given = &algorithm->blocks.items[block->role];
    if (given->step_count == 0)
        return false;
    uint32_t parts = block->step_count / given->step_count, part = index % parts;
    const nv_msccl_step *wanted = &algorithm->steps.items[given->first_step + index / parts];
    if (part == 0) {
        *step = (nv_step){.first_input = (given->sender != NV_NONE) + wanted->wait, .input_count = 1};
        return wanted->dependency != NV_NONE;
    }
    if (part == parts - 1) {
        *step = (nv_step){.first_output = (given->receiver != NV_NONE) + wanted->first_signal,
                          .output_count = wanted->signal_count};
        return wanted->signal_count > 0;
    }
    uint64_t message_bytes = buffering_of(plan).message_bytes;
    nv_step_take_share(step, plan, block, loop);
    step->begin = (part - 1) * message_bytes;
    step->end = NV_MIN(step->end * wanted->chunk_count, step->begin + message_bytes);
    if (step->begin >= step->end)
        return false;
    step->shards = block->shards;
    step->input_count = (wanted->actions & NV_MSCCL_RECEIVES) != 0;
    step->output_count = (wanted->actions & NV_MSCCL_SENDS) != 0;
    /* Within the GPU there are no flags, whatever the protocol. */
    bool local = step->input_count + step->output_count == 0;
    step->busy_ps =
        nv_transfer_ps((double)nv_step_bytes(step), local ? plan->nccl->simple.channel_gbs : block->rate_gbs);
    return true;
}

static const char *refuse(const nv_plan *plan)
{
    const nv_msccl *algorithm = plan->collective.msccl;
    if (!algorithm)
        return "it runs the file that --algo-file names";
    return algorithm->kind == plan->collective.kind && algorithm->rank_count == plan->collective.rank_count
               ? NULL
               : "its file is for another collective or number of GPUs";
}

static const nv_kernel kernel = {shape, wire, step_at};
const nv_algorithm nv_msccl_algorithm = {refuse, .kernel = &kernel, .on_request = true, .all_pairs = true,
                                         .exchanges = true};
