/* Finds the parameter that sets a row's bottleneck, and asks the machine where its value came from. */
#include "study/run/explain.h"
#include "study/run/trust/trust.h"
#include "topology/parameters.h"

#include <stdio.h>
#include <string.h>

/* A thread block's rate goes by its kernel where that has one, and otherwise by its protocol. */
static const char *channel_parameter(const nv_outcome *outcome)
{
    static const char *const by_algo[NV_ALGO_COUNT] = {[NV_ALGO_NVLS] = "nvls_channel_gbs",
                                                       [NV_ALGO_NVLS_TREE] = "nvls_channel_gbs",
                                                       [NV_ALGO_DIRECT] = "peer_channel_gbs"};
    if (by_algo[outcome->algo])
        return by_algo[outcome->algo];
    if (outcome->proto == NV_PROTO_LL)
        return "ll_channel_gbs";
    return outcome->proto == NV_PROTO_LL128 ? "ll128_channel_gbs" : "simple_channel_gbs";
}

static nv_assumption deciding_path(const nv_run_row *row, const char *bottleneck)
{
    bool is_copy = row->collective.kind == NV_P2P;
    const char *group = bottleneck, *name = NULL;
    if (strcmp(bottleneck, "channels") == 0) {
        group = "nccl";
        name = channel_parameter(&row->outcome);
    } else if (strcmp(bottleneck, "latency") == 0) {
        group = is_copy ? "gpu" : "nccl";
        name = is_copy ? "copy_start" : "launch";
    } else if (strcmp(bottleneck, "replays") == 0) {
        group = nv_link_kind_name(row->sim.hotspot.group.kind);
        name = "ack_timeout";
    } else if (strcmp(bottleneck, "outages") == 0 && row->sim.hotspot.silent_ps > 0) {
        group = "recovery";
        name = row->sim.hotspot.lost_links > 0 ? "detect_time" : "recalibration_time";
    } else if (strcmp(bottleneck, "rdma_off") == 0) {
        group = "gpudirect";
        name = "bounce_gbs";
    } else if (strcmp(bottleneck, "nvlink") == 0) { /* other links' headers are set by public standards */
        name = is_copy ? "overhead_bytes" : "sm_overhead_bytes";
    }
    nv_assumption found = {0};
    if (name)
        snprintf(found.path, sizeof found.path, "%s.%s", group, name);
    return found;
}

nv_assumption nv_deciding_assumption(const nv_topology *topology, const nv_run_row *row)
{
    nv_assumption found = deciding_path(row, nv_explain(topology, row).bottleneck);
    nv_parameter parameter;
    if (!found.path[0] || !nv_topology_parameter(topology, found.path, &parameter, &(nv_error){0}))
        return (nv_assumption){0};
    if (strcmp(parameter.origin, "assumed") == 0)
        snprintf(found.note, sizeof found.note, "%s (%s)", parameter.value, parameter.source);
    nv_parameter_free(&parameter);
    return found.note[0] ? found : (nv_assumption){0};
}
