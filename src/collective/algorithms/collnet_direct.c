/* all_reduce with one hop inside each node. The data has a shard for each rail, and the GPU beside the rail's
 * NIC is its head:
 *
 *     every GPU -> head (summed) -> network switches (summed) -> head -> every GPU */
#include "collective/algorithms/sharp.h"

enum {
    DEPTH = 2 /* of the pipeline, as NCCL counts it */
};

/* A rank's first thread blocks. Those of the heads follow all of them. */
enum {
    SCATTER,
    GATHER,
    BLOCKS_PER_RANK
};

/* NCCL shrinks the chunks until there are enough loops to keep the stages busy together. */
static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    (void)paths;
    (void)error;
    plan->shard_count = plan->communicator->rings.orders.count;
    plan->shard_bytes = nv_divide_up(plan->collective.size_bytes, plan->shard_count);
    nv_sharp_count_channels(plan);
    uint64_t chunk_bytes = nv_plan_step_bytes(plan);
    while (chunk_bytes > 32768 &&
           plan->shard_bytes < chunk_bytes * plan->channels * DEPTH * (chunk_bytes > 131072 ? 64 : 8))
        chunk_bytes /= 2;
    plan->loop_bytes = plan->channels * chunk_bytes;
    plan->sending_gbs *= 2;
    nv_sharp_shape(plan);
    return true;
}

static void join(nv_program *program, uint32_t from, uint32_t to)
{
    if (program->blocks.items[from].rank == program->blocks.items[to].rank)
        nv_program_add_local_pipe(program, from, to, 0);
    else
        nv_program_join(program, from, to, nv_path_between(0, 0));
}

/* Adds the heads of a rail, where its ring enters each island. */
static void add_heads(nv_program *program, uint32_t rail, nv_sharp_head *heads)
{
    const nv_communicator *group = program->plan->communicator;
    const nv_ring *ring = &group->rings.orders.items[rail];
    for (uint32_t position = 0; position < group->rank_count; position++) {
        if (!nv_hop_crosses_network(&ring->hops[position]))
            continue;
        nv_thread_block block =
            nv_program_gpu_block(program, ring->ranks[(position + 1) % group->rank_count], 0, 1);
        block.shards = block.owned = nv_shard(rail);
        block.rate_gbs /= group->smallest_island; /* it reads or writes each byte once for each GPU */
        uint32_t up = nv_program_add_block(program, &block);
        heads[group->islands[block.rank]] =
            (nv_sharp_head){{up, nv_program_add_block(program, &block)}, ring->hops[position].to_nic};
    }
}

static void wire(nv_program *program)
{
    const nv_communicator *group = program->plan->communicator;
    for (uint32_t rank = 0; rank < group->rank_count; rank++) {
        nv_thread_block block = nv_program_gpu_block(program, rank, 0, 1);
        block.actions = NV_STEP_OWN | NV_STEP_SPLIT;
        nv_program_add_block(program, &block);
        block.actions = NV_STEP_JOIN | NV_STEP_STORE;
        nv_program_add_block(program, &block);
    }
    nv_sharp_head *heads = NV_NEW(nv_sharp_head, group->island_count);
    for (uint32_t rail = 0; rail < program->plan->shard_count; rail++) {
        add_heads(program, rail, heads);
        for (uint32_t rank = 0; rank < group->rank_count; rank++) {
            nv_tree_member head = heads[group->islands[rank]].member;
            join(program, BLOCKS_PER_RANK * rank + SCATTER, head.up);
            join(program, head.down, BLOCKS_PER_RANK * rank + GATHER);
        }
        nv_sharp_wire(program, heads, rail);
    }
    free(heads);
}

static const char *refuse(const nv_plan *plan)
{
    const char *reason = nv_sharp_refuse(plan);
    if (reason || plan->communicator->local_tier == NV_TIER_NVLINK)
        return reason;
    return "it needs NVLink between the GPUs of a node, where collnet_chain does not";
}

/* ---- NCCL's estimate, for the tuner ---- */

static const double LOCAL_HOP_US = 3.7, PEER_US = 0.4, NETWORK_US = 31;

static nv_estimate estimate(const nv_plan *plan, nv_proto proto)
{
    (void)proto;
    const nv_communicator *group = plan->communicator;
    double peers = group->smallest_island - 1;
    double gpus_per_nic = (double)group->smallest_island / group->rings.orders.count;
    return (nv_estimate){2 * ((peers > 0) * LOCAL_HOP_US + peers * PEER_US) + NETWORK_US,
                         (group->architecture >= NV_HOPPER ? 0.85 : 1) * 2 * group->planned_gbs /
                             (gpus_per_nic + 1)};
}

static const nv_kernel kernel = {shape, wire, nv_sharp_step};
const nv_algorithm nv_collnet_direct_algorithm = {refuse, estimate, &kernel,
                                                  .simple_only = "CollNet runs only the simple protocol",
                                                  .enabled_by = "NCCL_COLLNET_ENABLE"};
