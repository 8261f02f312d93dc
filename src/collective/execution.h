/* Runs one collective's program on the network. A step waits until its inputs have arrived and its outputs
 * have room, sends, and ends once its stores have left and its own work is done.
 *
 * Ranks join one by one, or all at once. A rank's thread blocks start a launch after it joins, and it leaves
 * when they have taken their last step. Until then, others may fill its buffers. */
#ifndef NV_COLLECTIVE_EXECUTION_H
#define NV_COLLECTIVE_EXECUTION_H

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

#endif
