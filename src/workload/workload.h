/* A workload is one source of traffic: a graph of collectives, or anything else that sends messages and sets
 * timers. To write one, begin a struct with an nv_workload, fill in its `ops`, and add it to the traffic. */
#ifndef NV_WORKLOAD_WORKLOAD_H
#define NV_WORKLOAD_WORKLOAD_H

#include "collective/fold/fold.h"
#include "collective/planner.h"
#include "collective/timeline.h"
#include "workload/traffic.h"

enum {
    NV_JOB_TAG_SHIFT = 54, /* the bits of a tag from here up are its workload's number */
    NV_MAX_WORKLOADS = 1 << (64 - NV_JOB_TAG_SHIFT),
};

typedef struct nv_workload nv_workload;

typedef struct {
    /* At time 0, on traffic->connections.network. It and `notify` return whether the workload has finished:
     * all that it sent has arrived, and it has no timer set. To fail, they fill in traffic->failure. */
    bool (*start)(nv_workload *);
    /* Takes a notice whose tag was made with nv_workload_tag. */
    bool (*notify)(nv_workload *, nv_notice, uint64_t tag, int64_t now_ps);
    /* Adds a few lines on what it waits for. */
    void (*describe_stall)(const nv_workload *, nv_text *);
    /* Adds its outcomes, whether or not it has finished. */
    void (*report)(const nv_workload *, nv_outcomes *);
    void (*destroy)(nv_workload *);
    /* Optional. Before the start, if it is the only workload: as nv_fold_create.
     */
    nv_fold *(*fold)(nv_workload *, const nv_network_config *);
} nv_workload_ops;

struct nv_workload {
    const nv_workload_ops *ops;
    nv_traffic *traffic; /* set when it is added */
    uint32_t job;        /* its number there, from 0 */
};

/* What the workloads on one network share. */
struct nv_traffic {
    NV_ARRAY(nv_workload *) workloads;
    uint32_t unfinished; /* workloads */
    /* Skipping moves the clock of all, so it is allowed only while all those are graphs. */
    uint32_t unfinished_graphs;
    bool never_skips;
    nv_skipping *skipping; /* from the start */

    /* Each workload adds its own before the start. */
    nv_load load;
    double skipped_hops; /* of load.message_hops: those that it expects to be skipped in a steady state */
    bool must_fold;      /* it is too large to run whole, and is refused if it is not folded */
    bool *devices_used;  /* by device */

    nv_data_check check;
    nv_planner planner;
    nv_connections connections;
    nv_timeline timeline;
    nv_fold *fold;             /* or NULL */
    nv_load_readings readings; /* that open-loop workloads add when they report */
    nv_error failure;
};

/* Before the start. The traffic owns the workload, even when it is one too many, which is NV_BAD_INPUT. */
bool nv_traffic_add(nv_traffic *traffic, nv_workload *workload, nv_error *error);

/* Adds to the load that the traffic is expected to put on the network. */
static inline void nv_traffic_expect(nv_traffic *traffic, nv_load load)
{
    traffic->load.message_hops += load.message_hops;
    traffic->load.byte_hops += load.byte_hops;
}

/* The tag of a message or timer. `own_bits` are below NV_JOB_TAG_SHIFT. */
static inline uint64_t nv_workload_tag(const nv_workload *workload, uint64_t own_bits)
{
    return (uint64_t)workload->job << NV_JOB_TAG_SHIFT | own_bits;
}

#endif
