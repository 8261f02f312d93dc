/* Reduction and multicast in the NVSwitches. Each shard of the data has a head: a GPU that reads the shard,
 * summed on its way by the switches, and writes it back to all at once. So data makes four trips:
 *
 *     every GPU -> top switch (summed) -> head -> top switch (joined) -> every GPU
 *
 * reduce_scatter makes the first two, all_gather the last two. Across islands, the heads of one shard reduce
 * it over two binary trees in between. Each trip's requests or acknowledgements load the opposite direction.
 */
#include "collective/algorithms/tree.h"

#include "collective/nccl/graphs.h"

#include <math.h>

enum {
    KIB = 1024,
    MIN_CHUNK_BYTES = 16384,
    /* A real switch forwards each packet at once, where a simulated one waits for a whole message. Cutting a
     * chunk into slices keeps that wait short. */
    MAX_SLICES = 8,
    MIN_SLICE_BYTES = 262144,
};

typedef enum {
    ROLE_HEAD,
    ROLE_SCATTER, /* copies a GPU's input to the buffer that the switches read */
    ROLE_GATHER,  /* copies from the buffer that they wrote to its output */
    ROLE_SUM,
    ROLE_FORWARD,
} role;

/* A reducer's thread block for each of the four trips. At the top, `scatter` is `sum` and `join` is
 * `multicast`. */
typedef struct {
    uint32_t sum, scatter, join, multicast;
} reducer_blocks;

static uint32_t tree_count(const nv_plan *plan)
{
    return plan->communicator->island_count > 1 && plan->channels > 1 ? 2 : 1;
}

typedef struct {
    uint32_t channels;
    int64_t chunk_bytes;      /* that the buffers hold */
    int64_t tree_chunk_bytes; /* the most across nodes, or 0 for the usual */
} nvls_tuning;

/* NCCL tunes Blackwell's trees by the node's size and its NICs. */
static nvls_tuning tune_blackwell_trees(const nv_communicator *group)
{
    uint32_t local = group->smallest_island;
    bool fast = group->nic_gbs >= 96, near = !group->over_c2c && !group->nic_beyond_cpu;
    int64_t usual = 128L * KIB;
    if (group->nic_gbs < 48)
        return (nvls_tuning){32, usual, 0};
    if (group->island_count == 2 && local <= 4)
        return (nvls_tuning){32, 2 * usual, 2 * usual};
    if (group->island_count == 2)
        return (nvls_tuning){32, usual, local >= 16 || (local <= 8 && near && !fast) ? usual / 2 : usual};
    if (!fast)
        return (nvls_tuning){24, usual, near ? usual / 2 : usual};
    if (local <= 8)
        return (nvls_tuning){24, 2 * usual, 2 * usual};
    return (nvls_tuning){32, usual, local < 32 ? usual : usual / 2};
}

static nvls_tuning tune(const nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    const nv_env *env = &plan->nccl->env;
    nvls_tuning tuning = {16, 128L * KIB, 0};
    if (group->architecture >= NV_BLACKWELL && group->island_count > 1 && !nv_plan_before(plan, 30))
        tuning = tune_blackwell_trees(group);
    else if (group->architecture >= NV_BLACKWELL)
        tuning.channels = group->island_count > 1 || nv_plan_before(plan, 27) ? 32 : 24;

    tuning.channels = nv_bound_thread_blocks(
        plan->nccl, (uint32_t)nv_env_number(env, "NCCL_NVLS_NCHANNELS", tuning.channels));
    if (plan->nccl->nvls_channels)
        tuning.channels = plan->nccl->nvls_channels;
    tuning.chunk_bytes = nv_env_number(env, "NCCL_NVLS_CHUNKSIZE", tuning.chunk_bytes);
    if (tuning.tree_chunk_bytes == 0)
        tuning.tree_chunk_bytes = group->island_count >= 4 ? 64L * KIB : tuning.chunk_bytes;
    tuning.tree_chunk_bytes = nv_env_number(env, "NCCL_NVLSTREE_MAX_CHUNKSIZE", tuning.tree_chunk_bytes);
    return tuning;
}

/* NCCL shrinks the chunks until there are enough loops to keep the stages busy together. */
static uint64_t chunk_bytes_of(const nv_plan *plan, nvls_tuning tuning)
{
    static const struct {
        uint32_t loops, chunk_kib; /* with fewer loops, the chunk is at most this */
    } rules[2][4] = {{{64, 64}, {8, 32}, {2, 16}}, {{32, 256}, {16, 128}, {4, 64}, {1, 32}}};
    bool tree = plan->communicator->island_count > 1;
    uint64_t chunk_bytes = NV_MIN((uint64_t)tuning.chunk_bytes,
                                  tree ? (uint64_t)tuning.tree_chunk_bytes : nv_plan_step_bytes(plan));
    for (size_t i = 0; i < NV_COUNT(rules[0]); i++)
        if (plan->shard_bytes < chunk_bytes * plan->channels * rules[tree][i].loops)
            chunk_bytes = NV_MIN(chunk_bytes, (uint64_t)rules[tree][i].chunk_kib * KIB);
    return chunk_bytes;
}

/* What a GPU's channels copy to or from the multicast buffer in a second. */
static double copy_gbs(const nv_plan *plan)
{
    double share = plan->communicator->island_count > 1 ? plan->nccl->nvls_tree_share : 1;
    return plan->channels * plan->nccl->nvls_channel_gbs * share;
}

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    (void)paths;
    (void)error;
    const nv_communicator *group = plan->communicator;
    nvls_tuning tuning = tune(plan);
    plan->channels = nv_tuner_channels(plan, tuning.channels);
    plan->setup_ps -= plan->nccl->simple.setup_ps;
    plan->shard_count = plan->collective.kind == NV_ALL_REDUCE ? group->nvls_heads : group->smallest_island;
    plan->sending_gbs = copy_gbs(plan) * (plan->shard_count + 1) / plan->shard_count;
    plan->shard_bytes = nv_divide_up(plan->collective.size_bytes, plan->shard_count);
    plan->loop_bytes = plan->channels * chunk_bytes_of(plan, tuning);

    uint64_t slices = NV_MIN(plan->loop_bytes, plan->shard_bytes) * plan->shard_count / MIN_SLICE_BYTES;
    /* Between islands NCCL itself sends whole chunks, so they are not sliced. */
    plan->slices = group->island_count > 1 ? 1 : (uint32_t)NV_MAX(1, NV_MIN(slices, MAX_SLICES));
    plan->slots *= plan->slices;

    double trips = nv_collectives[plan->collective.kind].passes;
    double switch_links = group->rank_count + group->reducers.count - group->island_count;
    double network_links = 2.0 * (group->island_count - 1) * plan->shard_count * 4;
    plan->load.message_hops = (double)nv_plan_loops(plan) * plan->slices * tree_count(plan) *
                              (4 * trips * switch_links + network_links);
    plan->load.byte_hops =
        (double)plan->shard_bytes * (2 * trips * switch_links * (plan->shard_count + 1) + network_links);
    return true;
}

static void add_trip(nv_program *program, uint32_t from, uint32_t to, int64_t step_ps)
{
    const nv_thread_block *sender = &program->blocks.items[from];
    nv_pipe_spec spec = {
        .path = nv_path_between(sender->place, program->blocks.items[to].place),
        .kind = sender->role == ROLE_SCATTER ? NV_PIPE_STAGED : NV_PIPE_STORES,
        .engine = NV_ENGINE_SM,
        .request_divisor = 1,
        .step_ps = step_ps,
    };
    nv_program_add_pipe(program, from, to, &spec);
}

static bool reduces(const nv_plan *plan)
{
    return plan->collective.kind != NV_ALL_GATHER;
}

static bool multicasts(const nv_plan *plan)
{
    return plan->collective.kind != NV_REDUCE_SCATTER;
}

/* Adds a reducer's thread blocks, which carry the same part of each loop as `like`. `owned` are the shards
 * whose heads are below the reducer. */
static reducer_blocks add_reducer(nv_program *program, const nv_reducer *reducer, nv_thread_block like,
                                  nv_shards owned)
{
    bool top = reducer->parent == NV_NONE;
    nv_thread_block whole = like;
    whole.place = reducer->place;
    whole.rank = NV_NONE;
    whole.role = ROLE_FORWARD;
    whole.rate_gbs = 0;
    nv_thread_block part = whole;
    part.shards = part.owned = owned;

    reducer_blocks blocks = {NV_NONE, NV_NONE, NV_NONE, NV_NONE};
    if (reduces(program->plan)) {
        nv_thread_block sum = whole;
        sum.role = ROLE_SUM;
        sum.operand_gbs = reducer->reduce_gbs * (like.end_share - like.begin_share);
        sum.actions = top ? NV_STEP_SPLIT : 0;
        blocks.sum = blocks.scatter = nv_program_add_block(program, &sum);
        part.actions = NV_STEP_SPLIT;
        if (!top && owned.count)
            blocks.scatter = nv_program_add_block(program, &part);
    }
    if (multicasts(program->plan)) {
        whole.actions = top ? NV_STEP_JOIN : 0;
        blocks.multicast = blocks.join = nv_program_add_block(program, &whole);
        part.actions = NV_STEP_JOIN;
        if (!top && owned.count)
            blocks.join = nv_program_add_block(program, &part);
    }
    return blocks;
}

/* The shard that a rank is the head of, or NV_NONE. Heads are spread over the node, as its NICs are. */
static uint32_t headed_shard(const nv_plan *plan, uint32_t rank)
{
    uint32_t stride = plan->communicator->smallest_island / plan->shard_count;
    uint32_t local_rank = plan->communicator->local_ranks[rank];
    return local_rank % stride == 0 && local_rank / stride < plan->shard_count ? local_rank / stride
                                                                               : NV_NONE;
}

static reducer_blocks *wire_switches(nv_program *program, nv_thread_block like)
{
    const nv_plan *plan = program->plan;
    const nv_communicator *group = plan->communicator;
    const nv_reducer *reducers = group->reducers.items;
    nv_shards *owned = NV_NEW(nv_shards, group->reducers.count);
    for (uint32_t rank = 0; rank < group->rank_count; rank++) {
        uint32_t shard = headed_shard(plan, rank);
        for (uint32_t i = group->rank_reducers[rank]; i != NV_NONE && shard != NV_NONE;
             i = reducers[i].parent)
            owned[i] = nv_shards_with(owned[i], nv_shard(shard));
    }

    reducer_blocks *blocks = NV_NEW(reducer_blocks, group->reducers.count);
    for (uint32_t i = group->reducers.count; i-- > 0;) {
        blocks[i] = add_reducer(program, &reducers[i], like, owned[i]);
        if (reducers[i].parent == NV_NONE)
            continue;
        const reducer_blocks *above = &blocks[reducers[i].parent];
        if (reduces(plan))
            add_trip(program, blocks[i].sum, above->sum, 0);
        if (reduces(plan) && owned[i].count)
            add_trip(program, above->scatter, blocks[i].scatter, 0);
        if (multicasts(plan) && owned[i].count)
            add_trip(program, blocks[i].join, above->join, 0);
        if (multicasts(plan))
            add_trip(program, above->multicast, blocks[i].multicast, 0);
    }
    free(owned);
    return blocks;
}

static void wire_copies(nv_program *program, nv_thread_block block, const reducer_blocks *above)
{
    const nv_plan *plan = program->plan;
    block.rate_gbs = (block.end_share - block.begin_share) * copy_gbs(plan);
    if (reduces(plan)) {
        block.role = ROLE_SCATTER;
        block.actions = NV_STEP_OWN;
        add_trip(program, nv_program_add_block(program, &block), above->sum, plan->nccl->nvls_step_ps);
    }
    if (multicasts(plan)) {
        block.role = ROLE_GATHER;
        block.actions = NV_STEP_STORE;
        add_trip(program, above->multicast, nv_program_add_block(program, &block), plan->nccl->nvls_step_ps);
    }
}

static nv_tree_member wire_head(nv_program *program, nv_thread_block block, const reducer_blocks *above,
                                bool root)
{
    const nv_plan *plan = program->plan;
    block.shards = block.owned = nv_shard(headed_shard(plan, block.rank));
    block.actions = (reduces(plan) ? 0U : NV_STEP_OWN) | (multicasts(plan) ? 0U : NV_STEP_STORE);
    nv_tree_member head = nv_tree_add_member(program, block, root);
    if (reduces(plan))
        add_trip(program, above->scatter, head.up, 0);
    if (multicasts(plan))
        add_trip(program, head.down, above->join, 0);
    return head;
}

static void wire_half(nv_program *program, bool second, double begin_share, double end_share)
{
    const nv_plan *plan = program->plan;
    const nv_communicator *group = plan->communicator;
    reducer_blocks *switches =
        wire_switches(program, nv_program_gpu_block(program, 0, begin_share, end_share));
    nv_tree_member *heads = NV_NEW(nv_tree_member, (size_t)group->island_count * plan->shard_count);
    for (uint32_t rank = 0; rank < group->rank_count; rank++) {
        nv_thread_block block = nv_program_gpu_block(program, rank, begin_share, end_share);
        const reducer_blocks *above = &switches[group->rank_reducers[rank]];
        wire_copies(program, block, above);
        uint32_t island = group->islands[rank];
        bool root = nv_double_tree_parent(island, group->island_count, second) == NV_NONE;
        if (headed_shard(plan, rank) != NV_NONE)
            heads[island * plan->shard_count + headed_shard(plan, rank)] =
                wire_head(program, block, above, root);
    }
    for (uint32_t island = 0; island < group->island_count; island++) {
        uint32_t parent = nv_double_tree_parent(island, group->island_count, second);
        for (uint32_t shard = 0; shard < plan->shard_count && parent != NV_NONE; shard++)
            nv_tree_join(program, heads[island * plan->shard_count + shard],
                         heads[parent * plan->shard_count + shard], nv_path_between(0, 0));
    }
    free(heads);
    free(switches);
}

static void wire(nv_program *program)
{
    double count = tree_count(program->plan);
    for (uint32_t tree = 0; tree < count; tree++)
        wire_half(program, tree == 1, tree / count, (tree + 1) / count);
    nv_program_share_proxies(program);
}

/* A GPU copies a whole loop, one head's shard after another, before it signals or after it is signalled. */
static int64_t copy_ps(const nv_plan *plan, const nv_thread_block *block, uint64_t loop, const nv_step *slice)
{
    nv_step whole = {.shards = block->shards};
    nv_step_take_share(&whole, plan, block, loop);
    if (block->role == ROLE_SCATTER ? slice->begin != whole.begin : slice->end != whole.end)
        return 0;
    /* NCCL fills the smallest chunk before it gives the next head any data. */
    double chunks = (double)nv_step_bytes(&whole) * tree_count(plan) / plan->channels / MIN_CHUNK_BYTES;
    return (int64_t)fmin(plan->shard_count, ceil(chunks)) * plan->nccl->nvls_head_ps +
           nv_transfer_ps((double)nv_step_bytes(&whole), block->rate_gbs);
}

static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    if (!nv_relay_step(program, block, loop, index, step))
        return false;
    if (block->role == ROLE_SCATTER || block->role == ROLE_GATHER)
        step->busy_ps = copy_ps(program->plan, block, loop, step);
    else if (block->operand_gbs > 0)
        step->busy_ps = nv_transfer_ps((double)nv_step_bytes(step) * step->input_count, block->operand_gbs);
    return true;
}

static const char *refuse_nvls(const nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    nv_collective_kind kind = plan->collective.kind;
    if (kind != NV_ALL_REDUCE && kind != NV_ALL_GATHER && kind != NV_REDUCE_SCATTER)
        return "it runs only all_reduce, all_gather and reduce_scatter";
    if (group->no_nvls || group->island_count == 1)
        return group->no_nvls;
    return "these GPUs span several NVLink domains, which nvls_tree can join for all_reduce";
}

static const char *refuse_nvls_tree(const nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    if (plan->collective.kind != NV_ALL_REDUCE)
        return "it runs only all_reduce";
    if (group->no_nvls || group->island_count > 1)
        return group->no_nvls;
    return "these GPUs share one NVLink domain, where nvls does the same";
}

/* ---- NCCL's estimate, for the tuner ---- */

static double latency_us(const nv_plan *plan)
{
    uint32_t nodes = plan->communicator->island_count;
    double local_us = nv_plan_before(plan, 21) ? 23 : 25;
    if (nv_plan_before(plan, 19))
        return local_us + 2 * (nodes - 1) * 19;
    return local_us + 2 * floor(log2(nodes)) * (plan->nccl->version < NV_NCCL(28, 7) ? 14 : 20.9);
}

/* Before 2.28, a flat share of the heads' planned rate. */
static double earlier_algbw_gbs(const nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    double heads = group->nvls_heads, head_gbs = group->planned_head_gbs;
    if (plan->collective.kind != NV_ALL_REDUCE)
        return nv_plan_before(plan, 19) ? 0 : head_gbs * (nv_plan_before(plan, 27) ? heads : heads - 1);
    if (group->island_count > 2)
        head_gbs = fmin(head_gbs, group->planned_nic_gbs / 2);
    return heads * head_gbs * 5 / 6;
}

static double algbw_gbs(const nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    const nv_tuning_spec *tuning = &plan->nccl->tuning;
    double heads = group->nvls_heads;
    double head_gbs = group->planned_head_gbs * tuning->nvls_share * (heads - 1) / heads;
    if (plan->collective.kind != NV_ALL_REDUCE)
        return head_gbs * heads * (group->rank_count - 1) / group->rank_count;

    /* The reduction and the multicast overlap. Between two nodes the data crosses the network once, and not
     * twice. */
    head_gbs = fmin(2 * head_gbs, tuning->nvls_gbs[nv_tuner_node_band(plan)]);
    if (group->island_count > 1)
        head_gbs = fmin(head_gbs, group->planned_nic_gbs * (group->island_count == 2 ? 2 : 1));
    if (group->island_count > 1 && group->architecture >= NV_BLACKWELL &&
        group->cpu_vendor != NV_VENDOR_ARM && !nv_plan_before(plan, 29))
        head_gbs *= nv_tuner_tree_dip(plan, NV_PROTO_SIMPLE);
    return heads * head_gbs * group->rank_count / nv_tuner_ring_steps(plan);
}

static nv_estimate estimate(const nv_plan *plan, nv_proto proto)
{
    (void)proto;
    const nv_communicator *group = plan->communicator;
    if (plan->collective.kind != NV_ALL_REDUCE && group->nvls_heads < group->rank_count)
        return (nv_estimate){0}; /* every rank would have to be a head */
    return (nv_estimate){latency_us(plan),
                         nv_plan_before(plan, 28) ? earlier_algbw_gbs(plan) : algbw_gbs(plan)};
}

static const char SIMPLE_ONLY[] = "NVLS runs only the simple protocol";
static const nv_kernel kernel = {shape, wire, step_at};
const nv_algorithm nv_nvls_algorithm = {refuse_nvls, estimate, &kernel, .simple_only = SIMPLE_ONLY,
                                        .in_switch = true};
const nv_algorithm nv_nvls_tree_algorithm = {refuse_nvls_tree, estimate, &kernel, .simple_only = SIMPLE_ONLY,
                                             .in_switch = true};
