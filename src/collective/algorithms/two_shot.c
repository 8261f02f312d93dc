/* Two trips between two barriers: each rank sums one shard of all the inputs, and writes the sum to all the
 * outputs. all_gather makes only the second trip, and reduce_scatter the first.
 *
 * Where one level of NVSwitches can, it adds and multicasts for all_reduce, as in nvls.c, but straight
 * between the ranks' own buffers. Otherwise the data moves as in direct.c. */
#include "collective/algorithms/symmetric.h"

enum {
    BARRIERS = 2,
    /* A real switch forwards each packet at once, where a simulated one waits for a whole message. */
    MAX_SLICES = 8,
    MIN_SLICE_BYTES = 65536,
    MIN_MULTIMEM_RANKS = 3,
};

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    const nv_communicator *group = plan->communicator;
    nv_symmetric_launch(plan);
    plan->setup_ps += BARRIERS * plan->nccl->barrier_ps;
    if (plan->collective.kind != NV_ALL_REDUCE || plan->collective.gpu_reduces || group->no_nvls ||
        group->reducers.count > 1 || group->rank_count < MIN_MULTIMEM_RANKS) {
        plan->kernel = nv_direct_algorithm.kernel;
        return plan->kernel->shape(plan, paths, error);
    }
    plan->shard_count = group->rank_count;
    plan->shard_bytes = nv_divide_up(plan->collective.size_bytes, plan->shard_count);
    plan->channel_gbs = plan->nccl->multimem_gbs / plan->channels;
    plan->sending_gbs = plan->channels * plan->channel_gbs * (group->rank_count + 1) / group->rank_count;
    plan->slices = (uint32_t)NV_MAX(1, NV_MIN(plan->collective.size_bytes / MIN_SLICE_BYTES, MAX_SLICES));
    plan->slots *= plan->slices;
    plan->load.message_hops = (double)nv_plan_loops(plan) * plan->slices * 8 * group->rank_count;
    plan->load.byte_hops = (double)plan->shard_bytes * 4 * group->rank_count * (group->rank_count + 1);
    return true;
}

/* Its requests or acknowledgements load the opposite direction. */
static void add_trip(nv_program *program, uint32_t from, uint32_t to)
{
    const nv_thread_block *blocks = program->blocks.items;
    nv_pipe_spec spec = {.path = nv_path_between(blocks[from].place, blocks[to].place),
                         .engine = NV_ENGINE_SM,
                         .request_divisor = 1};
    nv_program_add_pipe(program, from, to, &spec);
}

static void wire(nv_program *program)
{
    const nv_communicator *group = program->plan->communicator;
    nv_thread_block engine = nv_program_gpu_block(program, 0, 0, 1);
    engine.place = group->reducers.items[0].place;
    engine.rank = NV_NONE;
    engine.rate_gbs = 0;
    engine.actions = NV_STEP_JOIN;
    uint32_t multicast = nv_program_add_block(program, &engine);
    engine.actions = NV_STEP_SPLIT;
    engine.operand_gbs = group->reducers.items[0].reduce_gbs;
    uint32_t sum = nv_program_add_block(program, &engine);

    for (uint32_t rank = 0; rank < group->rank_count; rank++) {
        nv_thread_block block = nv_program_gpu_block(program, rank, 0, 1);
        block.actions = NV_STEP_OWN;
        add_trip(program, nv_program_add_block(program, &block), sum);
        block.rate_gbs = 0; /* the loads set the pace, and nothing is copied afterwards */
        block.actions = NV_STEP_STORE;
        add_trip(program, multicast, nv_program_add_block(program, &block));
        block.actions = 0;
        block.shards = block.owned = nv_shard(rank);
        uint32_t head = nv_program_add_block(program, &block);
        add_trip(program, sum, head);
        add_trip(program, head, multicast);
    }
}

static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    bool has_data = nv_relay_step(program, block, loop, index, step);
    if (block->operand_gbs > 0)
        step->busy_ps = nv_transfer_ps((double)nv_step_bytes(step) * step->input_count, block->operand_gbs);
    return has_data;
}

static const nv_kernel kernel = {shape, wire, step_at};
const nv_algorithm nv_two_shot_algorithm = {nv_symmetric_refuse, .kernel = &kernel,
                                            .simple_only = "two_shot sends no flags with its data",
                                            .on_request = true, .all_pairs = true};
