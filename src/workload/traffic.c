/* Holds the workloads of one simulation, and hands each the network's notices that bear its tag. */
#include "network/models.h"
#include "workload/workload.h"

/* Below these, `auto` leaves a run whole: it is quick as it is, and so keeps its data check. */
static const uint32_t FOLD_FROM_GPUS = 65;
static const double FOLD_FROM_MESSAGE_HOPS = 1e5;

nv_traffic *nv_traffic_create(nv_paths *paths, nv_data_check check, uint32_t slice_limit)
{
    nv_traffic *traffic = NV_NEW(nv_traffic, 1);
    traffic->check = check;
    traffic->planner.paths = traffic->connections.paths = paths;
    traffic->timeline.limit = slice_limit;
    traffic->devices_used = NV_NEW(bool, nv_paths_topology(paths)->device_count);
    return traffic;
}

void nv_traffic_free(nv_traffic *traffic)
{
    if (!traffic)
        return;
    for (uint32_t i = 0; i < traffic->workloads.count; i++)
        traffic->workloads.items[i]->ops->destroy(traffic->workloads.items[i]);
    free((void *)traffic->workloads.items);
    free(traffic->devices_used);
    free(traffic->readings.items);
    nv_skipping_free(traffic->skipping);
    nv_fold_free(traffic->fold);
    nv_planner_free(&traffic->planner);
    nv_connections_free(&traffic->connections);
    nv_timeline_free(&traffic->timeline);
    free(traffic);
}

bool nv_traffic_add(nv_traffic *traffic, nv_workload *workload, nv_error *error)
{
    workload->traffic = traffic;
    workload->job = traffic->unfinished++;
    NV_PUSH(traffic->workloads, workload);
    return workload->job < NV_MAX_WORKLOADS ||
           nv_fail(error, NV_BAD_INPUT, "at most %d jobs can share a machine", NV_MAX_WORKLOADS);
}

void nv_traffic_follow_speeds(nv_traffic *traffic, const double *gpu_speeds)
{
    traffic->connections.gpu_speeds = gpu_speeds;
}

void nv_traffic_set_skip_mode(nv_traffic *traffic, nv_skip_mode mode)
{
    traffic->never_skips = mode == NV_SKIP_OFF;
}

nv_load nv_traffic_load(const nv_traffic *traffic)
{
    return traffic->load;
}

double nv_traffic_unskipped_hops(const nv_traffic *traffic)
{
    return traffic->load.message_hops - (traffic->never_skips ? 0 : traffic->skipped_hops);
}

static bool is_worth_folding(const nv_traffic *traffic)
{
    const nv_topology *topology = nv_paths_topology(traffic->planner.paths);
    uint32_t gpus = 0;
    for (uint32_t i = 0; i < topology->gpu_count; i++)
        gpus += traffic->devices_used[topology->gpus[i]];
    return gpus >= FOLD_FROM_GPUS && traffic->load.message_hops >= FOLD_FROM_MESSAGE_HOPS;
}

const nv_fold *nv_traffic_fold(nv_traffic *traffic, nv_fold_mode mode, nv_network_config *network)
{
    nv_workload *only = traffic->workloads.count == 1 ? traffic->workloads.items[0] : NULL;
    if (!only || !only->ops->fold || mode == NV_FOLD_OFF || traffic->check == NV_CHECK_ON ||
        (mode == NV_FOLD_AUTO && !is_worth_folding(traffic)) ||
        nv_needs_packets(nv_paths_topology(network->paths)))
        return NULL;
    traffic->fold = only->ops->fold(only, network);
    if (traffic->fold)
        network->bundling = &traffic->fold->bundling;
    return traffic->fold;
}

static void stop_if_over(nv_traffic *traffic)
{
    if (nv_traffic_finished(traffic) || nv_traffic_failure(traffic))
        traffic->connections.network->ops->stop(traffic->connections.network);
}

static void notify(void *self, nv_notice notice, uint64_t tag, int64_t now_ps)
{
    nv_traffic *traffic = self;
    nv_workload *workload = traffic->workloads.items[tag >> NV_JOB_TAG_SHIFT];
    traffic->unfinished -= workload->ops->notify(workload, notice, tag, now_ps);
    stop_if_over(traffic);
}

void nv_traffic_start(nv_traffic *traffic, nv_network *network)
{
    traffic->connections.network = network;
    traffic->skipping = nv_skipping_create(network);
    network->listener = (nv_listener){notify, traffic};
    for (uint32_t i = 0; i < traffic->workloads.count && !nv_traffic_failure(traffic); i++)
        traffic->unfinished -= traffic->workloads.items[i]->ops->start(traffic->workloads.items[i]);
    stop_if_over(traffic);
}

nv_skipping *nv_traffic_skipping(const nv_traffic *traffic)
{
    return traffic->skipping;
}

bool nv_traffic_finished(const nv_traffic *traffic)
{
    return traffic->unfinished == 0;
}

const nv_error *nv_traffic_failure(const nv_traffic *traffic)
{
    return traffic->failure.status == NV_OK ? NULL : &traffic->failure;
}

void nv_traffic_describe_stall(const nv_traffic *traffic, nv_text *text)
{
    for (uint32_t i = 0; i < traffic->workloads.count; i++)
        traffic->workloads.items[i]->ops->describe_stall(traffic->workloads.items[i], text);
}

bool nv_traffic_uses_device(const nv_traffic *traffic, uint32_t device)
{
    return traffic->devices_used[device];
}

void nv_traffic_report(const nv_traffic *traffic, nv_outcomes *outcomes, nv_slices *slices,
                       nv_strings *warnings)
{
    for (uint32_t i = 0; i < traffic->workloads.count; i++)
        traffic->workloads.items[i]->ops->report(traffic->workloads.items[i], outcomes);
    for (uint32_t i = 0; i < traffic->timeline.slices.count; i++)
        NV_PUSH(*slices, traffic->timeline.slices.items[i]);
    for (uint32_t i = 0; i < traffic->planner.warnings.count; i++)
        nv_strings_add_once(warnings, traffic->planner.warnings.items[i]);
}

nv_load_readings nv_traffic_take_readings(nv_traffic *traffic)
{
    nv_load_readings readings = traffic->readings;
    traffic->readings = (nv_load_readings){0};
    return readings;
}
