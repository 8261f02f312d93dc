#include "network/packet/crossbar.h"

#include <math.h>

/* Lower is better, and 0 is good enough. Any link with credit comes before any without. */
static int64_t hop_rank(nv_fabric *fabric, const nv_exit *exit, uint32_t channel, uint32_t shape)
{
    const nv_port *port = &fabric->ports.items[channel];
    const nv_gate *gate = &fabric->gates.items[channel];
    if (port->service == NV_LINK_DRAINING && !port->halted)
        return INT64_MAX - 2;
    if (nv_gate_admits(gate, shape) || nv_port_is_ready(fabric, channel, shape)) {
        int64_t start_ps = nv_gate_start_ps(fabric, gate, fabric->now_ps);
        return !fabric->trains && nv_exit_accepts(exit, gate, fabric->now_ps, start_ps)
                   ? 0
                   : start_ps - fabric->now_ps;
    }
    if (port->service == NV_LINK_ISOLATED)
        return INT64_MAX;
    if (port->service == NV_LINK_SILENT || port->halted)
        return INT64_MAX - 1;
    if (port->first_waiting != NV_NONE)
        return 2 * NV_NEVER + 1 + port->waiting_bytes / port->width;
    return NV_NEVER + nv_window_next_ps(&port->credits);
}

static nv_hop choose(nv_fabric *fabric, const nv_route_step *step, uint32_t shape)
{
    const nv_hop *hops = &fabric->routes.hops.items[step->first_hop];
    nv_exit *exit = &fabric->exits.items[step->exit];
    int64_t best_rank = step->hop_count > 1 ? INT64_MAX : 0;
    for (uint32_t tried = 0, hop = exit->cursor; tried < step->hop_count && best_rank > 0; tried++) {
        int64_t rank = hop_rank(fabric, exit, hops[hop].channel, shape);
        if (rank < best_rank) {
            exit->cursor = hop;
            best_rank = rank;
        }
        hop = hop + 1 == step->hop_count ? 0 : hop + 1;
    }
    nv_hop best = hops[exit->cursor];
    nv_exit_advance(exit, step->hop_count,
                    nv_gate_start_ps(fabric, &fabric->gates.items[best.channel], fabric->now_ps));
    return best;
}

/* The rate of a step's links that are in the routes. */
static double step_gbs(const nv_fabric *fabric, const nv_route_step *step)
{
    double total_gbs = 0;
    for (uint32_t i = 0; i < step->hop_count; i++) {
        const nv_port *port = &fabric->ports.items[fabric->routes.hops.items[step->first_hop + i].channel];
        if (port->service != NV_LINK_ISOLATED && port->service != NV_LINK_DRAINING)
            total_gbs += port->rate_gbs * port->width;
    }
    return total_gbs;
}

/* A port's part of `size_bytes` shared among links of `total_gbs`, rounded up to whole packets. */
static uint64_t share_of(const nv_port *port, uint64_t size_bytes, double total_gbs, uint32_t packet_bytes)
{
    double share = fmin(port->rate_gbs * port->width / total_gbs, 1);
    return (uint64_t)fmax(1, ceil((double)size_bytes * share / packet_bytes - 1e-9)) * packet_bytes;
}

static void send_or_reject(nv_fabric *fabric, nv_hop hop, const nv_packet *packet)
{
    /* A new packet waits for the new routes, or its source would send it again at once. */
    if (fabric->ports.items[hop.channel].service == NV_LINK_ISOLATED &&
        nv_event_kind_of(packet) != NV_EVENT_NEW_PACKET)
        nv_port_reject(fabric, hop.channel, packet);
    else
        nv_port_send(fabric, hop, packet);
}

/* A train that comes in faster than one bundle can take it fans out over as many as it needs. */
static void spread_train(nv_fabric *fabric, const nv_route_step *step, nv_packet train, double inlet_gbs)
{
    double spread_gbs = fmin(inlet_gbs, step_gbs(fabric, step));
    uint32_t whole_bytes = nv_shape_bytes(train.shape);
    uint32_t packet_bytes = fabric->streams.items[fabric->messages.items[train.message].stream].packet_bytes;
    for (;;) {
        nv_hop hop = choose(fabric, step, train.shape);
        uint64_t part_bytes =
            share_of(&fabric->ports.items[hop.channel], whole_bytes, spread_gbs, packet_bytes);
        if (part_bytes >= nv_shape_bytes(train.shape)) {
            send_or_reject(fabric, hop, &train);
            return;
        }
        nv_packet part = nv_train_cut(&train, (uint32_t)part_bytes);
        send_or_reject(fabric, hop, &part);
    }
}

void nv_crossbar_place(nv_fabric *fabric, const nv_packet *packet, double inlet_gbs)
{
    const nv_route_step *step = &fabric->routes.steps.items[packet->step];
    if (fabric->trains && step->hop_count > 1)
        spread_train(fabric, step, *packet, inlet_gbs);
    else
        send_or_reject(fabric, choose(fabric, step, packet->shape), packet);
}

void nv_crossbar_forward_slowly(nv_fabric *fabric, const nv_packet *packet)
{
    const nv_port *inlet = &fabric->ports.items[nv_event_index(packet)];
    fabric->now_ps = packet->at_ps;
    nv_crossbar_place(fabric, packet, inlet->rate_gbs * inlet->width);
}

/* It did cross the wire, so it stays in the count of packets; its bytes are counted when they get through. */
static void take_back(nv_fabric *fabric, uint32_t channel, nv_packet packet)
{
    nv_port *port = &fabric->ports.items[channel];
    nv_framing lost =
        nv_frame(port->spec, (nv_engine)nv_shape_engine(packet.shape), nv_shape_bytes(packet.shape));
    port->tally.payload_bytes -= lost.payload_bytes;
    port->tally.wire_bytes -= lost.wire_bytes;
    nv_credits_return(fabric, channel, packet.credit_bytes, packet.at_ps);
    packet.subject = nv_subject(NV_EVENT_HELD_PACKET, 0);
    send_or_reject(fabric, (nv_hop){channel, packet.step}, &packet);
}

void nv_crossbar_receive_watched(nv_fabric *fabric, const nv_packet *packet)
{
    uint32_t channel = nv_event_index(packet);
    const nv_port *port = &fabric->ports.items[channel];
    nv_packet arrived = *packet;
    arrived.subject = nv_subject(NV_EVENT_PACKET, channel);
    if (nv_event_kind_of(packet) != NV_EVENT_WATCHED + port->epoch) {
        take_back(fabric, channel, arrived);
    } else if (packet->step != NV_NONE) {
        nv_crossbar_forward(fabric, &arrived);
    } else {
        int64_t wire_ps = nv_transfer_ps(packet->credit_bytes, port->rate_gbs * port->width);
        nv_credits_return(fabric, channel, packet->credit_bytes, packet->at_ps + wire_ps);
        nv_stream_deliver(fabric, packet->message, nv_shape_bytes(packet->shape),
                          packet->at_ps + (int64_t)packet->lag_ps);
    }
}
