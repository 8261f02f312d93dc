/* The scheduler actor. It runs one simulation's traffic on a network, in a tight loop up to the next moment
 * on the agenda, and wakes the owner of whatever the network raises. */
#ifndef NV_SIM_SCHEDULER_H
#define NV_SIM_SCHEDULER_H

#include "base/workers.h"
#include "sim/row_builder.h"
#include "sim/simulate.h"

/* One simulation of a batch. */
typedef struct {
    nv_actors *actors; /* brought up; the simulation uses them up */
    const nv_sim_options *options;
    const nv_batch *batch;
    uint32_t index;
    nv_row *row;          /* zeroed; a job that cannot finish makes it a failed row */
    nv_coverage coverage; /* zeroed, but for faults that are known to be felt */
    nv_error *error;
    bool done; /* false for bad input or an internal fault */
    nv_fine_trains fine;
    nv_worker *worker; /* which is sent a message of text if the batch will take long; or NULL */
} nv_row_task;

/* The scheduler actor's body, for nv_engine_run. `row_task` is an nv_row_task. */
void nv_schedule_row(void *row_task);

#endif
