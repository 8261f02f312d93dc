/* Open-loop traffic: each GPU creates messages at a given rate, whatever becomes of them. They wait at their
 * source, first in, first out, until its links' buffers have room, and their latency includes that wait. */
#ifndef NV_WORKLOAD_SYNTHETIC_OPEN_LOOP_H
#define NV_WORKLOAD_SYNTHETIC_OPEN_LOOP_H

#include "workload/synthetic/arrivals.h"
#include "workload/synthetic/pattern.h"
#include "workload/traffic.h"

typedef struct {
    const nv_pattern *pattern; /* outlives the traffic */
    double offered; /* by the busiest GPU: a share of the line rate of all its links, in bytes on the wire */
    uint64_t size_bytes;
    nv_arrivals_kind arrivals;
    double burst;                            /* NV_ARRIVALS_BURSTY: its mean messages */
    double class_shares[NV_TRAFFIC_CLASSES]; /* of the load; they add up to 1 */
    uint64_t seed;

    /* A background is not measured, and lasts as long as the workloads that were added before it. */
    bool is_background;
    int64_t warmup_ps, duration_ps; /* 0 to choose them from the latency and the rate */
    bool brief_warmup;              /* end it once the links are full, so that it hides no fault */
} nv_open_loop;

/* The line rate of all of a GPU's links: its NVLinks, or without any its others. */
double nv_gpu_line_gbs(const nv_topology *topology, uint32_t gpu);

/* The payload of one full packet from gpu0. */
uint64_t nv_gpu_packet_bytes(const nv_topology *topology);

/* Unless it is a background, it warms up, measures, drains, and leaves its reading in the traffic. It fails
 * if two GPUs of the pattern have no path. */
bool nv_traffic_add_open_loop(nv_traffic *traffic, const nv_open_loop *spec, nv_error *error);

#endif
