/* The scheduler actor. It runs one simulation's traffic on a network, in a tight loop up to the next moment
 * on the agenda, and wakes the owner of whatever the network raises. */
#ifndef NV_SIM_SCHEDULER_H
#define NV_SIM_SCHEDULER_H

#include "sim/row_builder.h"
#include "sim/simulate.h"

/* Runs simulation `index` in the calling actor, on actors that have been brought up and are used up by it.
 * A job that cannot finish is a failed row; false means bad input or an internal fault. */
bool nv_schedule(nv_actors *actors, const nv_sim_options *options, const nv_batch *batch, uint32_t index,
                 nv_row *row, nv_coverage *coverage, nv_error *error);

#endif
