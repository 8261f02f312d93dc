/* Every rank sends straight to the ranks that need its data. all_reduce takes two hops: each rank sums one
 * shard, and sends the sum to all. A group of one rank only copies, whatever algorithm was asked for. */
#include "collective/algorithms/algorithm.h"

/* A rank has two thread blocks. The second takes the last step, which only receives, so that the links do not
 * idle while it copies. */
typedef enum {
    SCATTER, /* sends each other rank that rank's shard */
    SUM,     /* its own shard, from all who sent it; then on to all who need it */
    COLLECT, /* the other ranks' shards */
} phase;

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    const nv_collective *collective = &plan->collective;
    double pairs = collective->rank_count - 1;
    if (!nv_collectives[collective->kind].rooted) {
        if (!nv_plan_check_all_pairs(plan, error))
            return false;
        plan->shard_count = collective->rank_count;
        plan->shard_bytes = nv_divide_up(collective->size_bytes, collective->rank_count);
        pairs *= collective->rank_count * (double)nv_collectives[collective->kind].passes;
    }
    double hops = 0;
    if (!nv_plan_pair_hops(plan, paths, &hops, error))
        return false;
    plan->load =
        (nv_load){(double)nv_plan_loops(plan) * pairs * hops, (double)plan->shard_bytes * pairs * hops};
    return true;
}

static void wire_rooted(nv_program *program)
{
    const nv_collective *collective = &program->plan->collective;
    bool broadcast = collective->kind == NV_BROADCAST;
    for (uint32_t rank = 0; rank < collective->rank_count; rank++) {
        nv_thread_block block = nv_program_gpu_block(program, rank, 0, 1);
        block.actions = broadcast ? NV_STEP_STORE : NV_STEP_OWN;
        if (rank == collective->root)
            block.actions = NV_STEP_OWN | NV_STEP_STORE;
        nv_program_add_block(program, &block);
    }
    for (uint32_t rank = 0; rank < collective->rank_count; rank++) {
        if (rank != collective->root)
            nv_program_join(program, broadcast ? collective->root : rank, broadcast ? rank : collective->root,
                            nv_path_between(0, 0));
    }
}

static void wire_all_pairs(nv_program *program)
{
    uint32_t rank_count = program->plan->collective.rank_count;
    nv_collective_kind kind = program->plan->collective.kind;
    phase last = kind == NV_REDUCE_SCATTER ? SUM : COLLECT;
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        nv_thread_block block = nv_program_gpu_block(program, rank, 0, 1);
        block.owned = nv_shard(rank);
        block.role = SCATTER;
        block.step_count = last;
        nv_program_add_block(program, &block);
        block.role = last;
        block.step_count = 1;
        nv_program_add_block(program, &block);
    }
    nv_path_request path = nv_path_between(0, 0);
    path.pxn = program->plan->nccl->use_pxn;
    /* Only all_reduce has two hops, and so sends to both of a peer's thread blocks. */
    for (uint32_t receiver = kind != NV_ALL_REDUCE; receiver < 2; receiver++) {
        for (uint32_t offset = 1; offset < rank_count; offset++) {
            for (uint32_t rank = 0; rank < rank_count; rank++)
                nv_program_join(program, 2 * rank, 2 * ((rank + offset) % rank_count) + receiver, path);
        }
    }
}

static void wire(nv_program *program)
{
    if (nv_collectives[program->plan->collective.kind].rooted)
        wire_rooted(program);
    else
        wire_all_pairs(program);
    /* A rank's peers share its channels. */
    const nv_collective *collective = &program->plan->collective;
    for (uint32_t i = 0; i < program->blocks.count; i++) {
        nv_thread_block *block = &program->blocks.items[i];
        block->rate_gbs /= NV_MAX(1, nv_collectives[collective->kind].rooted ? block->output_count
                                                                             : collective->rank_count - 1);
    }
}

static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    const nv_plan *plan = program->plan;
    if (nv_collectives[plan->collective.kind].rooted)
        return nv_relay_step(program, block, loop, index, step);

    phase now = block->role + index;
    uint32_t senders = plan->collective.kind == NV_ALL_GATHER ? 0 : plan->collective.rank_count - 1;
    uint32_t receivers = plan->collective.kind == NV_REDUCE_SCATTER ? 0 : plan->collective.rank_count - 1;
    nv_step_take_share(step, plan, block, loop);
    step->shards = (nv_shards){block->shards.key - block->owned.key, block->shards.count - 1};
    if (now == SCATTER) {
        step->output_count = senders;
        step->actions = NV_STEP_OWN | NV_STEP_SPLIT;
    } else if (now == SUM) {
        step->shards = block->owned;
        step->input_count = senders;
        step->first_output = senders;
        step->output_count = receivers;
        step->actions = NV_STEP_OWN | NV_STEP_STORE;
    } else {
        step->input_count = receivers;
        step->actions = NV_STEP_JOIN | NV_STEP_STORE;
    }
    /* The rate is for each peer, so the time is that of one shard. */
    if (step->output_count == 0 || block->stages)
        step->busy_ps = nv_transfer_ps((double)(step->end - step->begin), block->rate_gbs);
    return now == SUM || step->input_count + step->output_count > 0;
}

/* NCCL has no direct algorithm, so it is priced as a ring that is two hops long. */
static nv_estimate estimate(const nv_plan *plan, nv_proto proto)
{
    uint32_t column = proto - NV_PROTO_LL;
    double hop_us = nv_ring_latencies.hop_us[plan->communicator->rings.tier][column];
    return (nv_estimate){nv_ring_latencies.base_us[column] + 2 * hop_us,
                         nv_ring_algorithm.estimate(plan, proto).algbw_gbs};
}

static const nv_kernel kernel = {shape, wire, step_at};
const nv_algorithm nv_direct_algorithm = {
    .estimate = estimate, .kernel = &kernel, .on_request = true, .all_pairs = true, .chunk_per_rank = true};
