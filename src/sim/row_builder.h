/* Fills a row from what the traffic, the network and the actors recorded. */
#ifndef NV_SIM_TALLY_H
#define NV_SIM_TALLY_H

#include "base/map.h"
#include "sim/actors/actors.h"

/* Each says more than the one before. */
typedef enum {
    NV_FAULT_TOO_LATE, /* the run ended before it began */
    NV_FAULT_IDLE,     /* it touched nothing in use */
    NV_FAULT_FELT,
} nv_fault_effect;

/* What a run came near, for warnings. The caller owns both arrays. */
typedef struct {
    uint8_t *fault_effects; /* an nv_fault_effect for each fault */
    bool *links_used;
} nv_fault_reach;

typedef struct {
    nv_row *row;
    bool all_links;
    uint32_t rebuilds;
    int64_t rebuild_ps; /* lost to attempts that failed, and to rebuilding */
    nv_map usages;      /* from a link to its two neighbouring entries in row->links */
} nv_tally;

/* Adds the counters of the actors' network, before it is destroyed. */
void nv_tally_network(nv_tally *tally, const nv_actors *actors);
/* Takes the outcomes of traffic that began at `start_ps`. */
void nv_tally_traffic(nv_tally *tally, const nv_traffic *traffic, int64_t start_ps);
/* Completes the row at the actors' present time, and takes its log. */
void nv_tally_finish(nv_tally *tally, nv_actors *actors, nv_fault_reach *reach);

/* Part of the last: logs what FEC and retries absorbed, and the highest layer that each fault reached. */
void nv_tally_verdicts(const nv_tally *tally, nv_actors *actors, nv_fault_reach *reach);

#endif
