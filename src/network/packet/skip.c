#include "network/packet/skip.h"

/* Random events. A period that had any says nothing of the next. */
static uint64_t troubles(const nv_port *port)
{
    return port->counters.replay_ps + port->counters.ecn_marks + port->counters.rerouted_packets +
           port->epoch;
}

void nv_skip_mark(nv_network *network)
{
    nv_fabric *fabric = (nv_fabric *)network;
    fabric->marked_ps = fabric->now_ps;
    for (uint32_t channel = 0; channel < fabric->ports.count && fabric->trains; channel++) {
        nv_port *port = &fabric->ports.items[channel];
        port->marked_tally = port->tally;
        port->marked_troubles = troubles(port);
    }
}

static nv_packet_totals since_mark(const nv_port *port)
{
    const nv_packet_totals *now = &port->tally;
    const nv_packet_totals *then = &port->marked_tally;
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
        const nv_port *port = &fabric->ports.items[channel];
        nv_packet_totals period = since_mark(port);
        if (troubles(port) != port->marked_troubles)
            return 0;
        if (period.packets > 0)
            repeats = nv_arq_calm_repeats(&port->arq, period.packets, period.wire_bytes, repeats);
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
        nv_port *port = &fabric->ports.items[channel];
        nv_packet_totals period = since_mark(port);
        port->tally.packets += repeats * period.packets;
        port->tally.payload_bytes += repeats * period.payload_bytes;
        port->tally.wire_bytes += (double)repeats * period.wire_bytes;
        port->tally.busy_ps += (int64_t)repeats * period.busy_ps;
        port->tally.stall_ps += (int64_t)repeats * period.stall_ps;
        nv_arq_pass(&port->arq, repeats * period.packets, (double)repeats * period.wire_bytes);
    }
    int64_t skipped_ps = (int64_t)repeats * (fabric->now_ps - fabric->marked_ps);
    fabric->skipped_ps += skipped_ps;
    fabric->until_ps -= skipped_ps;
    nv_skip_mark(network);
    return repeats;
}
