/* Keeps the ports in step with what the actors have made of their links, and reads their counters. */
#ifndef NV_NETWORK_PACKET_LINK_H
#define NV_NETWORK_PACKET_LINK_H

#include "network/packet/state.h"

/* Sets `may_change` on the links whose errors could take them to their retry limit under this load. */
void nv_link_flag_unreliable(nv_fabric *fabric);

/* Gives a port to each channel that the routes have added for a connection of this engine. */
void nv_link_open_new_ports(nv_fabric *fabric, nv_engine engine);

/* nv_network_ops.set_link. The service or error rate may differ only if the link was created `may_change`. */
void nv_link_change(nv_fabric *fabric, uint32_t link, const nv_link_condition *condition);

/* For NV_EVENT_RETRY_LIMIT: silences the link and pauses the run, unless the link has failed since. */
void nv_link_reach_retry_limit(nv_fabric *fabric, uint32_t channel, uint32_t epoch);

/* nv_network_ops.read_counters. A bundled link gets its share of the counts, and the times of the whole. */
void nv_link_read_counters(nv_network *network, uint32_t link, uint32_t direction,
                           nv_link_counters *counters);

/* The first link of the channel's bundle. */
uint32_t nv_link_of_channel(const nv_fabric *fabric, uint32_t channel);

#endif
