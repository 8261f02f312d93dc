/* all_reduce along a chain inside each island and two complementary binary trees across them, on each rail.
 */
#include "collective/algorithms/tree.h"

#include "collective/nccl/corrections.h"

#include <assert.h>
#include <math.h>

enum {
    /* With LL and LL128 a GPU passes data on as it arrives, which is modelled by cutting a chunk into slices.
     */
    FLAGGED_SLICES = 4,
    MIN_FLAGGED_SLICE_BYTES = 2048, /* per channel */
    MIN_SIMPLE_SLICE_BYTES = 32768,
};

/* Nodes are numbered from left to right, so the lowest set bit of a node is its height. Node 0 is the root.
 */
static uint32_t binary_tree_parent(uint32_t node, uint32_t node_count)
{
    if (node == 0)
        return NV_NONE;
    uint32_t height_bit = node & (~node + 1);
    uint32_t parent = (node ^ height_bit) | height_bit << 1;
    return parent < node_count ? parent : node ^ height_bit;
}

uint32_t nv_double_tree_parent(uint32_t node, uint32_t node_count, bool second)
{
    if (!second)
        return binary_tree_parent(node, node_count);
    /* The leaves of the first tree are the odd nodes. The second mirrors an even count of nodes, or shifts an
     * odd count by one, which swaps leaves and inner nodes. */
    bool mirror = node_count % 2 == 0;
    uint32_t parent =
        binary_tree_parent(mirror ? node_count - 1 - node : (node + node_count - 1) % node_count, node_count);
    if (parent == NV_NONE)
        return NV_NONE;
    return mirror ? node_count - 1 - parent : (parent + 1) % node_count;
}

nv_tree_member nv_tree_add_member(nv_program *program, nv_thread_block block, bool root)
{
    if (root) {
        uint32_t both = nv_program_add_block(program, &block);
        return (nv_tree_member){both, both};
    }
    block.rate_gbs /= 2; /* the channel's threads are split between the two directions */
    nv_thread_block down = block;
    block.actions &= NV_STEP_OWN;
    down.actions &= NV_STEP_STORE;
    uint32_t up = nv_program_add_block(program, &block);
    return (nv_tree_member){up, nv_program_add_block(program, &down)};
}

void nv_tree_join(nv_program *program, nv_tree_member child, nv_tree_member parent, nv_path_request path)
{
    nv_program_join(program, child.up, parent.up, path);
    nv_path_request back = path;
    back.from_nic = path.to_nic;
    back.to_nic = path.from_nic;
    nv_program_join(program, parent.down, child.down, back);
}

/* The second tree gets channels only once every rail has one. */
static uint32_t trees_per_order(const nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    return group->island_count > 1 && plan->channels >= 2 * group->rings.orders.count ? 2 : 1;
}

/* LL128's large steps would leave a deep tree mostly idle, so NCCL shrinks them until there are enough. */
static uint64_t ll128_chunk_bytes(const nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    double per_island = (double)group->rank_count / group->island_count;
    double depth = (1 + floor(log2(group->island_count)) + 0.1 * per_island) / per_island;
    double channel_bytes = (double)plan->shard_bytes / plan->channels;
    uint64_t chunk_bytes = nv_plan_step_bytes(plan);
    while (chunk_bytes > 32768 &&
           channel_bytes < (double)chunk_bytes * depth * (chunk_bytes > 131072 ? 64 : 16))
        chunk_bytes /= 2;
    return chunk_bytes;
}

static void cut_into_slices(nv_plan *plan)
{
    bool simple = plan->collective.proto == NV_PROTO_SIMPLE;
    uint64_t chunk_bytes = NV_MIN(plan->loop_bytes, plan->shard_bytes) / plan->channels;
    uint64_t slices = simple ? NV_MIN(NV_CORRECTED_TREE_SLICES, chunk_bytes / MIN_SIMPLE_SLICE_BYTES)
                             : NV_MIN(FLAGGED_SLICES, chunk_bytes / MIN_FLAGGED_SLICE_BYTES);
    plan->slices = (uint32_t)NV_MAX(1, slices);
    plan->slots *= plan->slices;
    plan->fence_ps /= plan->slices;
    plan->proxy_ps /= plan->slices;
}

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    (void)paths;
    (void)error;
    const nv_communicator *group = plan->communicator;
    if (plan->collective.proto == NV_PROTO_LL128)
        plan->loop_bytes = plan->channels * ll128_chunk_bytes(plan);
    cut_into_slices(plan);
    double hops = 2.0 * (group->rank_count - 1) * group->ring_hops;
    plan->load.message_hops = (double)nv_plan_loops(plan) * nv_communicator_orders(group, plan->channels) *
                              trees_per_order(plan) * plan->slices * hops;
    plan->load.byte_hops = (double)plan->shard_bytes * hops;
    return true;
}

/* Where a ring enters an island is where the island's chain hangs from the tree. */
typedef struct {
    nv_tree_member member;
    uint32_t nic;
} island_head;

static void wire_tree(nv_program *program, const nv_ring *ring, bool second, double begin_share,
                      double end_share)
{
    uint32_t rank_count = program->plan->collective.rank_count;
    uint32_t island_count = program->plan->communicator->island_count;
    island_head *heads = NV_NEW(island_head, island_count);
    uint32_t entry = nv_ring_entry(ring, rank_count);
    uint32_t island = 0;
    nv_tree_member previous = {0};
    for (uint32_t i = 0; i < rank_count; i++) {
        const nv_path_request *hop = &ring->hops[(entry + i + rank_count - 1) % rank_count];
        bool head = i == 0 || nv_hop_crosses_network(hop);
        nv_thread_block block =
            nv_program_gpu_block(program, ring->ranks[(entry + i) % rank_count], begin_share, end_share);
        block.actions = NV_STEP_OWN | NV_STEP_STORE;
        nv_tree_member member = nv_tree_add_member(
            program, block, head && nv_double_tree_parent(island, island_count, second) == NV_NONE);
        if (head)
            heads[island++] = (island_head){member, hop->to_nic};
        else
            nv_tree_join(program, member, previous, *hop);
        previous = member;
    }
    for (island = 0; island < island_count; island++) {
        uint32_t parent = nv_double_tree_parent(island, island_count, second);
        if (parent != NV_NONE)
            nv_tree_join(program, heads[island].member, heads[parent].member,
                         (nv_path_request){.from_nic = heads[island].nic, .to_nic = heads[parent].nic});
    }
    free(heads);
}

static void wire_trees(nv_program *program, const nv_ring *ring, double begin_share, double end_share)
{
    if (trees_per_order(program->plan) == 2) {
        double middle_share = (begin_share + end_share) / 2;
        wire_tree(program, ring, true, middle_share, end_share);
        end_share = middle_share;
    }
    wire_tree(program, ring, false, begin_share, end_share);
}

static void wire(nv_program *program)
{
    nv_program_wire_rings(program, wire_trees);
    /* The same threads read from every child, or write to every one. */
    for (uint32_t i = 0; i < program->blocks.count; i++) {
        nv_thread_block *block = &program->blocks.items[i];
        uint32_t branches = NV_MAX(1, NV_MAX(block->input_count, block->output_count));
        block->rate_gbs /= 1 + program->plan->nccl->tree_branch * (branches - 1);
    }
    nv_program_share_proxies(program);
}

static const char *refuse(const nv_plan *plan)
{
    return plan->collective.kind == NV_ALL_REDUCE ? NULL : "it runs only all_reduce";
}

/* ---- NCCL's estimate, for the tuner ---- */

static nv_estimate estimate(const nv_plan *plan, nv_proto proto)
{
    const nv_communicator *group = plan->communicator;
    const nv_tuning_spec *tuning = &plan->nccl->tuning;
    uint32_t band = nv_tuner_node_band(plan);

    double busbw_gbs = group->planned_rings * fmin(0.92 * group->planned_tree_gbs, tuning->tree_gbs[band]);
    if (proto == NV_PROTO_LL)
        busbw_gbs = fmin(busbw_gbs / 3.8, nv_tuner_ll_gbs(plan));
    else if (proto == NV_PROTO_LL128)
        busbw_gbs = fmin(busbw_gbs * (band == 0 ? 7.0 / 9 : 120.0 / 128),
                         group->planned_rings * tuning->tree_ll128_gbs[band]);
    /* The plain pattern, in which one GPU of a node talks to the parent and to both children. */
    if (band > 0 && (group->architecture >= NV_HOPPER || group->smallest_island == 1))
        busbw_gbs *= 0.85;

    assert(group->island_count > 0);
    uint32_t local_hops = group->rank_count / group->island_count - 1;
    double one_way_us = local_hops * nv_tuner_tree_hop_us(plan, group->local_tier, proto) +
                        floor(log2(group->island_count)) * nv_tuner_tree_hop_us(plan, NV_TIER_NETWORK, proto);
    double base_us = proto == NV_PROTO_SIMPLE && nv_plan_before(plan, 23)
                         ? 0
                         : nv_tree_latencies.base_us[proto - NV_PROTO_LL];
    return (nv_estimate){base_us + 2 * one_way_us, nv_tuner_tree_dip(plan, proto) * busbw_gbs / 2};
}

static const nv_kernel kernel = {shape, wire, nv_relay_step};
const nv_algorithm nv_tree_algorithm = {refuse, estimate, .kernel = &kernel};
