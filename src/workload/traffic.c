#include "collective/traffic.h"

#include "collective/execution.h"

#include <assert.h>
#include <inttypes.h>

enum {
    STALL_LINES = 4
};

/* A petabyte, which keeps sums of bytes far from overflowing. */
static const uint64_t MAX_SIZE_BYTES = UINT64_C(1) << 50;

typedef struct {
    nv_plan *plan; /* NULL for a delay */
    int64_t duration_ps;
    nv_execution *execution;
    uint32_t waiting;         /* for this many operations */
    uint32_t first_dependent; /* a dependency */
} operation_state;

typedef struct {
    uint32_t operation;
    uint32_t next; /* that waits for the same one */
} dependency;

struct nv_traffic {
    nv_data_check check;
    NV_ARRAY(operation_state) operations;
    NV_ARRAY(nv_outcome) outcomes;
    NV_ARRAY(dependency) dependencies;
    uint32_t running_count, ended_count;

    NV_ARRAY(nv_communicator *) communicators;
    nv_map communicator_keys;
    NV_ARRAY(void *) copies; /* of the arrays that plans refer to */
    bool *devices_used;
    nv_load load;

    nv_connections connections;
    nv_timeline timeline;
    nv_strings warnings;
    nv_error failure;
};

nv_traffic *nv_traffic_create(nv_paths *paths, nv_data_check check, uint32_t slice_limit)
{
    nv_traffic *traffic = NV_NEW(nv_traffic, 1);
    traffic->check = check;
    traffic->connections.paths = paths;
    traffic->timeline.limit = slice_limit;
    traffic->devices_used = NV_NEW(bool, nv_paths_topology(paths)->device_count);
    return traffic;
}

void nv_traffic_free(nv_traffic *traffic)
{
    if (!traffic)
        return;
    for (uint32_t i = 0; i < traffic->operations.count; i++) {
        operation_state *operation = &traffic->operations.items[i];
        nv_execution_free(operation->execution);
        if (operation->plan)
            nv_plan_free(operation->plan);
        free(operation->plan);
    }
    for (uint32_t i = 0; i < traffic->communicators.count; i++)
        nv_communicator_free(traffic->communicators.items[i]);
    for (uint32_t i = 0; i < traffic->copies.count; i++)
        free(traffic->copies.items[i]);
    free(traffic->operations.items);
    free(traffic->outcomes.items);
    free(traffic->dependencies.items);
    free((void *)traffic->communicators.items);
    nv_map_free(&traffic->communicator_keys);
    free((void *)traffic->copies.items);
    free(traffic->devices_used);
    nv_connections_free(&traffic->connections);
    nv_timeline_free(&traffic->timeline);
    nv_strings_free(&traffic->warnings);
    free(traffic);
}

static bool check_numbers(const nv_collective *collective, nv_error *error)
{
    const char *name = nv_collective_names[collective->kind];
    if (collective->kind == NV_P2P && collective->rank_count < 2)
        return nv_fail(error, NV_BAD_INPUT,
                       "p2p copies from one device to another, but has only %u; list two",
                       collective->rank_count);
    if (collective->rank_count == 0)
        return nv_fail(error, NV_BAD_INPUT, "%s has no GPUs; list at least one", name);
    if (collective->root >= collective->rank_count)
        return nv_fail(error, NV_BAD_INPUT, "%s: the root is rank %u, but ranks run from 0 to %u", name,
                       collective->root, collective->rank_count - 1);
    if (collective->size_bytes > MAX_SIZE_BYTES)
        return nv_fail(error, NV_BAD_INPUT, "%s: %" PRIu64 " bytes is over the limit of 1 PiB", name,
                       collective->size_bytes);
    return true;
}

static bool check_devices(const nv_topology *topology, const nv_collective *collective, nv_error *error)
{
    const char *name = nv_collective_names[collective->kind];
    nv_map seen = {0};
    bool ok = true;
    for (uint32_t rank = 0; rank < collective->rank_count && ok; rank++) {
        assert(collective->devices[rank] < topology->device_count);
        const nv_device *device = &topology->devices[collective->devices[rank]];
        bool holds_data = device->kind == NV_DEVICE_MEMORY || device->kind == NV_DEVICE_STORAGE;
        if (device->kind != NV_DEVICE_GPU && !(holds_data && collective->kind == NV_P2P))
            ok = nv_fail(error, NV_BAD_INPUT, "%s cannot run on %s; it takes GPUs%s", name, device->name,
                         collective->kind == NV_P2P ? ", host memories or storage" : "");
        else if (nv_map_get(&seen, collective->devices[rank]) != NV_NONE)
            ok = nv_fail(error, NV_BAD_INPUT, "%s lists %s twice; each rank needs its own", name,
                         device->name);
        nv_map_put(&seen, collective->devices[rank], rank);
    }
    nv_map_free(&seen);
    return ok;
}

static const nv_communicator *find_communicator(nv_traffic *traffic, const nv_collective *collective,
                                                nv_error *error)
{
    uint64_t key = 0;
    for (uint32_t rank = 0; rank < collective->rank_count; rank++)
        key = nv_hash_more(key, collective->devices[rank]);
    uint32_t index = nv_map_get(&traffic->communicator_keys, key);
    if (index != NV_NONE)
        return traffic->communicators.items[index];

    nv_paths *paths = traffic->connections.paths;
    if (!check_devices(nv_paths_topology(paths), collective, error))
        return NULL;
    nv_communicator *communicator =
        nv_communicator_create(paths, collective->devices, collective->rank_count, error);
    if (communicator) {
        nv_map_put(&traffic->communicator_keys, key, traffic->communicators.count);
        NV_PUSH(traffic->communicators, communicator);
    }
    return communicator;
}

static const void *keep_copy(nv_traffic *traffic, const void *items, size_t count, size_t size_bytes)
{
    void *copy = nv_copy(items, count, size_bytes);
    NV_PUSH(traffic->copies, copy);
    return copy;
}

static bool make_plan(nv_traffic *traffic, nv_collective collective, nv_plan *plan, nv_error *error)
{
    nv_paths *paths = traffic->connections.paths;
    const nv_communicator *communicator = NULL;
    if (!check_numbers(&collective, error))
        return false;
    if (collective.kind == NV_P2P) {
        collective.rank_count = 2;
        if (!check_devices(nv_paths_topology(paths), &collective, error))
            return false;
        collective.devices = keep_copy(traffic, collective.devices, 2, sizeof(uint32_t));
    } else {
        communicator = find_communicator(traffic, &collective, error);
        if (!communicator)
            return false;
        collective.devices = communicator->gpus;
    }
    size_t pairs = (size_t)collective.rank_count * collective.rank_count;
    bool weighted = collective.shares && collective.kind == NV_ALLTOALL;
    collective.shares = weighted ? keep_copy(traffic, collective.shares, pairs, sizeof(double)) : NULL;
    return nv_plan_make(plan, &collective, communicator, paths, error);
}

static void warn(nv_traffic *traffic, const nv_collective *wanted, const nv_plan *plan)
{
    const nv_collective *chosen = &plan->collective;
    const char *name = nv_collective_names[chosen->kind];
    nv_text text = {0};
    if (wanted->algo != NV_ALGO_AUTO && wanted->algo != chosen->algo)
        nv_text_add(&text, "%s is always direct, so the %s algorithm does not apply to it", name,
                    nv_algo_names[wanted->algo]);
    else if (wanted->proto != NV_PROTO_AUTO && wanted->proto != chosen->proto)
        nv_text_add(&text, "%s is a plain copy, so the %s protocol does not apply to it", name,
                    nv_proto_names[wanted->proto]);
    else if (chosen->algo != NV_ALGO_DIRECT && plan->communicator->rings.warning)
        nv_text_add(&text, "%s", plan->communicator->rings.warning);
    if (text.length)
        nv_strings_add_once(&traffic->warnings, text.chars);
    nv_text_free(&text);
}

static uint32_t add_operation(nv_traffic *traffic, nv_plan *plan, int64_t duration_ps, nv_outcome outcome)
{
    NV_PUSH(traffic->operations,
            (operation_state){.plan = plan, .duration_ps = duration_ps, .first_dependent = NV_NONE});
    NV_PUSH(traffic->outcomes, outcome);
    return traffic->operations.count - 1;
}

bool nv_traffic_add_collective(nv_traffic *traffic, const nv_collective *collective, uint32_t *operation,
                               nv_error *error)
{
    nv_plan plan;
    if (!make_plan(traffic, *collective, &plan, error))
        return false;
    warn(traffic, collective, &plan);
    for (uint32_t rank = 0; rank < plan.collective.rank_count; rank++)
        traffic->devices_used[plan.collective.devices[rank]] = true;
    traffic->load.message_hops += plan.load.message_hops;
    traffic->load.byte_hops += plan.load.byte_hops;

    double data_share = nv_proto_data_share(plan.collective.proto);
    nv_outcome outcome = {
        .algo = plan.collective.algo,
        .proto = plan.collective.proto,
        .channels = plan.channels,
        .wrong = -1,
        .data_share = data_share,
        .channel_gbs = plan.sending_gbs / data_share,
    };
    uint32_t added = add_operation(traffic, nv_copy(&plan, 1, sizeof plan), 0, outcome);
    if (operation)
        *operation = added;
    return true;
}

uint32_t nv_traffic_add_delay(nv_traffic *traffic, int64_t duration_ps)
{
    return add_operation(traffic, NULL, duration_ps, (nv_outcome){.wrong = -1, .data_share = 1});
}

void nv_traffic_add_dependency(nv_traffic *traffic, uint32_t operation, uint32_t earlier)
{
    assert(operation < traffic->operations.count && earlier < traffic->operations.count);
    operation_state *awaited = &traffic->operations.items[earlier];
    NV_PUSH(traffic->dependencies, (dependency){operation, awaited->first_dependent});
    awaited->first_dependent = traffic->dependencies.count - 1;
    traffic->operations.items[operation].waiting++;
}

nv_load nv_traffic_load(const nv_traffic *traffic)
{
    return traffic->load;
}

static void start_operation(nv_traffic *traffic, uint32_t index, int64_t now_ps)
{
    operation_state *operation = &traffic->operations.items[index];
    nv_network *network = traffic->connections.network;
    if (nv_traffic_failure(traffic))
        return;
    traffic->outcomes.items[index].start_ps = now_ps;
    traffic->running_count++;
    if (!operation->plan) {
        network->ops->set_timer(network, operation->duration_ps, (uint64_t)index << NV_TAG_OPERATION_SHIFT);
        return;
    }
    nv_execution_config config = {
        .operation = index,
        .plan = operation->plan,
        .connections = &traffic->connections,
        .timeline = &traffic->timeline,
        .check = traffic->check,
        .running_count = &traffic->running_count,
    };
    operation->execution = nv_execution_start(&config, &traffic->failure);
    if (!operation->execution)
        network->ops->stop(network);
}

static void end_operation(nv_traffic *traffic, uint32_t index, int64_t now_ps)
{
    operation_state *operation = &traffic->operations.items[index];
    traffic->outcomes.items[index].end_ps = now_ps;
    if (operation->execution)
        nv_execution_report(operation->execution, &traffic->outcomes.items[index]);
    nv_execution_free(operation->execution);
    operation->execution = NULL;
    traffic->running_count--;
    traffic->ended_count++;

    for (uint32_t i = operation->first_dependent; i != NV_NONE; i = traffic->dependencies.items[i].next) {
        uint32_t dependent = traffic->dependencies.items[i].operation;
        if (--traffic->operations.items[dependent].waiting == 0)
            start_operation(traffic, dependent, now_ps);
    }
    if (nv_traffic_finished(traffic))
        traffic->connections.network->ops->stop(traffic->connections.network);
}

static void notify(void *self, nv_notice notice, uint64_t tag, int64_t now_ps)
{
    nv_traffic *traffic = self;
    uint32_t index = (uint32_t)(tag >> NV_TAG_OPERATION_SHIFT);
    nv_execution *execution = traffic->operations.items[index].execution;
    if (!execution || nv_execution_notify(execution, notice, tag, now_ps))
        end_operation(traffic, index, now_ps);
}

void nv_traffic_start(nv_traffic *traffic, nv_network *network)
{
    traffic->connections.network = network;
    network->listener = (nv_listener){notify, traffic};
    for (uint32_t i = 0; i < traffic->operations.count; i++) {
        if (traffic->operations.items[i].waiting == 0)
            start_operation(traffic, i, 0);
    }
    if (nv_traffic_finished(traffic))
        network->ops->stop(network);
}

bool nv_traffic_finished(const nv_traffic *traffic)
{
    return traffic->ended_count == traffic->operations.count;
}

const nv_error *nv_traffic_failure(const nv_traffic *traffic)
{
    return traffic->failure.status == NV_OK ? NULL : &traffic->failure;
}

void nv_traffic_describe_stall(const nv_traffic *traffic, nv_text *text)
{
    uint32_t lines = 0;
    for (uint32_t i = 0; i < traffic->operations.count; i++) {
        if (traffic->operations.items[i].execution)
            lines += nv_execution_describe_stall(traffic->operations.items[i].execution, STALL_LINES - lines,
                                                 text);
    }
    if (traffic->running_count == 0 && !nv_traffic_finished(traffic))
        nv_text_add(text, "%u operations never start, since some of them wait for each other\n",
                    traffic->operations.count - traffic->ended_count);
}

bool nv_traffic_uses_device(const nv_traffic *traffic, uint32_t device)
{
    return traffic->devices_used[device];
}

const nv_outcome *nv_traffic_outcomes(const nv_traffic *traffic, uint32_t *count)
{
    *count = traffic->outcomes.count;
    return traffic->outcomes.items;
}

const nv_slice *nv_traffic_slices(const nv_traffic *traffic, uint32_t *count)
{
    *count = traffic->timeline.slices.count;
    return traffic->timeline.slices.items;
}

const nv_strings *nv_traffic_warnings(const nv_traffic *traffic)
{
    return &traffic->warnings;
}
