/* Connections, and the books on each message's bytes. */
#ifndef NV_NETWORK_PACKET_CONNECTION_H
#define NV_NETWORK_PACKET_CONNECTION_H

#include "network/packet/state.h"

/* Finds the stream's route over the links that are usable now. */
bool nv_stream_route(nv_fabric *fabric, uint32_t stream, nv_error *error);

void nv_stream_add_message(nv_fabric *fabric, uint32_t index, const nv_message *message);

/* These bytes were lost with a link, and must be sent again. */
void nv_stream_resend(nv_fabric *fabric, uint32_t message, uint32_t size_bytes);

void nv_stream_complete(nv_fabric *fabric, uint32_t message);

/* These bytes will have reached their destination at `at_ps`. */
static inline void nv_stream_deliver(nv_fabric *fabric, uint32_t message, uint32_t size_bytes, int64_t at_ps)
{
    nv_transit *transit = &fabric->messages.items[message];
    transit->delivered_ps = NV_MAX(transit->delivered_ps, at_ps);
    transit->undelivered_bytes -= size_bytes;
    if (__builtin_expect((int64_t)transit->undelivered_bytes <= 0, 0))
        nv_stream_complete(fabric, message);
}

/* For NV_EVENT_DELIVERED: tells the listener of this message and of those that overtook it. */
void nv_stream_announce(nv_fabric *fabric, uint32_t message);

#endif
