/* The flow back end: each transfer is one SimGrid communication, at the rate that SimGrid's max-min network
 * model gives it. */
#ifndef NV_NETWORK_FLOW_FLOW_H
#define NV_NETWORK_FLOW_FLOW_H

#include "network/network.h"

/* This and every operation are called from one actor, in a running simulation that uses the CM02 model with
 * no TCP window and no cross traffic. `run` blocks that actor, and advances SimGrid's clock while flows move;
 * between calls nothing moves, whatever the clock does. A link condition that flows cannot model fails `run`
 * with NV_BAD_INPUT, by name. */
nv_network *nv_flow_create(const nv_network_config *config);

#endif
