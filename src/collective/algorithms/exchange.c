/* alltoall and sendrecv, which NCCL runs as groups of sends and receives. Each rank has a sender and a
 * receiver. In every loop the sender passes one chunk to each peer, in the order of nccl/rounds.h.
 */
#include "collective/algorithms/algorithm.h"
#include "collective/nccl/corrections.h"

#include <math.h>

enum {
    NVLINK_CHUNK_BYTES = 524288,
    OTHER_CHUNK_BYTES = 131072,
    LL_LIMIT_BYTES = 16384, /* per channel */
    CHANNEL_WORKS = 8,      /* the rounds that one channel runs together */
    NETWORK_CHANNEL_GBS = 14,
    MAX_GATHERED = 8, /* the messages that a receiver takes as one */
    MAX_ROUNDS_AT_ONCE = 15,
};

enum {
    ROLE_RECEIVE,
    ROLE_SEND,
    ROLE_SEND_IN_TURN,
};

static uint32_t round_count(const nv_collective *collective)
{
    uint32_t others = collective->rank_count - 1;
    return collective->kind == NV_SENDRECV ? NV_MIN(others, 1) : others;
}

/* The sends and copies that each rank has going. */
static uint32_t work_count(const nv_collective *collective)
{
    return collective->kind == NV_SENDRECV ? 1 : collective->rank_count;
}

static uint32_t power_of_two_from(double value)
{
    uint32_t power = 1;
    while (power < value)
        power *= 2;
    return power;
}

/* Scales the weights so that ranks send the collective's size on average. */
static bool weigh_pairs(nv_plan *plan, nv_error *error)
{
    const nv_collective *collective = &plan->collective;
    uint32_t rank_count = collective->rank_count;
    double sum = 0;
    if (collective->shares) {
        for (size_t i = 0; i < (size_t)rank_count * rank_count; i++)
            sum += collective->shares[i] >= 0 ? collective->shares[i] / rank_count : (double)NAN;
    } else if (collective->skew >= 0) {
        plan->receiver_shares = NV_NEW(double, rank_count);
        for (uint32_t rank = 0; rank < rank_count; rank++) {
            plan->receiver_shares[rank] = pow(rank + 1, -collective->skew);
            sum += plan->receiver_shares[rank];
        }
    }
    plan->bytes_per_share = (double)collective->size_bytes / sum;
    if (sum > 0 && isfinite(sum) && isfinite(plan->bytes_per_share))
        return true;
    return nv_fail(
        error, NV_BAD_INPUT,
        "alltoall: its weights and skew must be finite and not negative, and some weight above zero");
}

static bool measure_parts(nv_plan *plan, nv_error *error)
{
    const nv_collective *collective = &plan->collective;
    if (collective->kind == NV_SENDRECV)
        return true;
    plan->shard_bytes /= collective->rank_count;
    if (!collective->shares && collective->skew == 0)
        return true;
    if (!weigh_pairs(plan, error))
        return false;

    uint64_t least_bytes = UINT64_MAX;
    plan->shard_bytes = 0;
    for (uint32_t from = 0; from < (collective->shares ? collective->rank_count : 1); from++) {
        for (uint32_t to = 0; to < collective->rank_count; to++) {
            uint64_t pair_bytes = nv_plan_pair_bytes(plan, from, to);
            plan->shard_bytes = NV_MAX(plan->shard_bytes, pair_bytes);
            least_bytes = pair_bytes ? NV_MIN(least_bytes, pair_bytes) : least_bytes;
        }
    }
    plan->ragged_bytes = plan->shard_bytes - NV_MIN(least_bytes, plan->shard_bytes);
    return true;
}

/* The most channels that one peer may have, which the pair with the worst path sets. */
static uint32_t most_peer_channels(const nv_plan *plan, uint32_t channels)
{
    const nv_communicator *group = plan->communicator;
    bool alone = group->smallest_island == 1;
    uint32_t local = alone ? channels : 2 * (group->local_tier == NV_TIER_NVLINK ? group->pair_links : 1);
    uint32_t most = NV_MIN(channels, power_of_two_from(local));
    if (group->island_count == 1)
        return most;
    int64_t given = nv_env_number(&plan->nccl->env, "NCCL_NCHANNELS_PER_NET_PEER", 0);
    if (given > 0)
        return NV_MIN(most, power_of_two_from((double)given));
    if (nv_plan_before(plan, 29))
        return NV_MIN(most, nv_plan_before(plan, 20) || group->rank_count <= 2 * channels ? 2 : 1);
    most = NV_MIN(most, power_of_two_from(group->nic_gbs / NETWORK_CHANNEL_GBS));
    while (most > 1 && most * nv_divide_up(group->rank_count, CHANNEL_WORKS) > channels)
        most /= 2;
    return most;
}

/* A pair starts with its even share of the channels, and takes more, shared with others, for a large part. */
static uint32_t peer_channels_of(const nv_plan *plan, uint32_t channels, uint64_t chunk_bytes)
{
    const nv_communicator *group = plan->communicator;
    bool one_island = group->island_count == 1;
    uint32_t most = most_peer_channels(plan, channels);
    uint32_t even = most;
    while (even > 1 && even * group->rank_count > channels)
        even /= 2;

    uint64_t least_part_bytes = chunk_bytes / (one_island ? 8 : 2);
    uint64_t most_part_bytes = chunk_bytes * (one_island ? 32 : 1);
    uint64_t count = NV_MAX(1, NV_MIN(even, nv_divide_up(plan->shard_bytes, least_part_bytes)));
    while (plan->shard_bytes > count * most_part_bytes && 2 * count <= most)
        count *= 2;
    return (uint32_t)count;
}

static uint64_t chunk_bytes_of(const nv_plan *plan)
{
    const nv_communicator *group = plan->communicator;
    const nv_env *env = &plan->nccl->env;
    bool doubled = group->cpu_vendor == NV_VENDOR_ARM && group->architecture >= NV_BLACKWELL &&
                   !nv_plan_before(plan, 29);
    int64_t chunk_bytes = nv_env_number(env, "NCCL_P2P_NVL_CHUNKSIZE", NVLINK_CHUNK_BYTES);
    if (group->rings.tier == NV_TIER_HOST)
        chunk_bytes = nv_env_number(env, "NCCL_P2P_PCI_CHUNKSIZE", OTHER_CHUNK_BYTES);
    else if (group->rings.tier == NV_TIER_NETWORK)
        chunk_bytes = nv_env_number(env, "NCCL_P2P_NET_CHUNKSIZE", OTHER_CHUNK_BYTES) * (doubled ? 2 : 1);
    return (uint64_t)NV_MIN(chunk_bytes,
                            nv_env_number(env, "NCCL_BUFFSIZE", NV_BUFFER_STEPS * NVLINK_CHUNK_BYTES) /
                                NV_BUFFER_STEPS);
}

/* The sends that a rank's channels work on together. */
static uint32_t works_at_once(const nv_plan *plan)
{
    return NV_MIN(work_count(&plan->collective), plan->channels * CHANNEL_WORKS / plan->peer_channels);
}

static void apply_protocol(nv_plan *plan, uint64_t chunk_bytes)
{
    const nv_nccl_spec *nccl = plan->nccl;
    bool network = plan->communicator->island_count > 1;
    nv_proto *proto = &plan->collective.proto;
    /* Connections over the network have no buffers for LL. */
    bool small = plan->shard_bytes <= (uint64_t)LL_LIMIT_BYTES * plan->peer_channels;
    if (*proto == NV_PROTO_AUTO)
        *proto = small && !network && !nccl->ideal ? NV_PROTO_LL : NV_PROTO_SIMPLE;
    if (network && !nccl->ideal && plan->shard_bytes < 8 * chunk_bytes)
        chunk_bytes /= plan->shard_bytes < chunk_bytes ? 4 : 2;
    if (*proto == NV_PROTO_SIMPLE) {
        plan->loop_bytes = plan->peer_channels * chunk_bytes;
        plan->step_ps = nccl->peer_step_ps;
        /* A fence follows each chunk. The last one is part of the step's delay. */
        double loops = fmax(1, (double)nv_plan_loops(plan));
        double fence_ns = (double)nccl->fence_ps / NV_NS * (loops - 1) / loops;
        double works = fmax(1, (double)works_at_once(plan) * plan->peer_channels / plan->channels);
        plan->channel_gbs = 1 / (1 / nccl->peer_channel_gbs + fence_ns / works / (double)chunk_bytes);
    } else {
        const nv_protocol_spec *flagged = *proto == NV_PROTO_LL ? &nccl->ll : &nccl->ll128;
        plan->loop_bytes = plan->peer_channels * NV_MIN(chunk_bytes, nv_plan_step_bytes(plan));
        plan->channel_gbs = flagged->channel_gbs;
        plan->step_ps = flagged->step_ps;
    }
    plan->setup_ps +=
        nv_round_ps((double)nccl->peer_setup_ps * log2(NV_MAX(2, work_count(&plan->collective))));
    /* A channel starts its next batch of rounds only when the last has arrived. */
    int64_t batches = (int64_t)nv_divide_up(work_count(&plan->collective), works_at_once(plan));
    plan->setup_ps += (batches - 1) * (plan->step_ps + (network ? nv_plan_proxy_delay_ps(plan) : 0));
}

/* Over C2C, NCCL has PXN only from 2.28. */
static bool uses_pxn(const nv_plan *plan)
{
    return plan->nccl->use_pxn && !(plan->communicator->over_c2c && nv_plan_before(plan, 28));
}

static bool shape(nv_plan *plan, nv_paths *paths, nv_error *error)
{
    const nv_collective *collective = &plan->collective;
    const nv_communicator *group = plan->communicator;
    if (!nv_tuner_check_proto(plan, error))
        return false;
    double hops = group->ring_hops;
    plan->rounds = nv_rounds_create(group, collective->kind == NV_ALLTOALL);
    plan->rotates = collective->kind == NV_ALLTOALL && !collective->shares && collective->skew == 0;
    if (collective->kind == NV_ALLTOALL && !((plan->rotates || nv_plan_check_all_pairs(plan, error)) &&
                                             nv_plan_pair_hops(plan, paths, &hops, error)))
        return false;
    if (!measure_parts(plan, error))
        return false;

    uint64_t chunk_bytes = chunk_bytes_of(plan);
    uint32_t channels = power_of_two_from(group->channels);
    plan->peer_channels = peer_channels_of(plan, channels, chunk_bytes);
    plan->channels = NV_MIN(channels, plan->peer_channels * work_count(collective));
    apply_protocol(plan, chunk_bytes);
    plan->sending_gbs = plan->channels * plan->channel_gbs * round_count(collective) / work_count(collective);

    double pair_hops = (double)collective->rank_count * round_count(collective) * hops;
    double mean_bytes = (double)collective->size_bytes / work_count(collective);
    plan->load = (nv_load){ceil(mean_bytes / (double)plan->loop_bytes) * pair_hops, mean_bytes * pair_hops};
    return true;
}

/* NCCL sends to all peers at once. With many equal parts behind switches, sending them in turn at the summed
 * rate loads the links alike, and far fewer messages cross each other. */
static bool sends_in_turn(const nv_program *program)
{
    const nv_collective *collective = &program->plan->collective;
    return round_count(collective) > MAX_ROUNDS_AT_ONCE && !collective->shares && collective->skew == 0 &&
           program->plan->communicator->island_count == 1 &&
           nv_place_above(program->connections->paths, collective->devices[0]) != NV_NONE;
}

static void wire(nv_program *program)
{
    const nv_plan *plan = program->plan;
    uint32_t rank_count = plan->collective.rank_count;
    uint32_t rounds = round_count(&plan->collective);
    bool in_turn = sends_in_turn(program);
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        nv_thread_block block = nv_program_gpu_block(program, rank, 0, 1);
        block.role = ROLE_RECEIVE;
        block.step_count = rounds + 1;
        nv_program_add_block(program, &block);
        block.role = in_turn ? ROLE_SEND_IN_TURN : ROLE_SEND;
        block.step_count = rounds + 2;
        block.rate_gbs *= (in_turn ? (double)rounds : 1) / work_count(&plan->collective);
        nv_program_add_block(program, &block);
    }
    nv_path_request path = nv_path_between(0, 0);
    path.pxn = uses_pxn(plan);
    for (uint32_t round = 1; round <= rounds; round++) {
        for (uint32_t i = 0; i < nv_plan_sender_count(plan); i++) {
            uint32_t rank = nv_plan_sender(plan, i);
            nv_program_join(program, 2 * rank + 1, 2 * nv_round_receiver(&plan->rounds, rank, round), path);
        }
    }
}

static bool take_chunk(const nv_plan *plan, uint32_t from, uint32_t to, uint64_t loop, nv_step *step)
{
    uint64_t pair_bytes = nv_plan_pair_bytes(plan, from, to);
    uint64_t done_bytes = NV_MIN(pair_bytes, loop * plan->loop_bytes);
    step->shards = nv_shard(to);
    step->end = NV_MIN(plan->loop_bytes, pair_bytes - done_bytes);
    return step->end > 0;
}

/* A rank copies its own part, and then takes the rounds from last to first. Real chunks of a loop arrive
 * together, so none is used before the last has come. */
static bool receive_step(const nv_plan *plan, const nv_thread_block *block, uint64_t loop, uint32_t index,
                         nv_step *step)
{
    uint32_t round = index == 0 ? 0 : block->step_count - index;
    step->actions = round == 0 ? NV_STEP_OWN | NV_STEP_STORE : NV_STEP_STORE;
    step->input_count = round > 0;
    step->first_input = round - step->input_count;
    if (!take_chunk(plan, nv_round_sender(&plan->rounds, block->rank, round), block->rank, loop, step))
        return false;
    nv_step_pay_copy(step, block);
    return true;
}

/* The pace of a send to another node, set by the slowest of the channels, the host thread and the NIC. */
static int64_t network_send_ps(const nv_plan *plan, uint64_t size_bytes)
{
    const nv_communicator *group = plan->communicator;
    const nv_nccl_spec *nccl = plan->nccl;
    int64_t chunks = (int64_t)nv_divide_up(size_bytes * plan->peer_channels, plan->loop_bytes);
    /* With PXN one host thread has all the node's messages for a destination, and posts them together. */
    bool gathers = uses_pxn(plan) && group->local_tier == NV_TIER_NVLINK && work_count(&plan->collective) > 1;
    int64_t proxy_ps =
        chunks * nv_plan_proxy_chunk_ps(plan) / (gathers ? NV_MIN(group->smallest_island, MAX_GATHERED) : 1);
    proxy_ps += nv_transfer_ps((double)size_bytes, nccl->proxy_gbs);
    int64_t nic_ps = nccl->peer_message_ps
                         ? chunks * nccl->peer_message_ps + nv_transfer_ps((double)size_bytes, group->nic_gbs)
                         : 0;
    return NV_MAX(NV_MAX(proxy_ps, nic_ps),
                  nv_transfer_ps((double)size_bytes, plan->channels * plan->channel_gbs));
}

static bool send_step(const nv_plan *plan, const nv_thread_block *block, uint64_t loop, uint32_t index,
                      nv_step *step)
{
    uint32_t to = nv_round_receiver(&plan->rounds, block->rank, index + 1);
    *step = (nv_step){
        .first_output = index, .output_count = 1, .actions = NV_STEP_OWN, .posted = block->role == ROLE_SEND};
    if (!take_chunk(plan, block->rank, to, loop, step))
        return false;
    if (plan->communicator->islands[to] != plan->communicator->islands[block->rank])
        step->busy_ps = network_send_ps(plan, step->end);
    return true;
}

static bool step_at(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                    nv_step *step)
{
    const nv_plan *plan = program->plan;
    if (block->role == ROLE_RECEIVE)
        return receive_step(plan, block, loop, index, step);
    if (index < block->output_count)
        return send_step(plan, block, loop, index, step);
    /* Over PCIe or a network, the slower links hide the pause between loops. */
    step->busy_ps = index > block->output_count ? nv_corrected_peer_pause_ps(plan) : 0;
    return plan->collective.proto == NV_PROTO_SIMPLE && nv_corrected_peer_pause_ps(plan) > 0 &&
           plan->communicator->rings.tier == NV_TIER_NVLINK && block->output_count > 0 &&
           !nv_plan_is_last_loop(plan, loop);
}

const nv_kernel nv_exchange_kernel = {shape, wire, step_at};
