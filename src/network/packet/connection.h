/* Connections, and the progress of their messages. A message's packets may arrive in any order, but its
 * delivery is announced after that of all earlier messages on its connection. */
#ifndef NV_NETWORK_PACKET_CONNECTION_H
#define NV_NETWORK_PACKET_CONNECTION_H

#include "network/packet/state.h"

/* Finds the connection's route over the links that are usable now. */
bool nv_connection_route(nv_fabric *fabric, uint32_t index, nv_error *error);

/* nv_network_ops.send: queues a message behind the connection's others. */
void nv_connection_send(nv_network *network, uint32_t index, const nv_message *message);

/* These bytes were lost with a link, and must be sent again. */
void nv_connection_resend(nv_fabric *fabric, uint32_t message, uint32_t size_bytes);

/* For nv_connection_deliver: the last bytes are booked, so this schedules NV_EVENT_DELIVERED. */
void nv_connection_complete(nv_fabric *fabric, uint32_t message);

/* These bytes will have reached their destination at `at_ps`. */
static inline void nv_connection_deliver(nv_fabric *fabric, uint32_t message, uint32_t size_bytes,
                                         int64_t at_ps)
{
    nv_message_state *progress = &fabric->messages.items[message];
    progress->delivered_ps = NV_MAX(progress->delivered_ps, at_ps);
    progress->undelivered_bytes -= size_bytes;
    if (__builtin_expect((int64_t)progress->undelivered_bytes <= 0, 0))
        nv_connection_complete(fabric, message);
}

/* For NV_EVENT_DELIVERED: tells the listener of this message and of those that overtook it. */
void nv_connection_announce(nv_fabric *fabric, uint32_t message);

#endif
