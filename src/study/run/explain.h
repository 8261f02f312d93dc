/* Why a collective ran at the bandwidth it did: a walk from line rate to busbw, and the bottleneck. */
#ifndef NV_STUDY_RUN_EXPLAIN_H
#define NV_STUDY_RUN_EXPLAIN_H

#include "sim/hotspot.h"
#include "study/run/run.h"

/* In the order of the walk. */
typedef enum {
    NV_CAUSE_ALGORITHM,
    NV_CAUSE_TOPOLOGY,
    NV_CAUSE_PROTOCOL,
    NV_CAUSE_HEADERS,
    NV_CAUSE_CHANNELS,
    NV_CAUSE_LATENCY,
    NV_CAUSE_PIPELINE,
    NV_CAUSE_CONTENTION,
    NV_CAUSE_REPLAYS,
    NV_CAUSE_OUTAGES,
    NV_CAUSE_COUNT,
} nv_explain_cause;

/* In the enum's order, and NULL-terminated. */
extern const char *const nv_cause_names[];

typedef struct {
    double time_ps;    /* that this cause added; negative for a gain */
    double change_gbs; /* negative for a loss */
    char note[160];
} nv_explain_step;

/* Plain data. If the counters and the critical path account for the row, the line rate plus every change is
 * busbw, and the ideal time plus every step's is the row's. */
typedef struct {
    /* A kind of link ("nvlink", "pcie", ...), or "channels", "latency", "contention", "replays", "outages"
     * or "rdma_off". It is a string constant. */
    const char *bottleneck;
    char verdict[240]; /* the bottleneck, in a sentence */
    bool has_walk;     /* false, with the rest zero, if the row failed or moved nothing */
    double line_gbs, busbw_gbs;
    double ideal_ps; /* of the bytes that busbw counts, at line rate */
    char line_note[160];
    nv_explain_step steps[NV_CAUSE_COUNT];
} nv_explanation;

/* A row of several iterations is explained as their mean, and one of a split by its slowest group. */
nv_explanation nv_explain(const nv_topology *topology, const nv_run_row *row);

#endif
