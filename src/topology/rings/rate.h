/* What each ring is left with when all of them run together. */
#ifndef NV_TOPOLOGY_RINGS_RATE_H
#define NV_TOPOLOGY_RINGS_RATE_H

#include "topology/rings/rings.h"

/* Fills in the rates, the total weight and the tier from the orders' hops and weights. */
bool nv_rings_rate(nv_paths *paths, uint32_t gpu_count, nv_rings *rings, nv_error *error);

#endif
