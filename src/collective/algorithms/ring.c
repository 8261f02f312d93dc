/* all_reduce, all_gather and reduce_scatter around rings. In each loop every rank starts one chunk, and
 * passes on the others as they come. */
#include "collective/algorithms/algorithm.h"
#include "collective/nccl/corrections.h"

#include <math.h>

enum {
    SIMPLE_CHUNK_STEPS = 4,
    SLICES = 2,              /* so that one half of a chunk travels while the other's fence is awaited */
    MIN_SLICE_BYTES = 32768, /* per channel */
    LONG_RING_RANKS = 32,    /* from which NCCL's channels no longer all follow one ring order */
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
        plan->fence_ps /= SLICES;
        plan->proxy_ps /= SLICES;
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
static void wire_ring(nv_program *program, const nv_ring *ring, double begin_share, double end_share)
{
    const nv_plan *plan = program->plan;
    const nv_communicator *group = plan->communicator;
    uint32_t first = program->blocks.count;
    for (uint32_t position = 0; position < group->rank_count; position++) {
        nv_thread_block block = nv_program_gpu_block(program, ring->ranks[position], begin_share, end_share);
        block.role = position;
        block.step_count = turn_count(&plan->collective) * plan->slices;
        block.owned = nv_shard(block.rank);
        nv_program_add_block(program, &block);
    }
    for (uint32_t position = 0; position < group->rank_count; position++)
        nv_program_join(program, first + position, first + (position + 1) % group->rank_count,
                        ring->hops[position]);
}

static void wire(nv_program *program)
{
    const nv_plan *plan = program->plan;
    nv_program_wire_rings(program, wire_ring);
    /* The steps repeat, and so can be skipped, unless the size is so small that some chunks are empty. */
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

/* The last chunk of a loop is only copied to the output, and meanwhile the links idle. */
static int64_t last_copy_ps(const nv_plan *plan, const nv_thread_block *block, uint64_t loop, uint32_t slice,
                            const nv_step *step)
{
    double channel_bytes =
        (double)nv_step_bytes(step) / ((block->end_share - block->begin_share) * plan->channels);
    double loops_bytes = (double)loop * SIMPLE_CHUNK_STEPS * (double)nv_plan_step_bytes(plan);
    return nv_corrected_ring_copy_ps(plan, loops_bytes + slice * channel_bytes, channel_bytes);
}

static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    const nv_plan *plan = program->plan;
    const nv_collective *collective = &plan->collective;
    uint32_t rank_count = collective->rank_count;
    uint32_t turn = index / plan->slices;

    /* A gathered chunk starts at its owner. A reduced one starts at the next rank, so that it ends at its
     * owner. */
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
    if (step->output_count > 0 && collective->proto == NV_PROTO_SIMPLE)
        step->pause_ps = NV_MAX(step->pause_ps, nv_corrected_ring_pause_ps(plan, loop));
    return step->begin < step->end;
}

/* ---- NCCL's estimate, for the tuner ---- */

/* NCCL prices a chain at one hop if all its channels follow one ring order, and otherwise at a hop for each
 * rank. */
static double chain_hops_us(const nv_plan *plan, nv_proto proto)
{
    const nv_communicator *group = plan->communicator;
    double hop_us = nv_ring_latencies.hop_us[group->rings.tier][proto - NV_PROTO_LL];
    if (group->rings.orders.count == 1 && group->smallest_island < LONG_RING_RANKS)
        return hop_us;
    return group->rank_count *
           (proto == NV_PROTO_SIMPLE ? nv_tuner_tree_hop_us(plan, group->rings.tier, proto) : hop_us);
}

static double ring_latency_us(const nv_plan *plan, nv_proto proto)
{
    const nv_communicator *group = plan->communicator;
    nv_collective_kind kind = plan->collective.kind;
    uint32_t column = proto - NV_PROTO_LL;
    double base_us = nv_ring_latencies.base_us[column];
    if (nv_collectives[kind].rooted)
        return base_us + chain_hops_us(plan, proto);

    double local_us = nv_ring_latencies.hop_us[group->local_tier][column];
    if (group->island_count == 1)
        return base_us + nv_tuner_ring_steps(plan) * local_us;

    bool simple = proto == NV_PROTO_SIMPLE;
    double post_us =
        (double)plan->nccl->tuning.post_ps / NV_US * (group->cpu_vendor == NV_VENDOR_AMD ? 2 : 1);
    local_us = fmax(local_us, post_us * (simple ? 3 : 1));
    bool exposed = group->island_count == group->rank_count && !nv_plan_before(plan, 23);
    double network_us = (exposed ? &nv_tree_latencies : &nv_ring_latencies)->hop_us[NV_TIER_NETWORK][column];
    double network_steps = (double)nv_collectives[kind].passes * (group->island_count - 1);
    double latency_us =
        base_us + (nv_tuner_ring_steps(plan) - network_steps) * local_us + network_steps * network_us;
    bool plateau = simple && kind == NV_ALL_REDUCE &&
                   plan->collective.size_bytes >= UINT64_C(64) * group->channels * group->rank_count;
    return plateau ? (group->architecture < NV_AMPERE ? 1.9 : 1.4) * latency_us : latency_us;
}

/* Of the rings' planned rate, the share that NCCL expects of LL. */
static double ll_share(const nv_plan *plan)
{
    nv_collective_kind kind = plan->collective.kind;
    if (!nv_plan_before(plan, 21))
        return 0.5;
    return plan->communicator->island_count > 1 || kind == NV_ALL_REDUCE || kind == NV_REDUCE ? 0.25
                                                                                              : 1.0 / 3;
}

static nv_estimate estimate(const nv_plan *plan, nv_proto proto)
{
    const nv_communicator *group = plan->communicator;
    double busbw_gbs = group->planned_gbs;
    double ll128_share = group->rank_count < 2 * group->island_count && nv_plan_before(plan, 23) ? 0.7 : 0.92;
    if (proto == NV_PROTO_LL)
        busbw_gbs = fmin(ll_share(plan) * busbw_gbs, nv_tuner_ll_gbs(plan));
    else if (proto == NV_PROTO_LL128)
        busbw_gbs = fmin(ll128_share * busbw_gbs, group->planned_rings * plan->nccl->tuning.ring_ll128_gbs);
    return (nv_estimate){ring_latency_us(plan, proto),
                         busbw_gbs * group->rank_count / nv_tuner_ring_steps(plan)};
}

static const nv_kernel kernel = {shape, wire, step_at};
const nv_algorithm nv_ring_algorithm = {
    .estimate = estimate, .kernel = &kernel, .rooted_kernel = &nv_chain_kernel, .chunk_per_rank = true};
