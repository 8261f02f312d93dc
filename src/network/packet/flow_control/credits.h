/* Credit flow control. A sender may have one window of bytes in the far end's buffer, which gives a packet's
 * credits back when it leaves. PFC is modelled the same way: both stop the sender when the buffer is full.
 *
 * A port that has credits to spare does not look at those on their way back until its fast path closes. So
 * their returns are entered later, many ports' at once, which lets the cache misses overlap and changes no
 * result. */
#ifndef NV_NETWORK_PACKET_FLOW_CONTROL_CREDITS_H
#define NV_NETWORK_PACKET_FLOW_CONTROL_CREDITS_H

#include "network/packet/state.h"

/* To spare work, credits return in batches while a link has more than it needs. This sizes them. */
void nv_credits_size_batches(const nv_fabric *fabric, nv_output_port *port);

/* Sends back the batch that the channel's far end has gathered, and wakes the packets that wait for it. */
void nv_credits_flush_batch(nv_fabric *fabric, uint32_t channel);

/* For nv_credits_return: sends back the batch, with `size_bytes` more that it has no room for. */
void nv_credits_overflow_batch(nv_fabric *fabric, uint32_t channel, uint32_t size_bytes);

/* As nv_credits_return, but outside the batch. */
void nv_credits_return_unbatched(nv_fabric *fabric, uint32_t channel, uint32_t size_bytes, int64_t left_ps);

/* Adds to the batch the credits of a packet that came by `channel` and leaves the far end's buffer at
 * `left_ps`. */
static inline void nv_credits_return(nv_fabric *fabric, uint32_t channel, uint32_t size_bytes,
                                     int64_t left_ps)
{
    nv_credit_batch *batch = &fabric->batches.items[channel];
    batch->left_ps = NV_MAX(batch->left_ps, left_ps);
    if (__builtin_expect(size_bytes <= batch->room_bytes, 1))
        batch->room_bytes -= size_bytes;
    else
        nv_credits_overflow_batch(fabric, channel, size_bytes);
}

/* Returns the credits of an NV_EVENT_PACKET. If it stays long in the buffer, they go alone, since a batch
 * returns only when its last packet has left. */
static inline void nv_credits_return_packet(nv_fabric *fabric, const nv_packet *packet, int64_t left_ps)
{
    if (__builtin_expect(left_ps - packet->at_ps < 100 * NV_NS, 1))
        nv_credits_return(fabric, nv_packet_channel(packet), packet->credit_bytes, left_ps);
    else
        nv_credits_return_unbatched(fabric, nv_packet_channel(packet), packet->credit_bytes, left_ps);
}

/* Whether a packet of the port's current cost has enough credits by `by_ps`. The fast path must be closed. */
bool nv_credits_suffice(nv_fabric *fabric, uint32_t channel, int64_t by_ps);

/* The credits that packets hold: 0 on an idle channel. */
int64_t nv_credits_held(nv_fabric *fabric, uint32_t channel);

#endif
