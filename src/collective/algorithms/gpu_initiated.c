/* alltoall as DeepEP's low-latency kernels run it. The GPU posts its own RDMA writes, to all peers at once
 * and through its own NIC, so no host thread, fence or PXN takes part. Peers in its NVLink domain get plain
 * stores. The receiver then copies each part from the landing buffer to its output. */
#include "collective/algorithms/algorithm.h"

enum {
    /* A part is one stream of writes. It is cut into pieces only so that the repeats of a long one can be
     * skipped. */
    PIECE_BYTES = 4 << 20,
};

enum {
    ROLE_RECEIVE,
    ROLE_SEND,
};

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    /* The parts and the load are those of NCCL's exchange, which cuts the size up itself. */
    plan->shard_count = 1;
    plan->shard_bytes = plan->collective.size_bytes;
    if (!nv_exchange_kernel.shape(plan, paths, error))
        return false;
    const nv_nccl_spec *nccl = plan->nccl;
    uint64_t loops = nv_plan_loops(plan);
    plan->loop_bytes = PIECE_BYTES;
    plan->load.message_hops *= (double)nv_plan_loops(plan) / (double)NV_MAX(loops, 1);
    plan->sends_to_all_at_once = true;
    plan->channels = 1;
    plan->channel_gbs = nccl->unpack_gbs;
    plan->sending_gbs = 0;
    plan->setup_ps =
        (plan->collective.graph ? nccl->graph_launch_ps : nccl->launch_ps) + nccl->dispatch_setup_ps;
    return true;
}

static void wire(nv_program *program)
{
    const nv_collective *collective = &program->plan->collective;
    const uint32_t *islands = program->plan->communicator->islands;
    uint32_t rank_count = collective->rank_count;
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        nv_thread_block block = nv_program_gpu_block(program, rank, 0, 1);
        block.step_count = rank_count;
        nv_program_add_block(program, &block);
        block.role = ROLE_SEND;
        block.rate_gbs = 0;
        nv_program_add_block(program, &block);
    }
    for (uint32_t round = 1; round < rank_count; round++) {
        for (uint32_t i = 0; i < nv_plan_sender_count(program->plan); i++) {
            uint32_t from = nv_plan_sender(program->plan, i), to = (from + round) % rank_count;
            nv_pipe_spec spec = {.path = nv_path_between(collective->devices[from], collective->devices[to]),
                                 .engine = islands[from] == islands[to] ? NV_ENGINE_SM : NV_ENGINE_COPY};
            nv_program_add_pipe(program, 2 * from + ROLE_SEND, 2 * to + ROLE_RECEIVE, &spec);
        }
    }
}

/* Round d goes to the rank d places on. A rank's own part, round 0, is copied last, since the receiving phase
 * begins only when the sending is over. */
static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    const nv_plan *plan = program->plan;
    uint32_t rank_count = plan->collective.rank_count;
    bool sends = block->role == ROLE_SEND;
    uint32_t round = sends ? index : rank_count - 1 - index;
    uint32_t from = sends ? block->rank : (block->rank + rank_count - round) % rank_count;
    uint32_t to = (from + round) % rank_count;
    if (round == 0)
        step->actions = NV_STEP_OWN | NV_STEP_STORE;
    else if (sends)
        *step =
            (nv_step){.first_output = round - 1, .output_count = 1, .actions = NV_STEP_OWN, .posted = true};
    else
        *step = (nv_step){.first_input = round - 1, .input_count = 1, .actions = NV_STEP_STORE};

    uint64_t pair_bytes = nv_plan_pair_bytes(plan, from, to);
    step->shards = nv_shard(to);
    step->end = NV_MIN(plan->loop_bytes, pair_bytes - NV_MIN(pair_bytes, loop * plan->loop_bytes));
    if (!sends)
        nv_step_pay_copy(step, block);
    return step->end > 0 && !(sends && round == 0);
}

static const char *refuse(const nv_plan *plan)
{
    if (plan->collective.kind != NV_ALLTOALL)
        return "it runs only alltoall";
    return plan->communicator->island_count == 1 || plan->nccl->transport == NV_TRANSPORT_VERBS
               ? NULL
               : "a GPU drives only NICs of nccl.transport=verbs";
}

static const nv_kernel kernel = {shape, wire, step_at};
const nv_algorithm nv_gpu_initiated_algorithm = {refuse,
                                                 .kernel = &kernel,
                                                 .simple_only = "gpu_initiated sends no flags with its data",
                                                 .on_request = true,
                                                 .all_pairs = true,
                                                 .exchanges = true};
