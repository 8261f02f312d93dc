/* Runs one collective's program on the network. A step waits until its inputs have arrived and its outputs
 * have room, sends, and ends once its stores have left and its own work is done.
 *
 * Ranks join one by one, or all at once. A rank's thread blocks start a launch after it joins, and it leaves
 * when they have taken their last step. Until then, others may fill its buffers. */
#ifndef NV_COLLECTIVE_EXECUTION_H
#define NV_COLLECTIVE_EXECUTION_H

#include "collective/pace.h"
#include "collective/timeline.h"

enum {
    NV_EXECUTION_TAG_BITS = 34 /* the low bits of a tag, which are the execution's own */
};

typedef struct nv_execution nv_execution;

/* Everything here outlives the execution. */
typedef struct {
    uint64_t tag;            /* the high bits of the tags of its messages and timers */
    uint32_t job, operation; /* for its slices of the timeline */
    const nv_plan *plan;
    nv_connections *connections;
    nv_timeline *timeline;
    nv_data_check check;
} nv_execution_config;

/* Makes its connections, or returns NULL. */
nv_execution *nv_execution_create(const nv_execution_config *config, nv_error *error);
void nv_execution_free(nv_execution *execution);

/* Call once for each rank, or once with NV_NONE for all of them. */
void nv_execution_join(nv_execution *execution, uint32_t rank);

/* Takes a notice that bears its tag. If ranks join one by one, it returns the one that has just left, or
 * NV_NONE. */
uint32_t nv_execution_notify(nv_execution *execution, nv_notice notice, uint64_t tag, int64_t now_ps);

/* Whether every rank has left and every switch is done. No notice comes after that. */
bool nv_execution_finished(const nv_execution *execution);

/* Once it has finished, fills in `tier`, `wrong`, `work_ps` and `critical_path` of an outcome that has its
 * times. */
void nv_execution_report(const nv_execution *execution, nv_outcome *outcome);

/* Adds up to `line_limit` lines on who waits for whom, and returns how many. */
uint32_t nv_execution_describe_stall(const nv_execution *execution, uint32_t line_limit, nv_text *text);

/* ---- Skipping, for an execution that has not finished ---- */

typedef enum {
    NV_EXECUTION_RUNS,
    NV_EXECUTION_ENDS_WINDOW,  /* its slowest thread block has come a set distance further */
    NV_EXECUTION_AWAITS_RANKS, /* it has nothing on the network, and does nothing until a rank joins */
} nv_execution_phase;

nv_execution_phase nv_execution_phase_of(const nv_execution *execution);

/* Begins the next window. If told that it is `alone` on the network, whose whole clock a skip moves, it first
 * skips as many windows as repeat exactly. The milestone is of after that, and lacks `outage_ps`. */
nv_milestone nv_execution_end_window(nv_execution *execution, bool alone);

/* A link has changed, so windows that differ are no sign that they are too short. */
void nv_execution_note_change(nv_execution *execution);

/* In periods (pace.h): its whole length, and how far it could now skip without leaving its pattern. */
double nv_execution_periods(const nv_execution *execution);
uint64_t nv_execution_room(const nv_execution *execution);

/* Moves it on by `periods`, for which the caller has moved the network's clock by `length_ps`. */
void nv_execution_skip(nv_execution *execution, uint64_t periods, int64_t length_ps,
                       const nv_pace_estimate *pace);

#endif
