/* PAT, parallel aggregated trees: all_gather and reduce_scatter with one GPU in each node, in a logarithmic
 * number of network delays. Each shard spreads from its owner down a binomial tree, farthest peer first, and
 * reduce_scatter runs the same trees backwards.
 *
 * A rank handles the shard of the rank `offset` places after it. In all_gather that shard comes from the peer
 * 2^d places on, where d is the offset's lowest set bit, and goes on to the peers of all lower dimensions. */
#include "collective/algorithms/algorithm.h"

#include <math.h>

enum {
    MIN_CHUNK_BYTES = 65536,
    /* NCCL halves the chunk until the size makes this many for each channel. */
    GATHER_CHUNKS = 32,
    REDUCE_CHUNKS = 16,
};

static bool gathers(const nv_plan *plan)
{
    return plan->collective.kind == NV_ALL_GATHER;
}

/* The dimensions in which the shard at `offset` has children. */
static uint32_t child_count(uint32_t offset, uint32_t rank_count)
{
    uint32_t count = 0;
    while (!(offset >> count & 1) && offset + (1U << count) < rank_count)
        count++;
    return count;
}

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    const nv_collective *collective = &plan->collective;
    uint64_t chunk_bytes = plan->loop_bytes / plan->channels;
    uint64_t wanted_chunks = (uint64_t)plan->channels * (gathers(plan) ? GATHER_CHUNKS : REDUCE_CHUNKS);
    while (chunk_bytes > MIN_CHUNK_BYTES && chunk_bytes * wanted_chunks > collective->size_bytes)
        chunk_bytes /= 2;
    plan->loop_bytes = plan->channels * chunk_bytes;

    /* As many trees run side by side as a buffer holds shards, and small shards share a step of it. */
    for (uint64_t sharing = 2;
         sharing * plan->shard_bytes <= plan->loop_bytes && 2 * plan->slots < collective->rank_count;
         sharing *= 2)
        plan->slots *= 2;

    double hops = 0;
    if (!nv_plan_pair_hops(plan, paths, &hops, error))
        return false;
    hops *= (collective->rank_count - 1.0) * collective->rank_count;
    double rails = nv_communicator_orders(plan->communicator, plan->channels);
    plan->load = (nv_load){(double)nv_plan_loops(plan) * rails * hops, (double)plan->shard_bytes * hops};
    return true;
}

/* A rail's thread blocks are consecutive, and each one's role is its position in the rail's ring. */
static void wire_rail(nv_program *program, const nv_ring *ring, double begin_share, double end_share)
{
    uint32_t rank_count = program->plan->collective.rank_count;
    uint32_t dimensions = child_count(0, rank_count);
    uint32_t first = program->blocks.count;
    for (uint32_t position = 0; position < rank_count; position++) {
        nv_thread_block block = nv_program_gpu_block(program, ring->ranks[position], begin_share, end_share);
        block.role = position;
        block.step_count = 1U << dimensions;
        block.owned = nv_shard(block.rank);
        nv_program_add_block(program, &block);
    }
    for (uint32_t dimension = 0; dimension < dimensions; dimension++) {
        uint32_t ahead = gathers(program->plan) ? rank_count - (1U << dimension) : 1U << dimension;
        for (uint32_t from = 0; from < rank_count; from++) {
            uint32_t to = (from + ahead) % rank_count;
            nv_path_request path = ring->hops[from];
            path.to_nic = ring->hops[(to + rank_count - 1) % rank_count].to_nic;
            nv_program_join(program, first + from, first + to, path);
        }
    }
}

static void wire(nv_program *program)
{
    nv_program_wire_rings(program, wire_rail);
}

/* The offset that all_gather handles at its `turn`. The far dimensions go first, breadth first, which makes
 * `trees` subtrees. These then advance together, an offset at a time. */
static uint32_t offset_at(uint32_t turn, uint32_t turn_count, uint32_t trees)
{
    uint32_t offset = turn / trees;
    for (uint32_t tree = turn % trees, far = turn_count / 2; tree > 0; tree /= 2, far /= 2)
        offset += tree % 2 * far;
    return offset;
}

static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    const nv_plan *plan = program->plan;
    uint32_t rank_count = plan->collective.rank_count;
    uint32_t offset = offset_at(gathers(plan) ? index : block->step_count - 1 - index, block->step_count,
                                NV_MIN(plan->slots, block->step_count));
    if (offset >= rank_count)
        return false;
    bool own = offset == 0;
    uint32_t parent = own ? 0 : (uint32_t)__builtin_ctz(offset);
    uint32_t children = child_count(offset, rank_count);
    if (gathers(plan))
        *step = (nv_step){.first_input = parent,
                          .input_count = !own,
                          .output_count = children,
                          .actions = NV_STEP_STORE | (own ? NV_STEP_OWN : 0)};
    else
        *step = (nv_step){.input_count = children,
                          .first_output = parent,
                          .output_count = !own,
                          .actions = NV_STEP_OWN | (own ? NV_STEP_STORE : 0)};
    step->shards = (block - block->role)[(block->role + offset) % rank_count].owned;
    nv_step_take_share(step, plan, block, loop);
    step->busy_ps = nv_transfer_ps((double)nv_step_bytes(step) * NV_MAX(1, children), block->rate_gbs);
    return step->begin < step->end;
}

static const char *refuse(const nv_plan *plan)
{
    if (plan->collective.kind != NV_ALL_GATHER && plan->collective.kind != NV_REDUCE_SCATTER)
        return "it runs only all_gather and reduce_scatter";
    return plan->communicator->island_count == plan->collective.rank_count
               ? NULL
               : "it takes one GPU in each node or NVLink domain";
}

/* ---- NCCL's estimate, for the tuner ---- */

static const double BASE_US = 8;
static const double RANK_US = 2.8;
static const double HOP_SHARE = 1 / 3.5; /* of a tree's network hop, for each doubling of the nodes */

static nv_estimate estimate(const nv_plan *plan, nv_proto proto)
{
    const nv_communicator *group = plan->communicator;
    double hop_us = HOP_SHARE * nv_tree_latencies.hop_us[NV_TIER_NETWORK][proto - NV_PROTO_LL];
    double share = nv_plan_before(plan, 24) ? 0.85 : 0.75;
    /* It cannot run where the GPU unpacks the network's packets. */
    if (plan->nccl->transport == NV_TRANSPORT_TCPXO || !nv_env_number(&plan->nccl->env, "NCCL_PAT_ENABLE", 1))
        share = 0;
    return (nv_estimate){BASE_US + floor(log2(group->island_count)) * hop_us + group->rank_count * RANK_US,
                         share * group->planned_gbs};
}

static const nv_kernel kernel = {shape, wire, step_at};
const nv_algorithm nv_pat_algorithm = {
    refuse, estimate, &kernel, .simple_only = "PAT runs only the simple protocol", .since = NV_NCCL(23, 0)};
