/* Every rank sends straight to the ranks that need its data. all_reduce takes two hops: each rank sums one
 * block, and sends the sum to all. A group of one rank only copies, whatever algorithm was asked for. */
#include "collective/program.h"

typedef enum {
    DEAL,    /* sends each other rank that rank's block */
    SUM,     /* its own block, from all who sent it; then on to all who need it */
    COLLECT, /* the other ranks' blocks */
} phase;

static bool is_rooted(const nv_collective *collective)
{
    return collective->kind == NV_BROADCAST || collective->kind == NV_REDUCE;
}

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    const nv_collective *collective = &plan->collective;
    double pairs = collective->rank_count - 1;
    if (!is_rooted(collective)) {
        if (!nv_plan_check_all_pairs(plan, error))
            return false;
        plan->block_count = collective->rank_count;
        plan->block_bytes = nv_divide_up(collective->size_bytes, collective->rank_count);
        pairs *= collective->rank_count * (collective->kind == NV_ALL_REDUCE ? 2.0 : 1.0);
    }
    double hops = 0;
    if (!nv_plan_pair_hops(plan, paths, &hops, error))
        return false;
    plan->load =
        (nv_load){(double)nv_plan_loops(plan) * pairs * hops, (double)plan->block_bytes * pairs * hops};
    return true;
}

static void wire_rooted(nv_program *program)
{
    const nv_collective *collective = &program->plan->collective;
    bool broadcast = collective->kind == NV_BROADCAST;
    for (uint32_t rank = 0; rank < collective->rank_count; rank++) {
        nv_thread_block worker = nv_program_gpu_worker(program, rank, 0, 1);
        worker.actions = broadcast ? NV_STEP_STORE : NV_STEP_OWN;
        if (rank == collective->root)
            worker.actions = NV_STEP_OWN | NV_STEP_STORE;
        nv_program_add_worker(program, &worker);
    }
    for (uint32_t rank = 0; rank < collective->rank_count; rank++) {
        if (rank != collective->root)
            nv_program_join(program, broadcast ? collective->root : rank, broadcast ? rank : collective->root,
                            nv_path_between(0, 0));
    }
}

static void wire_all_pairs(nv_program *program)
{
    uint32_t rank_count = program->plan->collective.rank_count;
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        nv_thread_block worker = nv_program_gpu_worker(program, rank, 0, 1);
        worker.step_count = COLLECT + 1;
        worker.share = nv_block(rank);
        nv_program_add_worker(program, &worker);
    }
    nv_path_request path = nv_path_between(0, 0);
    path.pxn = program->plan->nccl->use_pxn;
    for (uint32_t offset = 1; offset < rank_count; offset++) {
        for (uint32_t rank = 0; rank < rank_count; rank++)
            nv_program_join(program, rank, (rank + offset) % rank_count, path);
    }
}

static void wire(nv_program *program)
{
    if (is_rooted(&program->plan->collective))
        wire_rooted(program);
    else
        wire_all_pairs(program);
    /* A worker's outputs share its channels. */
    for (uint32_t i = 0; i < program->workers.count; i++)
        program->workers.items[i].rate_gbs /= NV_MAX(1, program->workers.items[i].output_count);
}

static bool step_at(const nv_program *program, const nv_thread_block *worker, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    const nv_plan *plan = program->plan;
    if (is_rooted(&plan->collective))
        return nv_relay_step(program, worker, loop, index, step);

    uint32_t senders = plan->collective.kind == NV_ALL_GATHER ? 0 : worker->input_count;
    uint32_t receivers = plan->collective.kind == NV_REDUCE_SCATTER ? 0 : worker->output_count;
    nv_step_take_share(step, plan, worker, loop);
    step->blocks = (nv_blocks){worker->blocks.key - worker->share.key, worker->blocks.count - 1};
    if (index == DEAL) {
        step->output_count = senders;
        step->actions = NV_STEP_OWN | NV_STEP_SPLIT;
    } else if (index == SUM) {
        step->blocks = worker->share;
        step->input_count = senders;
        step->output_count = receivers;
        step->actions = NV_STEP_OWN | NV_STEP_STORE;
    } else {
        step->input_count = receivers;
        step->actions = NV_STEP_JOIN | NV_STEP_STORE;
    }
    /* The rate is per peer, and so is the time. */
    if (step->output_count == 0 || worker->stages)
        step->busy_ps = nv_transfer_ps((double)(step->end - step->begin), worker->rate_gbs);
    return index == SUM || step->input_count + step->output_count > 0;
}

const nv_algorithm nv_direct_algorithm = {shape, wire, step_at};
