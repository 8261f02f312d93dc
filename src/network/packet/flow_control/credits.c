/* Batches credit returns, and wakes the ports that wait for them. */
#include "network/packet/flow_control/credits.h"

enum {
    BATCHES = 5,             /* in a window, at least */
    UNBATCHED_RETURNS = 128, /* after a port has run short of credit */
};

/* Batches are as large as they can be without holding the link back, so a starved link has none. */
void nv_credits_size_batches(const nv_fabric *fabric, nv_output_port *port)
{
    double round_trip_bytes = (double)(port->latency_ps + port->credit_delay_ps) * port->rate_gbs / 1000;
    int64_t spare_bytes =
        port->window_bytes - (int64_t)round_trip_bytes - 3 * (int64_t)port->spec->max_payload_bytes;
    port->full_batch_bytes =
        fabric->trains
            ? 0
            : (uint32_t)NV_MAX(0, NV_MIN(NV_MIN(port->window_bytes / BATCHES, spare_bytes / 2), UINT32_MAX));
}

static void close_batch(nv_output_port *port, nv_fast_path *fast)
{
    int64_t size_bytes = port->batch_bytes - fast->batch_room_bytes;
    if (size_bytes > 0)
        nv_window_add_return(&port->credits, fast->batch_ps + port->return_delay_ps, size_bytes);
    fast->batch_ps = 0;
    port->unbatched_returns -= port->unbatched_returns > 0;
    bool unbatched = port->unbatched_returns > 0 || port->queue_head != NV_NONE;
    fast->batch_room_bytes = port->batch_bytes = unbatched ? 0 : port->full_batch_bytes;
}

static void wake_waiting_packets(nv_fabric *fabric, uint32_t channel)
{
    nv_output_port *port = &fabric->ports.items[channel];
    if (port->queue_head == NV_NONE || !nv_link_carries(port->service))
        return;
    int64_t next_ps = NV_MAX(nv_window_next_ps(&port->credits), fabric->now_ps);
    if (next_ps < port->wake_ps) {
        port->wake_ps = next_ps;
        nv_schedule(fabric, next_ps, NV_EVENT_CREDITS, channel);
    }
}

void nv_credits_flush_batch(nv_fabric *fabric, uint32_t channel)
{
    close_batch(&fabric->ports.items[channel], &fabric->fast_paths.items[channel]);
    wake_waiting_packets(fabric, channel);
}

void nv_credits_return_unbatched(nv_fabric *fabric, uint32_t channel, uint32_t size_bytes, int64_t left_ps)
{
    nv_output_port *port = &fabric->ports.items[channel];
    nv_window_add_return(&port->credits, left_ps + port->return_delay_ps, size_bytes);
    wake_waiting_packets(fabric, channel);
}

/* A train, or a packet that this link carries as several, may start once its first packet has credit. With
 * all credits home anything may, so that a packet larger than the buffer cannot block for ever. */
static bool suffice(const nv_fabric *fabric, const nv_output_port *port)
{
    int64_t left_bytes = port->window_bytes + port->credits.balance_bytes;
    if (fabric->trains)
        return left_bytes > 0;
    return left_bytes * (int64_t)port->cost.framing.packets >= port->cost.credit_bytes ||
           port->credits.balance_bytes == 0;
}

bool nv_credits_suffice(nv_fabric *fabric, uint32_t channel, int64_t by_ps)
{
    nv_output_port *port = &fabric->ports.items[channel];
    nv_window_collect(&port->credits, by_ps);
    if (suffice(fabric, port))
        return true;
    port->unbatched_returns = UNBATCHED_RETURNS;
    close_batch(port, &fabric->fast_paths.items[channel]);
    nv_window_collect(&port->credits, by_ps);
    return suffice(fabric, port);
}

int64_t nv_credits_held(const nv_fabric *fabric, uint32_t channel)
{
    const nv_output_port *port = &fabric->ports.items[channel];
    return nv_window_owed_bytes(&port->credits) -
           (port->batch_bytes - fabric->fast_paths.items[channel].batch_room_bytes);
}
