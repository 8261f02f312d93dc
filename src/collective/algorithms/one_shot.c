/* One trip and no barrier: each rank pushes its data to all who need it, and they poll for it. For all_reduce
 * that is the whole input to every peer, so it suits small sizes.
 *
 * With ll a flag travels beside each word, as in NCCL's symmetric kernels. With simple the data travels bare,
 * as in serving engines: it overwrites a sentinel value, which each call must put back for a later one. */
#include "collective/algorithms/symmetric.h"

enum {
    PUSH,
    SUM
};

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    const nv_collective *collective = &plan->collective;
    nv_symmetric_launch(plan);
    if (collective->proto == NV_PROTO_SIMPLE)
        plan->setup_ps += plan->nccl->sentinel_reset_ps;
    if (collective->kind != NV_ALL_REDUCE) {
        plan->kernel = nv_direct_algorithm.kernel;
        return plan->kernel->shape(plan, paths, error);
    }
    double hops = 0;
    if (!nv_plan_check_all_pairs(plan, error) || !nv_plan_pair_hops(plan, paths, &hops, error))
        return false;
    hops *= (collective->rank_count - 1.0) * collective->rank_count;
    plan->load = (nv_load){(double)nv_plan_loops(plan) * hops, (double)plan->shard_bytes * hops};
    return true;
}

static void wire(nv_program *program)
{
    const nv_collective *collective = &program->plan->collective;
    uint32_t rank_count = collective->rank_count;
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        nv_thread_block block = nv_program_gpu_block(program, rank, 0, 1);
        block.step_count = SUM + 1;
        block.rate_gbs /= rank_count - 1; /* for each peer */
        nv_program_add_block(program, &block);
    }
    for (uint32_t offset = 1; offset < rank_count; offset++) {
        for (uint32_t from = 0; from < rank_count; from++) {
            uint32_t to = (from + offset) % rank_count;
            nv_pipe_spec spec = {.path = nv_path_between(collective->devices[from], collective->devices[to]),
                                 .engine = NV_ENGINE_SM};
            nv_program_add_pipe(program, from, to, &spec);
        }
    }
}

/* A thread adds each word as it arrives, so the sum takes no time of its own. */
static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    if (index == PUSH)
        *step = (nv_step){.output_count = block->output_count, .actions = NV_STEP_OWN};
    else
        *step = (nv_step){.input_count = block->input_count, .actions = NV_STEP_OWN | NV_STEP_STORE};
    step->shards = block->shards;
    nv_step_take_share(step, program->plan, block, loop);
    return true;
}

static const nv_kernel kernel = {shape, wire, step_at};
const nv_algorithm nv_one_shot_algorithm = {nv_symmetric_refuse, .kernel = &kernel, .on_request = true,
                                            .all_pairs = true};
