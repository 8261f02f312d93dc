/* Makes a stage's waves: which GPUs take part in each of its collectives, and with how many bytes. */
#include "workload/training/builder.h"
#include "workload/training/placement.h"

/* Frees the devices. */
static uint32_t add_wave(nv_step_builder *builder, nv_collective collective, nv_indices *devices)
{
    uint32_t index = NV_NONE;
    if (collective.rank_count > 1) {
        collective.devices = devices->items;
        index = nv_job_graph_add_wave(builder->graph,
                                      &(nv_wave){collective, devices->count / collective.rank_count});
    }
    free(devices->items);
    return index;
}

static nv_collective describe(const nv_job *job, nv_collective_kind kind, double size_bytes)
{
    nv_collective collective = {.kind = kind, .size_bytes = nv_whole_bytes(size_bytes)};
    collective.graph = job->model.phase == NV_PHASE_DECODE; /* as serving engines launch a decode step */
    if (kind == NV_ALLTOALL) {
        collective.skew = job->model.expert_skew;
    } else {
        collective.algo = kind == NV_ALL_REDUCE ? job->algo : NV_ALGO_AUTO;
        collective.proto = job->proto;
    }
    return collective;
}

/* Placing the groups takes as long as the stage is large, so it is done once for each wave. */
uint32_t nv_build_group_wave(nv_step_builder *builder, unsigned axes, nv_collective_kind kind,
                             double size_bytes)
{
    nv_collective collective = describe(builder->job, kind, size_bytes);
    uint64_t key[] = {builder->label.stage, axes, kind, collective.size_bytes};
    uint32_t number = nv_intern(&builder->group_keys, key, sizeof key);
    if (number == builder->group_waves.count) {
        nv_indices devices = {0};
        collective.rank_count =
            nv_place_groups(builder->job, builder->layout, builder->label.stage, axes, &devices);
        uint32_t wave = add_wave(builder, collective, &devices);
        NV_PUSH(builder->group_waves, wave);
    }
    return builder->group_waves.items[number];
}

uint32_t nv_build_pair_wave(nv_step_builder *builder, uint32_t other_stage, nv_collective collective)
{
    nv_indices own = builder->graph->stage_gpus.items[builder->label.stage], others = {0}, pairs = {0};
    nv_place_groups(builder->job, builder->layout, other_stage, 0, &others);
    for (uint32_t i = 0; i < own.count; i++) {
        NV_PUSH(pairs, own.items[i]);
        NV_PUSH(pairs, others.items[i]);
    }
    free(others.items);
    collective.rank_count = 2;
    return add_wave(builder, collective, &pairs);
}

uint32_t nv_build_copy_wave(nv_step_builder *builder, nv_indices *pairs, double size_bytes)
{
    nv_collective copy = {.kind = NV_P2P, .rank_count = 2, .size_bytes = nv_whole_bytes(size_bytes)};
    return add_wave(builder, copy, pairs);
}

static nv_tensor_waves tensor_waves(nv_step_builder *builder, double size_bytes)
{
    unsigned axes = NV_AXIS_BIT(NV_AXIS_TENSOR);
    if (!builder->job->sequence_parallel)
        return (nv_tensor_waves){NV_NONE, nv_build_group_wave(builder, axes, NV_ALL_REDUCE, size_bytes)};
    uint32_t gather = nv_build_group_wave(builder, axes, NV_ALL_GATHER, size_bytes);
    return (nv_tensor_waves){gather, nv_build_group_wave(builder, axes, NV_REDUCE_SCATTER, size_bytes)};
}

/* How many of each group's GPUs in a row share an NVLink domain; 0 unless that is the same throughout. */
static uint32_t gpus_in_domain(const nv_paths *paths, const nv_indices *devices, uint32_t group_size)
{
    uint32_t run = 1;
    while (run < group_size &&
           nv_nvlink_domain(paths, devices->items[run]) == nv_nvlink_domain(paths, devices->items[0]))
        run++;
    for (uint32_t i = 1; i < devices->count; i++) {
        bool same =
            nv_nvlink_domain(paths, devices->items[i]) == nv_nvlink_domain(paths, devices->items[i - 1]);
        if (i % group_size > 0 && same != (i % run > 0))
            return 0;
    }
    return group_size % run == 0 ? run : 0;
}

/* A token crosses the network once for each domain that has one of its experts, to the GPU at its own place
 * there, which passes it on once to each GPU that needs it. As in DeepEP, GPUs drive the NICs themselves. */
static bool dispatch_by_node(nv_step_builder *builder, double own_bytes, nv_error *error)
{
    nv_indices devices = {0}, across = {0};
    uint32_t size = nv_place_groups(builder->job, builder->layout, builder->label.stage,
                                    NV_AXIS_BIT(NV_AXIS_EXPERT), &devices);
    uint32_t local = gpus_in_domain(builder->paths, &devices, size);
    if (local == 0) {
        free(devices.items);
        return nv_fail(
            error, NV_BAD_INPUT,
            "parallel.dispatch=node needs an expert group to have as many GPUs in each of its NVLink "
            "domains, and groups of %u do not; change parallel.expert or placement.gpus_per_domain",
            size);
    }
    uint32_t domains = size / local;
    for (uint32_t i = 0; i < devices.count; i++)
        NV_PUSH(across, devices.items[i - i % size + i % domains * local + i % size / domains]);
    nv_collective between =
        describe(builder->job, NV_ALLTOALL, own_bytes * nv_model_places_visited(builder->model, domains));
    nv_collective within =
        describe(builder->job, NV_ALLTOALL, own_bytes * nv_model_places_visited(builder->model, size));
    between.algo = NV_ALGO_GPU_INITIATED;
    between.rank_count = domains;
    within.rank_count = local;
    builder->stage->waves.dispatch = add_wave(builder, between, &across);
    builder->stage->waves.relay = add_wave(builder, within, &devices);
    return true;
}

/* The receivers take the senders in turn. A cache that several GPUs hold is sent once, a part by each. */
static uint32_t cache_wave(nv_step_builder *builder)
{
    const nv_indices *receivers = &builder->job->cache_gpus;
    if (receivers->count == 0)
        return NV_NONE;
    nv_indices senders = builder->graph->stage_gpus.items[builder->label.stage], pairs = {0};
    for (uint32_t i = 0; i < senders.count; i++) {
        NV_PUSH(pairs, senders.items[i]);
        NV_PUSH(pairs, receivers->items[(builder->label.stage * senders.count + i) % receivers->count]);
    }
    nv_layout unsplit = builder->layout;
    unsplit.tensor = 1;
    return nv_build_copy_wave(builder, &pairs,
                              nv_layout_cache_bytes(unsplit, builder->model) / builder->layout.tensor);
}

static uint32_t send_wave(nv_step_builder *builder, bool backward, double size_bytes)
{
    uint32_t stages = builder->layout.pipeline, own = builder->label.stage;
    bool at_end = own == (backward ? 0 : stages - 1) && builder->layout.virtual_stages == 1;
    if (at_end || (backward && builder->model->phase != NV_PHASE_TRAINING))
        return NV_NONE;
    /* NCCL's send and receive are an All-to-All with one part. Its size is the mean over the two ranks. */
    static const double one_way[] = {0, 1, 0, 0};
    nv_collective send = {
        .kind = NV_ALLTOALL, .size_bytes = nv_whole_bytes(size_bytes / 2), .shares = one_way};
    return nv_build_pair_wave(builder, (own + (backward ? stages - 1 : 1)) % stages, send);
}

bool nv_build_stage_waves(nv_step_builder *builder, nv_error *error)
{
    const nv_job *job = builder->job;
    const nv_model *model = builder->model;
    nv_layout layout = builder->layout;
    double whole_bytes = nv_layout_activation_bytes(layout, model);
    double own_bytes = job->sequence_parallel ? whole_bytes / layout.tensor : whole_bytes;
    double kv_bytes = whole_bytes / model->hidden * nv_model_kv_values(model) * layout.context /
                      NV_MIN(layout.tensor, model->kv_heads > 0 ? model->kv_heads : layout.tensor);
    bool routes = nv_model_routes(model, model->layers - 1), trains = model->phase == NV_PHASE_TRAINING;
    unsigned context = NV_AXIS_BIT(NV_AXIS_CONTEXT);

    nv_stage_waves *waves = &builder->stage->waves;
    waves->routed = waves->common = tensor_waves(builder, whole_bytes);
    if (routes && job->sequence_parallel)
        waves->routed = tensor_waves(builder, whole_bytes * model->experts_per_token);
    waves->gather_context = nv_build_group_wave(builder, context, NV_ALL_GATHER, kv_bytes);
    waves->reduce_context =
        trains ? nv_build_group_wave(builder, context, NV_REDUCE_SCATTER, kv_bytes) : NV_NONE;
    waves->send[0] = send_wave(builder, false, own_bytes);
    waves->send[1] = send_wave(builder, true, own_bytes);
    waves->send_cache = cache_wave(builder);
    if (job->dispatch == NV_DISPATCH_NODE)
        return dispatch_by_node(builder, own_bytes, error);
    waves->dispatch = nv_build_group_wave(builder, NV_AXIS_BIT(NV_AXIS_EXPERT), NV_ALLTOALL,
                                          own_bytes * model->experts_per_token);
    waves->relay = NV_NONE;
    return true;
}
