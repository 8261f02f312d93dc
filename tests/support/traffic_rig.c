#include "support/traffic_rig.h"

#include <check.h>
#include <inttypes.h>
#include <string.h>

traffic_rig traffic_rig_open(const char *machine)
{
    nv_error error = {0};
    nv_topology *topology = nv_topology_load(machine, NULL, &error);
    ck_assert_msg(topology, "%s", error.message);
    return (traffic_rig){
        .topology = topology, .paths = nv_paths_create(topology), .ideal = ideal_network_make(100, NV_US)};
}

traffic_rig traffic_rig_open_plain(const char *machine)
{
    traffic_rig rig = traffic_rig_open(machine);
    nv_nccl_spec *nccl = &rig.topology->nccl;
    nccl->channels = 1;
    nccl->launch_ps = 5 * NV_US;
    nccl->ring_pause_ps = 0;
    nccl->ring_copy_gbs = 50;
    nccl->third_access = 0;
    nccl->copy_overlap = 0;
    nccl->ll = (nv_protocol_spec){0, 2 * NV_US, 4};
    nccl->simple = (nv_protocol_spec){3 * NV_US, 7 * NV_US, 50};
    return rig;
}

void traffic_rig_close(traffic_rig *rig)
{
    ideal_network_free(&rig->ideal);
    free(rig->outcomes.items);
    free(rig->slices.items);
    nv_strings_free(&rig->warnings);
    nv_paths_free(rig->paths);
    nv_topology_free(rig->topology);
}

nv_collective traffic_rig_collective(const traffic_rig *rig, nv_collective_kind kind, uint32_t rank_count,
                                     uint64_t size_bytes, nv_algo algo, nv_proto proto)
{
    return (nv_collective){.kind = kind,
                           .devices = rig->topology->gpus,
                           .rank_count = rank_count,
                           .size_bytes = size_bytes,
                           .algo = algo,
                           .proto = proto};
}

void traffic_rig_run_traffic(traffic_rig *rig, nv_traffic *traffic)
{
    ideal_network_free(&rig->ideal);
    rig->ideal = ideal_network_make(100, NV_US);
    rig->ideal.skips = rig->skips;
    nv_traffic_start(traffic, &rig->ideal.network);
    ideal_network_run(&rig->ideal);
    rig->outcomes.count = rig->slices.count = 0;
    nv_strings_free(&rig->warnings);
    nv_traffic_report(traffic, &rig->outcomes, &rig->slices, &rig->warnings);
}

const nv_outcome *traffic_rig_run_graph(traffic_rig *rig, nv_job_graph *graph, const nv_graph_source *source)
{
    nv_error error = {0};
    nv_traffic *traffic = nv_traffic_create(rig->paths, rig->check, 0);
    ck_assert_msg(nv_traffic_add_graph(traffic, graph, source, &error), "%s", error.message);
    traffic_rig_run_traffic(rig, traffic);

    nv_text stall = {0};
    nv_traffic_describe_stall(traffic, &stall);
    ck_assert_msg(nv_traffic_finished(traffic), "stalled: %s", nv_text_get(&stall));
    nv_text_free(&stall);
    nv_traffic_free(traffic);
    return rig->outcomes.items;
}

nv_outcome traffic_rig_run(traffic_rig *rig, nv_collective collective)
{
    nv_job_graph graph = {0};
    nv_job_graph_add_groups(&graph, &(nv_wave){collective, 1}, NV_NONE);
    return *traffic_rig_run_graph(rig, &graph, NULL);
}

void traffic_rig_refuse(traffic_rig *rig, nv_collective collective, const char *reason)
{
    nv_error error = {0};
    nv_traffic *traffic = nv_traffic_create(rig->paths, rig->check, 0);
    ck_assert_msg(!nv_traffic_add_wave(traffic, &(nv_wave){collective, 1}, 1, &error),
                  "accepted despite '%s'", reason);
    ck_assert_int_eq(error.status, NV_BAD_INPUT);
    ck_assert_msg(strstr(error.message, reason), "'%s' is not in '%s'", reason, error.message);
    nv_traffic_free(traffic);
}

void traffic_rig_check_data(traffic_rig *rig, nv_collective collective, const uint64_t *sizes_bytes,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        collective.size_bytes = sizes_bytes[i];
        collective.root = (uint32_t)i % collective.rank_count;
        nv_outcome outcome = traffic_rig_run(rig, collective);
        ck_assert_msg(outcome.wrong == 0, "%s by %s on %u ranks, %" PRIu64 " bytes: %" PRId64 " wrong",
                      nv_collective_names[collective.kind], nv_algo_names[outcome.algo],
                      collective.rank_count, collective.size_bytes, outcome.wrong);
    }
}
