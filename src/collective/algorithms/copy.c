/* p2p: a copy engine moves data between two memories, with no protocol. */
#include "collective/algorithms/algorithm.h"

enum {
    /* The copy is one stream. It is cut into pieces only so that the repeats of a long one can be skipped. */
    PIECE_BYTES = 16 << 20,
    /* A copy engine reads twice as much with one request as a GPU's cores do. */
    READ_DIVISOR = 2,
};

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    double hops = 0;
    if (!nv_plan_pair_hops(plan, paths, &hops, error))
        return false;
    plan->collective.proto = NV_PROTO_SIMPLE;
    const nv_topology *topology = nv_paths_topology(paths);
    plan->setup_ps = nv_device_at(topology, topology->gpus[0]).spec->copy_start_ps;
    plan->channels = 1;
    plan->loop_bytes = PIECE_BYTES;
    plan->load = (nv_load){(double)nv_plan_loops(plan) * hops, (double)plan->shard_bytes * hops};
    return true;
}

static void wire(nv_program *program)
{
    const nv_collective *collective = &program->plan->collective;
    nv_thread_block source = nv_program_gpu_block(program, 0, 0, 1);
    nv_thread_block destination = nv_program_gpu_block(program, 1, 0, 1);
    source.actions = NV_STEP_OWN;
    destination.actions = NV_STEP_STORE;
    nv_pipe_spec spec = {
        .path = nv_path_between(source.place, destination.place),
        .kind = NV_PIPE_STORES,
        .engine = NV_ENGINE_COPY,
        .request_divisor = collective->read ? READ_DIVISOR : 0,
    };
    uint32_t from = nv_program_add_block(program, &source);
    nv_program_add_pipe(program, from, nv_program_add_block(program, &destination), &spec);
}

const nv_kernel nv_copy_kernel = {shape, wire, nv_relay_step};
