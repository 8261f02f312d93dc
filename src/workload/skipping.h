/* Skips all the collectives on one network forward together. A collective that is alone and periodic skips by
 * itself (collective/steady_state.h). This covers the rest: several at once, frequent errors, flapping links.
 *
 * A sample is the simulation since things last changed. Once it gives every collective's pace closely enough,
 * the network is stopped. Its packets then stay where they are, while the clock, the actors, the counters and
 * the collectives' positions move on at the sample's rates. docs/fidelity.md has the method and its limits.
 */
#ifndef NV_WORKLOAD_SKIPPING_H
#define NV_WORKLOAD_SKIPPING_H

#include "network/network.h"

typedef struct nv_execution nv_execution;
typedef struct nv_skipping nv_skipping;

/* Times are on the network's clock. */
nv_skipping *nv_skipping_create(nv_network *network);
void nv_skipping_free(nv_skipping *skipping);

/* ---- For workloads ---- */

/* Every running collective is a member, from its creation until it has finished. */
uint32_t nv_skipping_add(nv_skipping *skipping, nv_execution *execution);
void nv_skipping_remove(nv_skipping *skipping, uint32_t member);

/* Call after a rank joins the member. */
void nv_skipping_note_join(nv_skipping *skipping, uint32_t member);

/* Call after a notice that leaves the member unfinished. Unless it is `allowed` to skip, nothing is. */
void nv_skipping_note_progress(nv_skipping *skipping, uint32_t member, bool allowed);

/* A timer that no skip passes over or delays. Call nv_skipping_timer_ended at its first notice. A skip sets
 * it again, so more may follow, even after the workload has finished: those are to be ignored. */
void nv_skipping_set_timer(nv_skipping *skipping, int64_t now_ps, int64_t delay_ps, uint64_t tag);
void nv_skipping_timer_ended(nv_skipping *skipping);

/* ---- For the scheduler, between runs of the network ---- */

/* What has been done to the machine so far. */
typedef struct {
    uint32_t outages;       /* of flapping links, which come back by themselves */
    uint32_t links_out;     /* in such an outage now */
    uint32_t links_failing; /* whose next outage is their last */
    uint32_t other_changes; /* to faults, links and routes */
} nv_disturbances;

/* Call whenever actors have run. A change ends the samples that it spoils, and any skip by one of them. */
void nv_skipping_note_disturbances(nv_skipping *skipping, const nv_disturbances *disturbances,
                                   int64_t now_ps);

typedef enum {
    NV_SAMPLE_CALM,     /* no link has changed in it, and none may in a skip */
    NV_SAMPLE_FLAPPING, /* links have flapped in it, and may go on doing so in a skip */
    NV_SAMPLE_NONE,
} nv_sample_kind;

/* The sample for which the network was stopped, until its skip is over. */
nv_sample_kind nv_skipping_due(const nv_skipping *skipping);

/* Plans the skip that is due. It will end well before `change_ps`, and is over at once if it has no room. */
void nv_skipping_plan(nv_skipping *skipping, int64_t now_ps, int64_t change_ps);

/* Goes on with the planned skip, no further than `until_ps`, and returns the time that it reached. */
int64_t nv_skipping_advance(nv_skipping *skipping, int64_t until_ps);

#endif
