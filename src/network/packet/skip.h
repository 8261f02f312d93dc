/* Skipping a steady state: nv_network_ops.mark and skip. What is pending stays as it is, since a period
 * later it would be the same; only the outer clock and the counters move. */
#ifndef NV_NETWORK_PACKET_SKIP_H
#define NV_NETWORK_PACKET_SKIP_H

#include "network/packet/state.h"

void nv_skip_mark(nv_network *network);
uint64_t nv_skip_ahead(nv_network *network, uint64_t repeats);

#endif
