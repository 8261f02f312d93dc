/* Makes a plan: the tuner chooses, the protocol sets the costs, and the kernel cuts the data up. */
#include "collective/algorithms/symmetric.h"

static const nv_kernel *kernel_of(const nv_collective *collective)
{
    const nv_collective_traits *traits = &nv_collectives[collective->kind];
    /* A single rank only copies, whatever the algorithm. */
    const nv_algorithm *algorithm =
        collective->rank_count == 1 ? &nv_direct_algorithm : nv_algorithms[collective->algo];
    if (traits->kernel && !algorithm->exchanges)
        return traits->kernel;
    return traits->rooted && algorithm->rooted_kernel ? algorithm->rooted_kernel : algorithm->kernel;
}

uint64_t nv_plan_step_bytes(const nv_plan *plan)
{
    uint64_t usual_bytes = nv_proto_step_bytes(plan->collective.proto);
    if (plan->collective.proto != NV_PROTO_SIMPLE)
        return usual_bytes;
    return (uint64_t)nv_env_number(&plan->nccl->env, "NCCL_BUFFSIZE",
                                   (int64_t)usual_bytes * NV_BUFFER_STEPS) /
           NV_BUFFER_STEPS;
}

/* What most algorithms start from: the protocol's costs, and one step's worth of data per channel. */
static void apply_protocol(nv_plan *plan)
{
    const nv_protocol_spec *protocols[] = {&plan->nccl->ll, &plan->nccl->ll128, &plan->nccl->simple};
    const nv_protocol_spec *protocol = protocols[plan->collective.proto - NV_PROTO_LL];
    plan->channel_gbs = protocol->channel_gbs;
    plan->setup_ps += protocol->setup_ps;
    plan->step_ps = protocol->step_ps;
    plan->channels = nv_tuner_channels(plan, plan->communicator->channels);
    plan->sending_gbs = plan->channels * plan->channel_gbs;
    plan->loop_bytes = plan->channels * nv_plan_step_bytes(plan);
    /* LL needs no fence, because the host thread checks every flag itself. */
    bool ll = plan->collective.proto == NV_PROTO_LL;
    plan->fence_ps = ll ? 0 : plan->nccl->fence_ps;
    plan->proxy_ps = nv_plan_proxy_chunk_ps(plan);
    plan->proxy_gbs = ll ? plan->nccl->proxy_ll_gbs : plan->nccl->proxy_gbs;
    if (nv_collectives[plan->collective.kind].split) {
        plan->shard_count = plan->collective.rank_count;
        plan->shard_bytes /= plan->shard_count;
    }
}

bool nv_plan_make(nv_plan *plan, const nv_collective *collective, const nv_communicator *communicator,
                  nv_paths *paths, nv_error *error)
{
    const nv_nccl_spec *nccl = &nv_paths_topology(paths)->nccl;
    uint64_t size_bytes =
        nv_collective_size(collective->kind, collective->rank_count, collective->size_bytes);
    *plan = (nv_plan){
        .collective = *collective,
        .communicator = communicator,
        .nccl = nccl,
        .setup_ps = nccl->launch_ps,
        .shard_count = 1,
        .shard_bytes = size_bytes,
        .slices = 1,
        .slots = NV_BUFFER_STEPS,
    };
    plan->collective.size_bytes = size_bytes;
    if (collective->graph)
        plan->setup_ps = NV_MIN(plan->setup_ps, nccl->graph_launch_ps + nccl->prologue_ps);
    nv_symmetric_choose(plan, nv_paths_topology(paths));
    const nv_algorithm *wanted = nv_algorithms[plan->collective.algo];
    if (!nv_collective_has_algorithms(collective->kind) && !(wanted && wanted->exchanges))
        plan->collective.algo = NV_ALGO_DIRECT;
    else if (nv_tuner_choose(plan, error))
        apply_protocol(plan);
    else
        return false;

    plan->kernel = kernel_of(&plan->collective);
    if (!plan->kernel->shape(plan, paths, error)) {
        nv_plan_free(plan);
        return false;
    }
    plan->load.byte_hops /= nv_proto_data_share(plan->collective.proto);
    return true;
}

void nv_plan_free(nv_plan *plan)
{
    free(plan->receiver_shares);
    free(plan->pair_shares);
    nv_rounds_free(&plan->rounds);
    plan->receiver_shares = plan->pair_shares = NULL;
}

uint64_t nv_plan_pair_bytes(const nv_plan *plan, uint32_t from, uint32_t to)
{
    const nv_collective *collective = &plan->collective;
    double share = 0;
    if (collective->kind == NV_SENDRECV)
        return to == (from + 1) % collective->rank_count ? collective->size_bytes : 0;
    if (collective->shares)
        share = collective->shares[(size_t)from * collective->rank_count + to];
    else if (plan->receiver_shares)
        share = plan->receiver_shares[to];
    else
        return collective->size_bytes / collective->rank_count;
    return (uint64_t)(share * plan->bytes_per_share + 0.5);
}

bool nv_plan_check_all_pairs(const nv_plan *plan, nv_error *error)
{
    if (plan->collective.rank_count <= NV_MAX_ALL_PAIRS_RANKS)
        return true;
    return nv_fail(error, NV_BAD_INPUT,
                   "direct %s connects every pair of GPUs, which is simulated for up to %d GPUs, not %u; "
                   "choose fewer with -g, or another collective with --collective",
                   nv_collective_names[plan->collective.kind], NV_MAX_ALL_PAIRS_RANKS,
                   plan->collective.rank_count);
}

bool nv_plan_pair_hops(const nv_plan *plan, nv_paths *paths, double *hops, nv_error *error)
{
    const nv_collective *collective = &plan->collective;
    uint32_t others = collective->rank_count - 1;
    uint32_t samples = NV_MIN(others, 8);
    *hops = 0;
    for (uint32_t i = 0; i < samples; i++) {
        nv_path_request request =
            nv_path_between(collective->devices[0], collective->devices[1 + i * others / samples]);
        nv_path path;
        if (!nv_paths_find(paths, &request, &path, error))
            return false;
        *hops += (double)path.hops / samples;
    }
    return true;
}
