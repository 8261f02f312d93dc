/* Finds a rail's tree of network switches, and gives each switch a thread block that adds and one that
 * multicasts. */
#include "collective/algorithms/sharp.h"

#include "base/map.h"
#include "collective/nccl/corrections.h"

enum {
    /* A real switch forwards each packet at once, where a simulated one waits for a whole message. Cutting a
     * chunk into slices keeps that wait short. */
    MAX_SLICES = 8,
    MIN_SLICE_BYTES = 65536,
    MAX_CHANNELS = 64,
    TREE_HOPS = 6, /* from a GPU to a spine and back, for the estimate of the load */
};

const char *nv_sharp_refuse(const nv_plan *plan)
{
    if (plan->collective.kind != NV_ALL_REDUCE)
        return "it runs only all_reduce";
    if (plan->collective.gpu_reduces)
        return "a switch cannot reduce this type with this operation";
    if (plan->communicator->island_count == 1)
        return "it reduces in the network, which these GPUs do not cross";
    return plan->communicator->sharp && plan->nccl->transport == NV_TRANSPORT_VERBS
               ? NULL
               : "it needs verbs, and switches that reduce (InfiniBand from HDR on, or net_switch.sharp=on)";
}

static bool reduces(const nv_paths *paths, uint32_t device)
{
    nv_device chip = nv_device_at(nv_paths_topology(paths), device);
    return chip.kind == NV_DEVICE_NET_SWITCH && chip.spec->sharp;
}

/* The root of a rail's tree. The candidates are the reducing switches whose farthest NIC is nearest, and the
 * rails take them in turn. NV_NONE if no switch reaches every NIC. */
static uint32_t find_root(nv_paths *paths, const nv_sharp_head *heads, uint32_t head_count, uint32_t rail)
{
    nv_indices best = {0};
    uint32_t best_hops = NV_NONE - 1;
    for (uint32_t device = 0; device < nv_paths_topology(paths)->device_count; device++) {
        uint32_t hops = reduces(paths, device) ? 0 : NV_NONE;
        for (uint32_t i = 0; i < head_count && hops <= best_hops; i++)
            hops = NV_MAX(hops, nv_paths_distance(paths, NV_TIER_NETWORK, heads[i].nic, device));
        if (hops < best_hops)
            best.count = 0;
        if (hops <= best_hops)
            NV_PUSH(best, device);
        best_hops = NV_MIN(best_hops, hops);
    }
    uint32_t root = best.count ? best.items[rail % best.count] : NV_NONE;
    free(best.items);
    return root;
}

/* The next switch on the way from `device` to the root, or the root if that one cannot reduce. */
static uint32_t find_parent(nv_paths *paths, uint32_t device, uint32_t root)
{
    const nv_topology *topology = nv_paths_topology(paths);
    nv_device child = nv_device_at(topology, device);
    uint32_t hops = nv_paths_distance(paths, NV_TIER_NETWORK, device, root);
    for (uint32_t i = 0; i < child.link_count; i++) {
        nv_link link = nv_link_of(topology, child, i);
        uint32_t peer = nv_link_peer(link, device);
        if (nv_paths_usable(paths, nv_device_link(child, i)) && reduces(paths, peer) &&
            nv_paths_distance(paths, NV_TIER_NETWORK, peer, root) == hops - 1)
            return peer;
    }
    return root;
}

/* Where a node has several GPUs, NCCL adds half as many channels again, to fill the links among them. */
void nv_sharp_count_channels(nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    uint32_t added =
        group->rank_count > group->island_count && !plan->nccl->channels ? group->channels / 2 : 0;
    plan->channels = nv_tuner_channels(plan, NV_MIN(group->channels + added, MAX_CHANNELS));
    plan->sending_gbs = plan->channels * plan->channel_gbs;
}

void nv_sharp_shape(nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    double rails = group->rings.orders.count;
    uint64_t rail_bytes = NV_MIN(plan->loop_bytes, plan->shard_bytes) * plan->shard_count / (uint64_t)rails;
    plan->slices = (uint32_t)NV_MAX(1, NV_MIN(rail_bytes / MIN_SLICE_BYTES, MAX_SLICES));
    plan->slots *= plan->slices;
    plan->fence_ps /= plan->slices;
    plan->proxy_ps /= plan->slices;
    double hops = 2.0 * (group->rank_count - group->island_count) * group->ring_hops +
                  (double)TREE_HOPS * group->island_count;
    plan->load = (nv_load){(double)nv_plan_loops(plan) * plan->slices * rails * hops,
                           (double)plan->collective.size_bytes * hops};
}

/* `nic` is the child's, or NV_NONE if it is a switch. The way up from a GPU pays the transport's costs for
 * both ways. */
static void join_switch(nv_program *program, nv_tree_member child, nv_tree_member parent, uint32_t nic)
{
    uint32_t below = program->blocks.items[child.up].place, above = program->blocks.items[parent.up].place;
    uint32_t port = nic == NV_NONE ? below : nic;
    nv_pipe_spec spec = {.path = {.from = below, .to = above, .from_nic = port, .to_nic = above},
                         .engine = NV_ENGINE_COPY};
    if (nic == NV_NONE)
        nv_program_add_pipe(program, child.up, parent.up, &spec);
    else
        nv_program_join(program, child.up, parent.up, spec.path);
    spec.path = (nv_path_request){.from = above, .to = below, .from_nic = above, .to_nic = port};
    nv_program_add_pipe(program, parent.down, child.down, &spec);
}

void nv_sharp_wire(nv_program *program, const nv_sharp_head *heads, uint32_t rail)
{
    nv_paths *paths = program->connections->paths;
    uint32_t head_count = program->plan->communicator->island_count;
    uint32_t root = find_root(paths, heads, head_count, rail);
    if (root == NV_NONE) {
        program->failed =
            program->failed ||
            !nv_fail(program->error, NV_BAD_INPUT,
                     "CollNet: no switch that reduces reaches all the NICs of rail %u; try --algo auto",
                     rail);
        return;
    }
    nv_thread_block engine = program->blocks.items[heads[0].member.up];
    engine = (nv_thread_block){.rank = NV_NONE,
                               .step_count = engine.step_count,
                               .shards = engine.shards,
                               .begin_share = engine.begin_share,
                               .end_share = engine.end_share};
    nv_map adders = {0}; /* by switch. Its multicasting thread block is the next, except at the root */
    for (uint32_t i = 0; i < head_count; i++) {
        nv_tree_member child = heads[i].member;
        bool known = false;
        for (uint32_t device = heads[i].nic; device != root && !known; device = engine.place) {
            engine.place = find_parent(paths, device, root);
            uint32_t adder = nv_map_get(&adders, engine.place);
            known = adder != NV_NONE;
            if (!known) {
                adder = nv_program_add_block(program, &engine);
                program->blocks.items[adder].operand_gbs = nv_corrected_sharp_gbs(program->plan);
                nv_map_put(&adders, engine.place, adder);
                if (engine.place != root)
                    nv_program_add_block(program, &engine);
            }
            nv_tree_member parent = {adder, adder + (engine.place != root)};
            join_switch(program, child, parent, device == heads[i].nic ? device : NV_NONE);
            child = parent;
        }
    }
    nv_map_free(&adders);
}

/* A switch adds on all its ports at once, so its rate is that of one input. */
bool nv_sharp_step(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                   nv_step *step)
{
    bool has_data = nv_relay_step(program, block, loop, index, step);
    if (block->operand_gbs > 0)
        step->busy_ps = nv_transfer_ps((double)nv_step_bytes(step), block->operand_gbs);
    return has_data;
}
