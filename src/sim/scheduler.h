/* The scheduler actor. It runs one simulation's traffic on a network, in a tight loop up to the next moment
 * on the agenda, and wakes the owner of whatever the network raises. */
#ifndef NV_SIM_SCHEDULER_H
#define NV_SIM_SCHEDULER_H

#include "sim/simulate.h"
#include "sim/tally.h"

/* Runs simulation `index` in the calling actor, on actors that have been brought up and are used up by it.
 * A job that cannot finish is a failed row; false means bad input or an internal fault. */
bool nv_schedule(nv_actors *actors, const nv_sim_options *options, const nv_batch *batch, uint32_t index,
                 nv_row *row, nv_fault_reach *reach, nv_error *error);

#endif
