/* Says, before a simulation starts, that its batch will take long. The forecast comes from counts of work and
 * never changes a result. */
#ifndef NV_SIM_FORECAST_H
#define NV_SIM_FORECAST_H

#include "sim/scheduler.h"

/* If the task's row and those after it, taken to cost as much, would last over a minute, these send its
 * worker the estimate and a cheaper way. `fold` may be NULL. */
void nv_forecast_pass(const nv_row_task *task, const nv_traffic *traffic, const nv_network_config *network,
                      const nv_fold *fold);

/* For a row in which a trial has found back-pressure, and which will now spend about `events` on it. */
void nv_forecast_finer_passes(const nv_row_task *task, double events);

#endif
