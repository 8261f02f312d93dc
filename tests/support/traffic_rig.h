/* A shipped machine on an ideal network, for running one collective after another. */
#ifndef NV_TESTS_TRAFFIC_RIG_H
#define NV_TESTS_TRAFFIC_RIG_H

#include "support/ideal_network.h"
#include "workload/graph.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

typedef struct {
    nv_topology *topology; /* tests change its `nccl` freely */
    nv_paths *paths;
    nv_data_check check;
    bool skips;
    nv_outcomes outcomes; /* of the last run, as are the next three */
    nv_slices slices;
    nv_strings warnings;
    ideal_network ideal; /* 100 GB/s and 1 us */
} traffic_rig;

traffic_rig traffic_rig_open(const char *machine);
/* With round figures for NCCL in place of the fitted ones. */
traffic_rig traffic_rig_open_plain(const char *machine);
void traffic_rig_close(traffic_rig *rig);

/* On the machine's first GPUs. */
nv_collective traffic_rig_collective(const traffic_rig *rig, nv_collective_kind kind, uint32_t rank_count,
                                     uint64_t size_bytes, nv_algo algo, nv_proto proto);

/* Runs the traffic on a fresh network until nothing moves. */
void traffic_rig_run_traffic(traffic_rig *rig, nv_traffic *traffic);

/* Runs the graph, which it frees, and fails the test unless that finishes. Returns the rig's outcomes. */
const nv_outcome *traffic_rig_run_graph(traffic_rig *rig, nv_job_graph *graph, const nv_graph_source *source);

/* Fails the test unless it is accepted and finishes. */
nv_outcome traffic_rig_run(traffic_rig *rig, nv_collective collective);

/* Runs it at each size, with a different root each time, and fails the test if any rank has wrong data. */
void traffic_rig_check_data(traffic_rig *rig, nv_collective collective, const uint64_t *sizes_bytes,
                            size_t count);

/* Fails the test unless it is refused as bad input, with `reason` in the message. */
void traffic_rig_refuse(traffic_rig *rig, nv_collective collective, const char *reason);

#endif
