/* Fills a row from what the traffic, the network and the actors recorded. */
#ifndef NV_SIM_ROW_BUILDER_H
#define NV_SIM_ROW_BUILDER_H

#include "base/map.h"
#include "sim/actors/actors.h"

/* What a fault did to a run. Over several rows, the greatest counts. */
typedef enum {
    NV_FAULT_TOO_LATE, /* the run ended before it began */
    NV_FAULT_IDLE,     /* it touched nothing in use */
    NV_FAULT_FELT,     /* it touched something in use */
} nv_fault_effect;

/* The faults and links that a run exercised, for warnings about the rest. The caller owns both arrays. */
typedef struct {
    uint8_t *fault_effects; /* an nv_fault_effect for each fault */
    bool *links_used;
} nv_coverage;

/* Set `row`, `coverage` and `all_links`, and zero the rest. */
typedef struct {
    nv_row *row;
    nv_coverage coverage;
    bool all_links;
    uint32_t rebuilds;
    int64_t rebuild_ps; /* lost to attempts that failed, and to rebuilding */
    nv_map usages;      /* from a link to its two neighbouring entries in row->links */
    /* As nv_fold.link_twins, or NULL. A direction whose twin is another has no entry in row->links yet. */
    uint32_t *twins;
} nv_row_builder;

/* Adds the counters of the actors' network, before it is destroyed. `fold` may be NULL. */
void nv_row_add_network(nv_row_builder *builder, const nv_actors *actors, const nv_fold *fold);
/* Takes the outcomes of traffic that began at `start_ps`. */
void nv_row_add_traffic(nv_row_builder *builder, nv_traffic *traffic, int64_t start_ps);
/* Completes the row at the actors' present time, and takes its log. */
void nv_row_finish(nv_row_builder *builder, nv_actors *actors);

/* A step of nv_row_finish: logs what FEC and retries absorbed, and the highest layer of each fault. */
void nv_row_add_verdicts(const nv_row_builder *builder, nv_actors *actors);

#endif
