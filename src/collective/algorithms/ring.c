/* all_reduce, all_gather and reduce_scatter around rings. In each loop every rank starts one chunk, and
 * passes on the others as they come. */
#include "collective/program.h"

#include <math.h>

enum {
    SIMPLE_CHUNK_STEPS = 4,
    SLICES = 2,              /* so that one half of a chunk travels while the other's fence is awaited */
    MIN_SLICE_BYTES = 32768, /* per channel */
};

/* The chunks that a rank handles in a loop. It sends all but the last. */
static uint32_t turn_count(const nv_collective *collective)
{
    return collective->kind == NV_ALL_REDUCE ? 2 * collective->rank_count - 1 : collective->rank_count;
}

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    (void)paths;
    (void)error;
    const nv_collective *collective = &plan->collective;
    uint64_t chunk_bytes = nv_divide_up(collective->size_bytes, collective->rank_count);
    bool worth_slicing = chunk_bytes > (uint64_t)MIN_SLICE_BYTES * plan->channels;
    if (collective->proto == NV_PROTO_SIMPLE) {
        plan->loop_bytes *= SIMPLE_CHUNK_STEPS;
        plan->slices = worth_slicing ? SLICES : 1;
        plan->slots = NV_BUFFER_STEPS / SIMPLE_CHUNK_STEPS * plan->slices;
    } else if (worth_slicing && plan->communicator->island_count > 1) {
        /* A ring's channels take turns on its NIC, so one's chunk travels while another's is copied. */
        plan->slices = SLICES;
        plan->slots *= SLICES;
    }
    if (collective->kind == NV_ALL_REDUCE)
        plan->loop_bytes *= collective->rank_count;

    double hops = (turn_count(collective) - 1) * plan->communicator->ring_hops;
    double chunks = (double)nv_plan_loops(plan) * nv_communicator_orders(plan->communicator, plan->channels) *
                    plan->slices * collective->rank_count;
    plan->load.message_hops = fmin(chunks, ceil((double)collective->size_bytes / 16)) * hops;
    plan->load.byte_hops = (double)collective->size_bytes * hops;
    return true;
}

/* A ring's thread blocks are consecutive, and each one's role is its position. */
static void wire(nv_program *program)
{
    const nv_plan *plan = program->plan;
    const nv_communicator *group = plan->communicator;
    for (uint32_t order = 0; order < nv_communicator_orders(group, plan->channels); order++) {
        const nv_ring *ring = &group->rings.orders.items[order];
        double begin_share = nv_communicator_share_before(group, plan->channels, order);
        double end_share = nv_communicator_share_before(group, plan->channels, order + 1);
        uint32_t first = program->blocks.count;
        for (uint32_t position = 0; position < group->rank_count; position++) {
            nv_thread_block block =
                nv_program_gpu_block(program, ring->ranks[position], begin_share, end_share);
            block.role = position;
            block.step_count = turn_count(&plan->collective) * plan->slices;
            block.owned = nv_shard(block.rank);
            nv_program_add_block(program, &block);
        }
        for (uint32_t position = 0; position < group->rank_count; position++)
            nv_program_join(program, first + position, first + (position + 1) % group->rank_count,
                            ring->hops[position]);
    }
    /* With too little data for every chunk, the empty ones break the pattern. */
    if (plan->collective.size_bytes >= UINT64_C(1024) * program->blocks.count ||
        plan->collective.kind != NV_ALL_REDUCE)
        program->step_period = plan->slices;
}

static uint32_t actions_at(const nv_collective *collective, uint32_t turn)
{
    uint32_t last_reduction = collective->rank_count - 1;
    if (collective->kind == NV_ALL_GATHER)
        return NV_STEP_STORE | (turn == 0 ? NV_STEP_OWN : 0);
    return (turn <= last_reduction ? NV_STEP_OWN : 0U) | (turn >= last_reduction ? NV_STEP_STORE : 0U);
}

/* One step of each loop stays within the GPU: the last if data is pushed, the first if it is pulled. It
 * touches memory three times if it also adds the rank's own input, or also writes its output. */
static bool copy_has_third_access(const nv_plan *plan)
{
    bool pulled = plan->nccl->use_reads && plan->communicator->local_tier == NV_TIER_NVLINK;
    return plan->collective.kind == (pulled ? NV_ALL_GATHER : NV_REDUCE_SCATTER);
}

/* While channels are in step, the links idle as a loop's last chunk is copied to the output. Real channels
 * soon drift apart, so that some send while others copy. */
static int64_t last_copy_ps(const nv_plan *plan, const nv_thread_block *block, uint64_t loop, uint32_t slice,
                            const nv_step *step)
{
    const nv_nccl_spec *nccl = plan->nccl;
    double channel_bytes =
        (double)nv_step_bytes(step) / ((block->end_share - block->begin_share) * plan->channels);
    double copied_bytes = (double)loop * SIMPLE_CHUNK_STEPS * (double)nv_proto_step_bytes(NV_PROTO_SIMPLE) +
                          slice * channel_bytes;
    double drifted_bytes =
        fmax(0, fmin(channel_bytes, copied_bytes + channel_bytes - (double)nccl->drift_bytes));
    double rate_gbs = nccl->ring_copy_gbs / (copy_has_third_access(plan) ? 1 + nccl->third_access : 1);
    return nv_transfer_ps(channel_bytes - nccl->copy_overlap * drifted_bytes, rate_gbs);
}

static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    const nv_plan *plan = program->plan;
    const nv_collective *collective = &plan->collective;
    uint32_t rank_count = collective->rank_count;
    uint32_t turn = index / plan->slices;

    /* A gathered chunk starts at its owner. A reduced one starts just after, so as to end there. */
    uint32_t behind = collective->kind == NV_ALL_GATHER ? turn : turn + 1;
    uint32_t owner = (block->role + 2 * rank_count - behind) % rank_count;
    nv_step_take_share(step, plan, block, loop);
    if (collective->kind == NV_ALL_REDUCE) {
        step->shards = block->shards;
        nv_step_take_part(step, owner, rank_count);
    } else {
        step->shards = (block - block->role)[owner].owned;
    }
    nv_step_take_part(step, index % plan->slices, plan->slices);

    step->input_count = turn > 0;
    step->output_count = turn + 1 < turn_count(collective);
    step->actions = actions_at(collective, turn);
    if (step->output_count == 0 && collective->proto == NV_PROTO_SIMPLE)
        step->busy_ps = last_copy_ps(plan, block, loop, index % plan->slices, step);
    else
        nv_step_pay_copy(step, block);
    /* Later, the channels have drifted, and one's fence is covered by the others' sends. */
    if (loop == 0 && step->output_count > 0 && collective->proto == NV_PROTO_SIMPLE)
        step->pause_ps = plan->nccl->ring_pause_ps;
    return step->begin < step->end;
}

const nv_algorithm nv_ring_algorithm = {shape, wire, step_at};
