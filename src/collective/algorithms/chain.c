/* broadcast and reduce: each ring is opened at the root into a chain, down which chunks follow each other. */
#include "collective/algorithms/algorithm.h"

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    (void)paths;
    (void)error;
    plan->pipelined = true;
    double hops = (plan->collective.rank_count - 1) * plan->communicator->ring_hops;
    plan->load.message_hops =
        (double)nv_plan_loops(plan) * nv_communicator_orders(plan->communicator, plan->channels) * hops;
    plan->load.byte_hops = (double)plan->shard_bytes * hops;
    return true;
}

static void wire_chain(nv_program *program, const nv_ring *ring, double begin_share, double end_share)
{
    const nv_collective *collective = &program->plan->collective;
    bool broadcast = collective->kind == NV_BROADCAST;
    uint32_t root_position = 0;
    while (ring->ranks[root_position] != collective->root)
        root_position++;

    for (uint32_t i = 0; i < collective->rank_count; i++) {
        uint32_t position = (root_position + i + !broadcast) % collective->rank_count;
        nv_thread_block block = nv_program_gpu_block(program, ring->ranks[position], begin_share, end_share);
        block.actions = broadcast ? NV_STEP_STORE : NV_STEP_OWN;
        if (position == root_position)
            block.actions = NV_STEP_OWN | NV_STEP_STORE;
        uint32_t added = nv_program_add_block(program, &block);
        if (i > 0)
            nv_program_join(program, added - 1, added,
                            ring->hops[(position + collective->rank_count - 1) % collective->rank_count]);
    }
}

static void wire(nv_program *program)
{
    nv_program_wire_rings(program, wire_chain);
}

const nv_kernel nv_chain_kernel = {shape, wire, nv_relay_step};
