/* The event loop. Its order is fixed by the wheel, so a run is repeatable. */
#ifndef NV_NETWORK_PACKET_SCHEDULER_H
#define NV_NETWORK_PACKET_SCHEDULER_H

#include "network/packet/state.h"

/* nv_network_ops.run. */
nv_pause nv_scheduler_run(nv_network *network, int64_t until_ps, nv_error *error);

#endif
