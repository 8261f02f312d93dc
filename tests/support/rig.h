/* A test bench for the packet scheduler: a machine built by hand, with round numbers, and plain flows on it.
 */
#ifndef NV_TESTS_RIG_H
#define NV_TESTS_RIG_H

#include "network/network.h"

enum {
    RIG_DEVICES = 64,
    RIG_LINKS = 512,
    RIG_FLOWS = 256
};

typedef struct {
    uint32_t from, to;
    nv_engine engine;
    nv_message message;
    int64_t start_ps;
    uint32_t connection;
    int64_t sent_ps, delivered_ps; /* 0 until then */
} rig_flow;

typedef struct {
    /* 2 lanes of 100 Gb/s, so 40 ps a byte; packets of 256 + 16 bytes; 100 ns; 16 KiB buffers; no FEC or
     * errors. Change it before rig_start. */
    nv_link_spec link;
    nv_device_spec gpu;                      /* 250 ns */
    nv_device_spec crossbar;                 /* 150 ns */
    nv_link_condition conditions[RIG_LINKS]; /* up, as rig_join leaves them */
    rig_flow flows[RIG_FLOWS];
    uint32_t flow_count, delivered;

    nv_topology topology;
    nv_paths *paths;
    nv_network *network;
    nv_error error;
} rig;

rig *rig_create(void);
void rig_free(rig *bench);

/* Each returns the index of what it added, or of the first. */
uint32_t rig_add(rig *bench, nv_device_kind kind);
uint32_t rig_join(rig *bench, uint32_t from, uint32_t to, uint32_t count);
rig_flow *rig_send(rig *bench, uint32_t from, uint32_t to, uint64_t size_bytes);

/* GPUs 0 to `gpus` - 1 on one switch. GPU g's links start at g * `links_each`. */
rig *rig_star(uint32_t gpus, uint32_t links_each);

/* Starts the flows on a new network, in place of any earlier one. */
void rig_start(rig *bench, nv_fidelity fidelity, uint64_t seed);
nv_pause rig_run_until(rig *bench, int64_t until_ps);
/* Runs to the end, checks the books, and returns the time of the last delivery. */
int64_t rig_finish(rig *bench);
/* rig_start and rig_finish. */
int64_t rig_run(rig *bench, nv_fidelity fidelity, uint64_t seed);

/* Changes a link as its actors would, rerouting if it drains or is isolated. */
void rig_set_service(rig *bench, uint32_t link, nv_link_service service, int64_t now_ps);

nv_link_counters rig_counters(const rig *bench, uint32_t link, uint32_t direction);
nv_link_counters rig_total(const rig *bench);

#endif
