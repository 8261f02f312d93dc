/* all_reduce up a chain inside each node, through the network's switches, and back down the chain. Each rail
 * has a chain of its own, which ends at the GPU beside its NIC. */
#include "collective/algorithms/sharp.h"

enum {
    MAX_CHUNK_BYTES = 262144
};

/* NCCL shrinks the chunks until there are enough loops to keep the chain busy. */
static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    (void)paths;
    (void)error;
    static const uint64_t wanted_loops[] = {64, 8, 1}; /* for each GPU of the chain */
    nv_sharp_count_channels(plan);
    uint64_t chunk_bytes = NV_MIN(MAX_CHUNK_BYTES, nv_plan_step_bytes(plan));
    for (size_t i = 0; i < NV_COUNT(wanted_loops); i++) {
        while (chunk_bytes > (uint64_t)MAX_CHUNK_BYTES >> (i + 1) &&
               plan->shard_bytes <
                   chunk_bytes * plan->channels * plan->communicator->smallest_island * wanted_loops[i])
            chunk_bytes /= 2;
    }
    plan->loop_bytes = plan->channels * chunk_bytes;
    nv_sharp_shape(plan);
    return true;
}

static void wire(nv_program *program)
{
    const nv_communicator *group = program->plan->communicator;
    uint32_t channels = program->plan->channels, rank_count = group->rank_count;
    nv_sharp_head *heads = NV_NEW(nv_sharp_head, group->island_count);
    for (uint32_t rail = 0; rail < nv_communicator_orders(group, channels); rail++) {
        const nv_ring *ring = &group->rings.orders.items[rail];
        double begin_share = nv_communicator_share_before(group, channels, rail);
        double end_share = nv_communicator_share_before(group, channels, rail + 1);
        uint32_t entry = nv_ring_entry(ring, rank_count);
        nv_tree_member previous = {0};
        for (uint32_t i = 0; i < rank_count; i++) {
            const nv_path_request *hop = &ring->hops[(entry + i + rank_count - 1) % rank_count];
            nv_thread_block block =
                nv_program_gpu_block(program, ring->ranks[(entry + i) % rank_count], begin_share, end_share);
            block.actions = NV_STEP_OWN | NV_STEP_STORE;
            nv_tree_member member = nv_tree_add_member(program, block, false);
            if (nv_hop_crosses_network(hop))
                heads[group->islands[block.rank]] = (nv_sharp_head){member, hop->to_nic};
            else
                nv_tree_join(program, member, previous, *hop);
            previous = member;
        }
        nv_sharp_wire(program, heads, rail);
    }
    free(heads);
}

/* ---- NCCL's estimate, for the tuner ---- */

static const double LOCAL_HOP_US = 2.8, NETWORK_US = 30;

static nv_estimate estimate(const nv_plan *plan, nv_proto proto)
{
    (void)proto;
    const nv_communicator *group = plan->communicator;
    return (nv_estimate){2 * (group->smallest_island - 1) * LOCAL_HOP_US + NETWORK_US, group->planned_gbs};
}

static const nv_kernel kernel = {shape, wire, nv_sharp_step};
const nv_algorithm nv_collnet_chain_algorithm = {nv_sharp_refuse, estimate, &kernel,
                                                 .simple_only = "CollNet runs only the simple protocol",
                                                 .enabled_by = "NCCL_COLLNET_ENABLE"};
