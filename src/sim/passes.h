/* A row may take more than one pass of the scheduler. One without the faults that seem idle checks that they
 * are. A folded row that meets ECN is run whole. Under `auto`, trains that are in doubt are followed by finer
 * ones, or by packets. Every pass is chosen by counts of events, so the row is the same on any computer. */
#ifndef NV_SIM_PASSES_H
#define NV_SIM_PASSES_H

#include "sim/scheduler.h"

/* Creates a machine's actors, and has them train its links. SimGrid must have started. */
nv_actors *nv_bring_up(const nv_topology *topology, const nv_faults *faults, uint64_t seed);

/* Does the task, outside any actor. The row's `scheduler_events` counts those of every pass. */
void nv_run_passes(nv_row_task *task);

#endif
