/* Says, before a simulation starts, that its batch will take long. The forecast comes from counts of work and
 * never changes a result. */
#ifndef NV_SIM_FORECAST_H
#define NV_SIM_FORECAST_H

#include "sim/scheduler.h"

/* If the task's row and those after it, taken to cost as much, would last over a minute: a message that gives
 * the estimate and a cheaper way, for the caller to free. Otherwise NULL. `fold` may be NULL. */
char *nv_forecast(const nv_row_task *task, const nv_traffic *traffic, const nv_network_config *network,
                  const nv_fold *fold);

#endif
