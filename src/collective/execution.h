/* Runs one collective's program on the network. A step waits until its inputs have arrived and its outputs
 * have room, sends, and ends once its stores have left and its own work is done. */
#ifndef NV_COLLECTIVE_EXECUTION_H
#define NV_COLLECTIVE_EXECUTION_H

#include "collective/timeline.h"

enum {
    NV_TAG_OPERATION_SHIFT = 35 /* the bits of a tag from here up are its operation's number */
};

typedef struct nv_execution nv_execution;

/* Everything here outlives the execution. */
typedef struct {
    uint32_t operation;
    const nv_plan *plan;
    nv_connections *connections;
    nv_timeline *timeline;
    nv_data_check check;
    const uint32_t *running_count; /* of operations; only one that runs alone may skip */
} nv_execution_config;

/* Connects and launches, or returns NULL. */
nv_execution *nv_execution_start(const nv_execution_config *config, nv_error *error);
void nv_execution_free(nv_execution *execution);

/* Takes a notice that bears its operation's number. Returns true when the collective has ended. */
bool nv_execution_notify(nv_execution *execution, nv_notice notice, uint64_t tag, int64_t now_ps);

/* Once it has ended, fills in `tier`, `wrong`, `latency_ps` and `work_ps`. */
void nv_execution_report(const nv_execution *execution, nv_outcome *outcome);

/* Adds up to `line_limit` lines on who waits for whom, and returns how many. */
uint32_t nv_execution_describe_stall(const nv_execution *execution, uint32_t line_limit, nv_text *text);

#endif
