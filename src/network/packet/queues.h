/* How many bytes wait for a link. */
#ifndef NV_NETWORK_PACKET_QUEUES_H
#define NV_NETWORK_PACKET_QUEUES_H

#include "network/packet/state.h"

/* On the wire, of packets that are booked on any channel of this one's link and have not yet left. */
double nv_booked_bytes(const nv_fabric *fabric, uint32_t channel);

/* The data of this channel's packets that are not booked: they wait for credit, their turn or a crossbar. */
double nv_held_bytes(const nv_fabric *fabric, uint32_t channel);

/* nv_network_ops.read_queues. */
nv_queues nv_queues_read(nv_network *network);

#endif
