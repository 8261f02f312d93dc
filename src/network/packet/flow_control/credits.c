#include "network/packet/flow_control/credits.h"

enum {
    BATCHES = 5, /* in a window */
    PROMPT_REFUNDS = 128,
};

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
    gate->batch_ps = 0;
    port->prompt_refunds -= port->prompt_refunds > 0;
    bool prompt = port->prompt_refunds > 0 || port->first_waiting != NV_NONE;
    gate->batch_room_bytes = port->batch_bytes = prompt ? 0 : port->full_batch_bytes;
}

static void wake_waiting_packets(nv_fabric *fabric, uint32_t channel)
{
    nv_port *port = &fabric->ports.items[channel];
    if (port->first_waiting == NV_NONE || !nv_link_carries(port->service))
        return;
    int64_t next_ps = NV_MAX(nv_window_next_ps(&port->credits), fabric->now_ps);
    if (next_ps < port->wake_ps) {
        port->wake_ps = next_ps;
        nv_schedule(fabric, next_ps, NV_EVENT_CREDITS, channel);
    }
}

void nv_credits_post_batch(nv_fabric *fabric, uint32_t channel)
{
    close_batch(&fabric->ports.items[channel], &fabric->gates.items[channel]);
    wake_waiting_packets(fabric, channel);
}

void nv_credits_post_alone(nv_fabric *fabric, uint32_t channel, uint32_t size_bytes, int64_t left_ps)
{
    nv_port *port = &fabric->ports.items[channel];
    nv_window_refund(&port->credits, left_ps + port->refund_delay_ps, size_bytes);
    wake_waiting_packets(fabric, channel);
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

bool nv_credits_suffice(nv_fabric *fabric, uint32_t channel, int64_t by_ps)
{
    nv_port *port = &fabric->ports.items[channel];
    nv_window_collect(&port->credits, by_ps);
    if (suffice(fabric, port))
        return true;
    port->prompt_refunds = PROMPT_REFUNDS;
    close_batch(port, &fabric->gates.items[channel]);
    nv_window_collect(&port->credits, by_ps);
    return suffice(fabric, port);
}

int64_t nv_credits_held(const nv_fabric *fabric, uint32_t channel)
{
    const nv_port *port = &fabric->ports.items[channel];
    return nv_window_owed_bytes(&port->credits) -
           (port->batch_bytes - fabric->gates.items[channel].batch_room_bytes);
}
