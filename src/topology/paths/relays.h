/* GPUs do not forward in hardware, so on a mesh software relays data between those that no NVLink leg
 * joins. A route has the fewest relays, then the widest narrowest hop, then the least loaded links. */
#ifndef NV_TOPOLOGY_PATHS_RELAYS_H
#define NV_TOPOLOGY_PATHS_RELAYS_H

#include "base/map.h"
#include "topology/paths/legs.h"

/* Empty when zeroed. It serves one view, and is cleared when that view's NVLinks change. */
typedef struct {
    nv_map next; /* (destination, GPU) to the next GPU; a destination that is planned leads to itself */
} nv_relays;

/* The GPU after `from` on the way to `to`, or NV_NONE. Both are in one NVLink domain. */
uint32_t nv_relays_next(nv_relays *relays, nv_legs *legs, nv_view view, uint32_t from, uint32_t to);
void nv_relays_clear(nv_relays *relays);

#endif
