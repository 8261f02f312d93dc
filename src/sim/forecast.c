/* Turns a row's load into seconds, by rates that tests/bench/speed.py shows on one core of a cloud machine.
 */
#include "sim/forecast.h"

#include "base/workers.h"
#include "collective/fold/fold.h"
#include "workload/workload.h"

#include <math.h>
#include <string.h>

static const double LONG_S = 60;
static const double SET_UP_S_PER_GPU = 1e-4;
static const double S_PER_MESSAGE_HOP = 1.2e-6;
static const double S_PER_BYTE_HOP = 1.3e-10; /* among packets */
static const double S_PER_CONGESTED_EVENT = 4e-7;

static double row_s(const nv_traffic *traffic, const nv_network_config *network, const nv_fold *fold)
{
    double share = fold ? (double)fold->simulated_connections / (double)fold->connections : 1;
    double moving_s =
        network->fidelity == NV_FIDELITY_PACKET
            ? network->load.message_hops * S_PER_MESSAGE_HOP + network->load.byte_hops * S_PER_BYTE_HOP
            : nv_traffic_unskipped_hops(traffic) * S_PER_MESSAGE_HOP;
    return nv_paths_topology(network->paths)->gpu_count * SET_UP_S_PER_GPU + share * moving_s;
}

static const char *cheaper_way(const nv_sim_options *options, const nv_fold *fold, double one_row_s)
{
    if (options->fidelity == NV_FIDELITY_PACKET)
        return "--fidelity train is far quicker";
    if (options->fold == NV_FOLD_OFF)
        return "--fold auto simulates identical parts once";
    if (options->skip == NV_SKIP_OFF)
        return "--skip auto skips over steady states";
    if (options->check == NV_CHECK_ON)
        return "without the data check, identical parts are simulated once";
    if (one_row_s < LONG_S)
        return "ask for fewer sizes or cases at a time, or use more cores";
    return fold ? "use fewer GPUs or smaller messages"
                : "its parts differ too much to be folded, so use fewer GPUs or fewer faults";
}

static void announce_if_long(const nv_row_task *task, double one_row_s, const char *advice)
{
    uint32_t jobs = task->options->jobs > 0 ? NV_MIN(task->options->jobs, nv_core_count()) : nv_core_count();
    double minutes = one_row_s * ceil((double)(task->batch->count - task->index) / jobs) / 60;
    if (!task->worker || minutes * 60 <= LONG_S)
        return;
    bool hours = minutes >= 120;
    char *forecast = nv_format("this will take about %.0f %s; %s", ceil(hours ? minutes / 60 : minutes),
                               hours ? "hours" : "minutes", advice);
    nv_worker_send(task->worker, forecast, strlen(forecast) + 1);
    free(forecast);
}

void nv_forecast_pass(const nv_row_task *task, const nv_traffic *traffic, const nv_network_config *network,
                      const nv_fold *fold)
{
    if (traffic->must_fold && !fold)
        return;
    double one_row_s = row_s(traffic, network, fold);
    announce_if_long(task, one_row_s, cheaper_way(task->options, fold, one_row_s));
}

void nv_forecast_finer_passes(const nv_row_task *task, double events)
{
    announce_if_long(task, events * S_PER_CONGESTED_EVENT,
                     "--fidelity train is quicker, but too optimistic where buffers fill as they do here");
}
