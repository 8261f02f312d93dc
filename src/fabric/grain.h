/* How fine a run can afford to be. Budgets are counted in events, so the choice is the same on any computer.
 */
#ifndef NV_FABRIC_GRAIN_H
#define NV_FABRIC_GRAIN_H

#include "fabric/state.h"

/* The bytes that a stream sends in one turn, in whole packets. */
uint64_t nv_grain_train_bytes(nv_fabric *fabric, const nv_stream *stream);

#endif
