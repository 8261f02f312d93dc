/* Sending a packet for which its port has reserved credits (nv_fast_path), inlined in the event loop. */
#ifndef NV_NETWORK_PACKET_PORT_FAST_PATH_H
#define NV_NETWORK_PACKET_PORT_FAST_PATH_H

#include "network/packet/connection.h"
#include "network/packet/flow_control/credits.h"

/* When the link will have sent all that is booked on any of its virtual channels. */
static inline int64_t *nv_link_free_ps(nv_fabric *fabric, uint32_t channel)
{
    return &fabric->fast_paths.items[nv_physical_channel(fabric, channel)].free_ps;
}

/* When a packet whose head is ready at `head_ps` could start on the channel. */
static inline int64_t nv_channel_start_ps(nv_fabric *fabric, uint32_t channel, int64_t head_ps)
{
    return NV_MAX(head_ps, *nv_link_free_ps(fabric, channel));
}

static inline bool nv_fast_path_admits(const nv_fast_path *fast, uint32_t size_code)
{
    return fast->size_code == size_code && fast->reserved > 0;
}

/* Sends an admitted packet whose tail is ready at `tail_ps`. Returns when the link is free again. */
static inline __attribute__((always_inline)) int64_t
nv_fast_path_send(nv_fabric *fabric, nv_hop hop, uint32_t message, int64_t start_ps, int64_t tail_ps)
{
    nv_fast_path *fast = &fabric->fast_paths.items[hop.channel];
    int64_t end_ps = start_ps + fast->serialize_ps;
    tail_ps = NV_MAX(tail_ps, end_ps);
    *nv_link_free_ps(fabric, hop.channel) = end_ps;
    fast->reserved--;
    if (hop.next_step == NV_NONE) {
        /* An endpoint takes in whatever comes, so this hop needs no event. */
        nv_credits_return(fabric, hop.channel, fast->credit_bytes, end_ps + fast->latency_ps);
        nv_connection_deliver(fabric, message, nv_size_bytes(fast->size_code), tail_ps + fast->latency_ps);
        return end_ps;
    }
    nv_packet *packet = nv_wheel_add(&fabric->wheel, start_ps + fast->latency_ps);
    packet->at_ps = start_ps + fast->latency_ps;
    packet->subject = nv_subject(NV_EVENT_PACKET, hop.channel);
    packet->step = hop.next_step;
    packet->message = message;
    packet->size_code = fast->size_code;
    packet->credit_bytes = fast->credit_bytes;
    packet->tail_lag_ps = (float)(tail_ps - start_ps);
    return end_ps;
}

#endif
