/* Decides how many periods of a steady state may be skipped, and extrapolates the counters over them. */
#include "network/packet/operations.h"

/* A sum that changes with every error, mark or failure. A period that had any says nothing of the next. */
static uint64_t random_events(const nv_output_port *port)
{
    return port->counters.replay_ps + port->counters.ecn_marks + port->counters.rerouted_packets +
           port->epoch;
}

void nv_skip_mark(nv_network *network)
{
    nv_fabric *fabric = (nv_fabric *)network;
    fabric->marked_ps = fabric->now_ps;
    for (uint32_t channel = 0; channel < fabric->ports.count && fabric->trains; channel++) {
        nv_output_port *port = &fabric->ports.items[channel];
        port->marked_totals = port->totals;
        port->marked_random_events = random_events(port);
    }
}

static nv_packet_totals since_mark(const nv_output_port *port)
{
    const nv_packet_totals *now = &port->totals;
    const nv_packet_totals *then = &port->marked_totals;
    return (nv_packet_totals){now->packets - then->packets, now->payload_bytes - then->payload_bytes,
                              now->wire_bytes - then->wire_bytes, now->busy_ps - then->busy_ps,
                              now->stall_ps - then->stall_ps};
}

/* A skip ends before the next actor is due, and before any link's next error. */
static uint64_t possible_repeats(const nv_fabric *fabric, uint64_t repeats)
{
    int64_t period_ps = fabric->now_ps - fabric->marked_ps;
    if (!fabric->trains || period_ps <= 0 || fabric->marked_ps < fabric->changed_ps)
        return 0;
    int64_t room_ps = NV_MIN(fabric->until_ps, NV_NEVER / 2 - fabric->skipped_ps) - fabric->now_ps;
    /* One period is kept back, for the packets that are booked ahead. */
    repeats = NV_MIN(repeats, (uint64_t)NV_MAX(0, room_ps / period_ps - 1));
    for (uint32_t channel = 0; channel < fabric->ports.count && repeats > 0; channel++) {
        const nv_output_port *port = &fabric->ports.items[channel];
        nv_packet_totals period = since_mark(port);
        if (random_events(port) != port->marked_random_events)
            return 0;
        if (period.packets > 0)
            repeats = nv_arq_clear_repeats(&port->arq, period.packets, period.wire_bytes, repeats);
    }
    return repeats;
}

uint64_t nv_skip_ahead(nv_network *network, uint64_t repeats)
{
    nv_fabric *fabric = (nv_fabric *)network;
    repeats = possible_repeats(fabric, repeats);
    if (repeats == 0)
        return 0;
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++) {
        nv_output_port *port = &fabric->ports.items[channel];
        nv_packet_totals period = since_mark(port);
        port->totals.packets += repeats * period.packets;
        port->totals.payload_bytes += repeats * period.payload_bytes;
        port->totals.wire_bytes += (double)repeats * period.wire_bytes;
        port->totals.busy_ps += (int64_t)repeats * period.busy_ps;
        port->totals.stall_ps += (int64_t)repeats * period.stall_ps;
        nv_arq_pass(&port->arq, repeats * period.packets, (double)repeats * period.wire_bytes);
    }
    int64_t skipped_ps = (int64_t)repeats * (fabric->now_ps - fabric->marked_ps);
    fabric->skipped_ps += skipped_ps;
    fabric->until_ps -= skipped_ps;
    nv_skip_mark(network);
    return repeats;
}
