/* nccl-tests' hypercube: an all_gather made of one sendrecv for each bit of the rank. In phase k a rank swaps
 * all that it holds with the rank that differs in bit k. Each phase is a kernel of its own, launched once the
 * last has ended, and all use the protocol and channels of the largest. */
#include "collective/algorithms/algorithm.h"

enum {
    MAX_PIECES = 64 /* of a phase: enough for its sending and its receiving to overlap */
};

/* A rank has two thread blocks in each phase. Their pipes, in order:
 *
 *     sender:   from the last receiver, its data and its end;  to the next receiver here, and to the peer's
 *     receiver: from the sender here, and from the peer's;     to the next sender, its data and its end */
enum {
    ROLE_SEND,
    ROLE_RECEIVE,
};

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    const nv_collective wanted = plan->collective;
    uint32_t rank_count = wanted.rank_count;
    if (rank_count & (rank_count - 1))
        return nv_fail(error, NV_BAD_INPUT, "hypercube takes a power of two of GPUs, not %u; choose with -g",
                       rank_count);
    plan->collective.kind = NV_SENDRECV;
    plan->collective.size_bytes = plan->shard_bytes = wanted.size_bytes / NV_MIN(rank_count, 2);
    if (!nv_exchange_kernel.shape(plan, paths, error))
        return false;
    plan->collective.kind = wanted.kind;
    plan->collective.size_bytes = wanted.size_bytes;
    plan->slices = plan->slots = (uint32_t)NV_MAX(1, NV_MIN(nv_plan_loops(plan), MAX_PIECES));
    plan->shard_count = rank_count;
    plan->shard_bytes = wanted.size_bytes / rank_count;
    plan->loop_bytes = NV_MAX(plan->shard_bytes, 1);
    double hops = rank_count * plan->communicator->ring_hops;
    plan->load = (nv_load){hops * plan->slices * __builtin_ctz(rank_count), hops * (double)wanted.size_bytes};
    return true;
}

static void wire(nv_program *program)
{
    const nv_plan *plan = program->plan;
    uint32_t rank_count = plan->collective.rank_count;
    nv_path_request path = nv_path_between(0, 0);
    path.pxn = plan->nccl->use_pxn;
    for (uint32_t bit = 1; bit < NV_MAX(rank_count, 2); bit *= 2) {
        uint32_t senders = program->blocks.count, receivers = senders + rank_count;
        uint32_t earlier = senders - rank_count;
        for (uint32_t rank = 0; rank < rank_count; rank++) {
            nv_thread_block block = nv_program_gpu_block(program, rank, 0, 1);
            block.step_count++;
            block.shards = bit == 1 ? nv_shard(rank) : program->blocks.items[earlier + rank].shards;
            block.actions = bit == 1 ? NV_STEP_OWN : 0;
            nv_program_add_block(program, &block);
            if (bit > 1) {
                nv_program_add_local_pipe(program, earlier + rank, senders + rank, 0);
                nv_program_add_local_pipe(program, earlier + rank, senders + rank, plan->setup_ps);
            }
        }
        for (uint32_t rank = 0; rank < rank_count; rank++) {
            nv_thread_block block = nv_program_gpu_block(program, rank, 0, 1);
            block.role = ROLE_RECEIVE;
            block.step_count++;
            block.shards = program->blocks.items[senders + rank].shards;
            if (rank_count > 1)
                block.shards =
                    nv_shards_with(block.shards, program->blocks.items[senders + (rank ^ bit)].shards);
            block.actions = NV_STEP_JOIN | (2 * bit >= rank_count ? NV_STEP_STORE : 0);
            nv_program_add_local_pipe(program, senders + rank, nv_program_add_block(program, &block), 0);
        }
        for (uint32_t rank = 0; rank < rank_count && rank_count > 1; rank++)
            nv_program_join(program, senders + rank, receivers + (rank ^ bit), path);
    }
}

/* A sender's first step waits for the previous phase to end. A receiver's last step signals the end of its
 * phase. */
static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    const nv_plan *plan = program->plan;
    bool sends = block->role == ROLE_SEND;
    if (sends && index == 0) {
        step->first_input = step->input_count = block->input_count / 2;
        return step->input_count > 0;
    }
    if (!sends && index == plan->slices) {
        step->first_output = step->output_count = block->output_count / 2;
        return step->output_count > 0;
    }
    step->input_count = sends ? block->input_count / 2 : block->input_count;
    step->output_count = sends ? block->output_count : block->output_count / 2;
    step->actions = block->actions;
    step->shards = block->shards;
    nv_step_take_share(step, plan, block, loop);
    nv_step_take_part(step, index - sends, plan->slices);
    /* A receiver copies only the half that is new to it. */
    step->busy_ps = nv_transfer_ps((double)nv_step_bytes(step) / (sends ? 1 : 2), block->rate_gbs);
    return step->begin < step->end;
}

const nv_kernel nv_hypercube_kernel = {shape, wire, step_at};
