#include "fabric/credits.h"

#include <string.h>

/* A window that holds a hundred packets holds few trains. It is stretched to hold this many, so that it
 * evens out their bursts as it does those of packets. Its real limit on rate is part of a train's cost. */
static const double TRAINS_IN_A_WINDOW = 16;

static void keep_batch(nv_port *port, nv_credit_batch batch)
{
    if (port->batch_count == port->batch_capacity) {
        uint32_t old_capacity = port->batch_capacity;
        port->batch_capacity = NV_MAX(4, 2 * old_capacity);
        port->batches = nv_realloc(port->batches, port->batch_capacity, sizeof *port->batches);
        memcpy(port->batches + old_capacity, port->batches, port->first_batch * sizeof *port->batches);
    }
    port->batches[(port->first_batch + port->batch_count++) & (port->batch_capacity - 1)] = batch;
}

/* Batches are as large as they can be without holding the link back, so a starved link has none. */
static int64_t next_batch_bytes(const nv_fabric *fabric, const nv_port *port)
{
    if (fabric->trains || port->first_waiting != NV_NONE)
        return 0;
    double round_trip_bytes = (double)(port->arrive_ps + port->credit_delay_ps) * port->rate_gbs / 1000;
    int64_t spare_bytes =
        port->window_bytes - (int64_t)round_trip_bytes - 2 * (int64_t)port->cost.credit_bytes;
    return NV_MAX(0, NV_MIN(port->window_bytes / 6, spare_bytes / 2));
}

static void close_batch(const nv_fabric *fabric, nv_port *port, nv_gate *gate)
{
    int64_t size_bytes = port->batch_bytes - gate->batch_room_bytes;
    if (size_bytes > 0)
        keep_batch(port, (nv_credit_batch){gate->batch_ps + port->credit_delay_ps, size_bytes});
    gate->batch_room_bytes = port->batch_bytes = next_batch_bytes(fabric, port);
}

void nv_credits_post_batch(nv_fabric *fabric, uint32_t channel)
{
    nv_port *port = &fabric->ports.items[channel];
    close_batch(fabric, port, &fabric->gates.items[channel]);
    if (port->first_waiting != NV_NONE && !port->credits_due && port->batch_count > 0) {
        port->credits_due = true;
        nv_schedule(fabric, NV_MAX(port->batches[port->first_batch].at_ps, fabric->now_ps), NV_EVENT_CREDITS,
                    channel);
    }
}

static int64_t needed_bytes(const nv_fabric *fabric, const nv_port *port)
{
    if (!fabric->trains) {
        int64_t first_packet_bytes = port->cost.credit_bytes;
        if (port->cost.framing.packets > 1)
            first_packet_bytes /= (int64_t)port->cost.framing.packets;
        return NV_MIN(first_packet_bytes, port->window_bytes);
    }
    double train_bytes = fabric->train_ps * port->rate_gbs * port->width / 1000;
    if (port->spec->ecn.enabled)
        train_bytes = NV_MIN(train_bytes, (double)port->spec->ecn.min_bytes / TRAINS_IN_A_WINDOW);
    double stretch_bytes = TRAINS_IN_A_WINDOW * train_bytes - (double)port->window_bytes;
    return -(int64_t)NV_MIN(NV_MAX(stretch_bytes, train_bytes), 0x1p60);
}

bool nv_credits_suffice(nv_fabric *fabric, uint32_t channel, int64_t by_ps)
{
    nv_port *port = &fabric->ports.items[channel];
    int64_t need_bytes = needed_bytes(fabric, port);
    while (by_ps != NV_NEVER || port->credit_bytes < need_bytes) {
        if (port->batch_count == 0 && port->credit_bytes < need_bytes)
            close_batch(fabric, port, &fabric->gates.items[channel]);
        if (port->batch_count == 0 || port->batches[port->first_batch].at_ps > by_ps)
            break;
        port->credit_bytes += port->batches[port->first_batch].size_bytes;
        port->credit_ps = port->batches[port->first_batch].at_ps;
        port->first_batch = (port->first_batch + 1) & (port->batch_capacity - 1);
        port->batch_count--;
    }
    return port->credit_bytes >= need_bytes;
}

int64_t nv_credits_next_ps(const nv_fabric *fabric, uint32_t channel)
{
    const nv_port *port = &fabric->ports.items[channel];
    return port->batch_count > 0 ? port->batches[port->first_batch].at_ps : NV_NEVER;
}

int64_t nv_credits_total(const nv_fabric *fabric, uint32_t channel)
{
    const nv_port *port = &fabric->ports.items[channel];
    int64_t total_bytes =
        port->credit_bytes + port->batch_bytes - fabric->gates.items[channel].batch_room_bytes;
    for (uint32_t i = 0; i < port->batch_count; i++)
        total_bytes += port->batches[(port->first_batch + i) & (port->batch_capacity - 1)].size_bytes;
    return total_bytes;
}
