/* GPUs do not forward in hardware, so on a mesh software relays data between those that no NVLink leg
 * joins. A route has the fewest relays, then the widest narrowest hop, then the least loaded links. */
#ifndef NV_TOPOLOGY_PATHS_RELAYS_H
#define NV_TOPOLOGY_PATHS_RELAYS_H

#include "base/map.h"
#include "topology/paths/legs.h"

/* The GPU after `from` on the way to `to`, or NV_NONE. Both are in one NVLink domain. `relays` keeps the
 * plans, as (destination, GPU) to the next GPU. It serves one view: empty it when that view's NVLinks change.
 */
uint32_t nv_relays_next(nv_map *relays, nv_legs *legs, nv_view view, uint32_t from, uint32_t to);

#endif
