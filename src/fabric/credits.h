/* Credit flow control. A sender may have one window of bytes in the far end's buffer, which frees them in
 * order as their packets leave it, and says so in batches. PFC is modelled the same way: both stop the
 * sender when the buffer is full. */
#ifndef NV_FABRIC_CREDITS_H
#define NV_FABRIC_CREDITS_H

#include "fabric/state.h"

void nv_credits_size_batches(const nv_fabric *fabric, nv_port *port);
void nv_credits_post_batch(nv_fabric *fabric, uint32_t channel);

/* A packet that came by `channel` leaves the device at its end at `left_ps`. */
static inline void nv_credits_return(nv_fabric *fabric, uint32_t channel, uint32_t size_bytes,
                                     int64_t left_ps)
{
    nv_gate *gate = &fabric->gates.items[channel];
    gate->batch_ps = NV_MAX(gate->batch_ps, left_ps);
    gate->batch_room_bytes -= size_bytes;
    if (__builtin_expect(gate->batch_room_bytes < 0, 0))
        nv_credits_post_batch(fabric, channel);
}

/* Both say whether a packet of the port's current cost has enough credits. The first takes in those that
 * are back by `by_ps`, the second as many as it needs, however late. The gate must hold no grant. */
bool nv_credits_suffice_by(nv_fabric *fabric, uint32_t channel, int64_t by_ps);
bool nv_credits_suffice_ever(nv_fabric *fabric, uint32_t channel);

/* The credits that packets hold: 0 on an idle channel. */
int64_t nv_credits_held(const nv_fabric *fabric, uint32_t channel);

#endif
