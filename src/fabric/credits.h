/* Credit flow control. A sender may have one window of bytes in the far end's buffer, which frees them in
 * order as their packets leave it, and says so in batches. PFC is modelled the same way: both stop the
 * sender when the buffer is full. */
#ifndef NV_FABRIC_CREDITS_H
#define NV_FABRIC_CREDITS_H

#include "fabric/state.h"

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

/* Takes in the credits that are back by `by_ps`, and says whether a packet of the port's current cost has
 * enough. With `by_ps` NV_NEVER it takes in only as many as are needed. The gate must hold no grant. */
bool nv_credits_suffice(nv_fabric *fabric, uint32_t channel, int64_t by_ps);

/* When the next credits will be back, or NV_NEVER if that is not known yet. */
int64_t nv_credits_next_ps(const nv_fabric *fabric, uint32_t channel);

/* The credits that no packet holds: the whole window, on an idle channel. */
int64_t nv_credits_total(const nv_fabric *fabric, uint32_t channel);

#endif
