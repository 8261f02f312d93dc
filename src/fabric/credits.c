#include "fabric/credits.h"

enum {
    BATCHES = 5
}; /* in a window */

/* Batches are as large as they can be without holding the link back, so a starved link has none. */
void nv_credits_size_batches(const nv_fabric *fabric, nv_port *port)
{
    double round_trip_bytes = (double)(port->arrive_ps + port->credit_delay_ps) * port->rate_gbs / 1000;
    int64_t spare_bytes =
        port->window_bytes - (int64_t)round_trip_bytes - 3 * (int64_t)port->spec->max_payload_bytes;
    port->full_batch_bytes =
        fabric->trains
            ? 0
            : (uint32_t)NV_MAX(0, NV_MIN(NV_MIN(port->window_bytes / BATCHES, spare_bytes / 2), UINT32_MAX));
}

static void close_batch(nv_port *port, nv_gate *gate)
{
    int64_t size_bytes = port->batch_bytes - gate->batch_room_bytes;
    if (size_bytes > 0)
        nv_window_refund(&port->credits, gate->batch_ps + port->refund_delay_ps, size_bytes);
    gate->batch_room_bytes = port->batch_bytes = port->first_waiting == NV_NONE ? port->full_batch_bytes : 0;
}

void nv_credits_post_batch(nv_fabric *fabric, uint32_t channel)
{
    nv_port *port = &fabric->ports.items[channel];
    close_batch(port, &fabric->gates.items[channel]);
    if (port->first_waiting != NV_NONE && !port->credits_due && port->credits.count > 0) {
        port->credits_due = true;
        nv_schedule(fabric, NV_MAX(nv_window_next_ps(&port->credits), fabric->now_ps), NV_EVENT_CREDITS,
                    channel);
    }
}

/* A burst may start once its first packet has credit, and so may a train. */
static bool suffice(const nv_fabric *fabric, const nv_port *port)
{
    int64_t left_bytes = port->window_bytes + port->credits.balance_bytes;
    if (fabric->trains)
        return left_bytes > 0;
    return left_bytes * (int64_t)port->cost.framing.packets >= port->cost.credit_bytes ||
           port->credits.balance_bytes == 0;
}

bool nv_credits_suffice_by(nv_fabric *fabric, uint32_t channel, int64_t by_ps)
{
    nv_port *port = &fabric->ports.items[channel];
    nv_window_collect(&port->credits, by_ps);
    if (port->credits.count == 0 && !suffice(fabric, port)) {
        close_batch(port, &fabric->gates.items[channel]);
        nv_window_collect(&port->credits, by_ps);
    }
    return suffice(fabric, port);
}

bool nv_credits_suffice_ever(nv_fabric *fabric, uint32_t channel)
{
    const nv_window *credits = &fabric->ports.items[channel].credits;
    while (credits->count > 0)
        if (nv_credits_suffice_by(fabric, channel, nv_window_next_ps(credits)))
            return true;
    return false;
}

int64_t nv_credits_held(const nv_fabric *fabric, uint32_t channel)
{
    const nv_port *port = &fabric->ports.items[channel];
    return nv_window_owed_bytes(&port->credits) -
           (port->batch_bytes - fabric->gates.items[channel].batch_room_bytes);
}
