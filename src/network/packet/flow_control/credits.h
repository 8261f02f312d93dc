/* Credit flow control. A sender may have one window of bytes in the far end's buffer, which gives a packet's
 * credits back when it leaves. PFC is modelled the same way: both stop the sender when the buffer is full. */
#ifndef NV_NETWORK_PACKET_FLOW_CONTROL_CREDITS_H
#define NV_NETWORK_PACKET_FLOW_CONTROL_CREDITS_H

#include "network/packet/state.h"

void nv_credits_size_batches(const nv_fabric *fabric, nv_port *port);
void nv_credits_post_batch(nv_fabric *fabric, uint32_t channel);
void nv_credits_post_alone(nv_fabric *fabric, uint32_t channel, uint32_t size_bytes, int64_t left_ps);

/* A packet that came by `channel` leaves the device at its end at `left_ps`, as promptly as those before it.
 */
static inline void nv_credits_return(nv_fabric *fabric, uint32_t channel, uint32_t size_bytes,
                                     int64_t left_ps)
{
    nv_gate *gate = &fabric->gates.items[channel];
    gate->batch_ps = NV_MAX(gate->batch_ps, left_ps);
    gate->batch_room_bytes -= size_bytes;
    if (__builtin_expect(gate->batch_room_bytes < 0, 0))
        nv_credits_post_batch(fabric, channel);
}

/* The same for one that may have queued, and then must not hold up the credits of a whole batch. */
static inline void nv_credits_return_packet(nv_fabric *fabric, const nv_packet *packet, int64_t left_ps)
{
    if (__builtin_expect(left_ps - packet->at_ps < 100 * NV_NS, 1))
        nv_credits_return(fabric, packet->subject, packet->credit_bytes, left_ps);
    else
        nv_credits_post_alone(fabric, packet->subject, packet->credit_bytes, left_ps);
}

/* Whether a packet of the port's current cost has enough credits by `by_ps`. The gate must hold no grant. */
bool nv_credits_suffice(nv_fabric *fabric, uint32_t channel, int64_t by_ps);

/* The credits that packets hold: 0 on an idle channel. */
int64_t nv_credits_held(const nv_fabric *fabric, uint32_t channel);

#endif
