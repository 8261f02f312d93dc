/* Ranks the links on which a packet may leave a device, and spreads trains over them. */
#include "network/packet/crossbar.h"

#include "network/packet/prefetch.h"
#include "network/packet/switching/switching.h"

#include <assert.h>
#include <math.h>

/* Best first. */
typedef enum {
    HOP_READY,      /* cost: the wait for the link, or 0 if that is short enough */
    HOP_NO_CREDIT,  /* cost: when the next credits return */
    HOP_BACKLOGGED, /* cost: the bytes queued for each of its links */
    HOP_DRAINING,
    HOP_SILENT,
    HOP_ISOLATED,
} hop_state;

typedef struct {
    hop_state state;
    int64_t cost; /* orders hops in the same state, lowest first */
} hop_rank;

static bool is_routed(const nv_output_port *port)
{
    return port->service != NV_LINK_ISOLATED && port->service != NV_LINK_DRAINING;
}

static hop_rank rank_hop(nv_fabric *fabric, const nv_arbiter *arbiter, uint32_t channel, uint32_t size_code)
{
    const nv_output_port *port = &fabric->ports.items[channel];
    const nv_fast_path *fast = &fabric->fast_paths.items[channel];
    if (!fabric->trains && nv_outgrows_cache(fabric)) /* a train's ports are fetched with its batch */
        nv_prefetch_port(port);
    if (port->stripes && is_routed(port))
        return (hop_rank){HOP_READY, 0};
    if (nv_fast_path_admits(fast, size_code) ||
        (port->service == NV_LINK_UP && nv_output_queue_is_clear(fabric, channel, size_code))) {
        int64_t start_ps = nv_channel_start_ps(fabric, channel, fabric->now_ps);
        bool in_turn = !fabric->trains && nv_arbiter_accepts(arbiter, fast, fabric->now_ps, start_ps);
        return (hop_rank){HOP_READY, in_turn ? 0 : start_ps - fabric->now_ps};
    }
    if (!nv_port_is_open(port))
        return (hop_rank){port->service == NV_LINK_ISOLATED ? HOP_ISOLATED : HOP_SILENT, 0};
    if (port->service == NV_LINK_DRAINING)
        return (hop_rank){HOP_DRAINING, 0};
    if (port->queue.count > 0)
        return (hop_rank){HOP_BACKLOGGED, port->queue_bytes / port->width};
    return (hop_rank){HOP_NO_CREDIT, nv_window_next_ps(&port->credits)};
}

/* The best hop, searching from the arbiter's cursor and stopping at the first that needs no wait. */
static nv_hop choose(nv_fabric *fabric, const nv_route_step *step, uint32_t size_code)
{
    nv_arbiter *arbiter = &fabric->arbiters.items[step->arbiter];
    hop_rank best = {HOP_ISOLATED, 0};
    for (uint32_t tried = 0, hop = arbiter->cursor; step->hop_count > 1 && tried < step->hop_count; tried++) {
        hop_rank rank = rank_hop(fabric, arbiter, nv_hop_of(&fabric->routes, step, hop).channel, size_code);
        if (rank.state < best.state || (rank.state == best.state && rank.cost < best.cost)) {
            arbiter->cursor = hop;
            best = rank;
        }
        if (rank.state == HOP_READY && rank.cost == 0)
            break;
        hop = hop + 1 == step->hop_count ? 0 : hop + 1;
    }
    nv_hop chosen = nv_hop_of(&fabric->routes, step, arbiter->cursor);
    nv_arbiter_advance(arbiter, nv_channel_start_ps(fabric, chosen.channel, fabric->now_ps));
    return chosen;
}

/* The rate of a step's links that are in the routes. */
static double step_gbs(const nv_fabric *fabric, const nv_route_step *step)
{
    double total_gbs = 0;
    for (uint32_t i = 0; i < step->hop_count; i++) {
        const nv_output_port *port = nv_port_of_hop(fabric, step, i);
        if (is_routed(port))
            total_gbs += port->rate_gbs * port->width;
    }
    return total_gbs;
}

/* A port's part of `size_bytes` shared among links of `total_gbs`, rounded up to whole packets. */
static uint64_t share_of(const nv_output_port *port, uint64_t size_bytes, double total_gbs,
                         uint32_t packet_bytes)
{
    double share = fmin(port->rate_gbs * port->width / total_gbs, 1);
    return (uint64_t)fmax(1, ceil((double)size_bytes * share / packet_bytes - 1e-9)) * packet_bytes;
}

void nv_crossbar_send(nv_fabric *fabric, nv_hop hop, const nv_packet *packet)
{
    /* A new packet is queued even there, until the routes change; returned now, it would come straight back.
     */
    if (fabric->ports.items[hop.channel].service == NV_LINK_ISOLATED &&
        nv_event_kind_of(packet) != NV_EVENT_NEW_PACKET)
        nv_port_return_to_source(fabric, hop.channel, packet);
    else
        nv_output_queue_send(fabric, hop, packet);
}

static bool has_unequal_bundles(const nv_fabric *fabric, const nv_route_step *step)
{
    for (uint32_t i = 1; i < step->hop_count; i++)
        if (nv_port_of_hop(fabric, step, i)->width != nv_port_of_hop(fabric, step, 0)->width)
            return true;
    return false;
}

/* Packets give each link a turn, so trains give each bundle turns in proportion to its width. The hop that is
 * owed the most keeps its turn unless it is overbooked: by two trains, where `choose` allows two packets. */
static nv_hop choose_by_width(nv_fabric *fabric, const nv_route_step *step, uint32_t size_code)
{
    const nv_arbiter *arbiter = &fabric->arbiters.items[step->arbiter];
    nv_hop chosen = choose(fabric, step, size_code);
    hop_rank best = rank_hop(fabric, arbiter, chosen.channel, size_code);
    double size_bytes = nv_size_bytes(size_code), links = 0;
    for (uint32_t i = 0; i < step->hop_count; i++) {
        nv_hop hop = nv_hop_of(&fabric->routes, step, i);
        const nv_output_port *port = &fabric->ports.items[hop.channel];
        hop_rank rank = rank_hop(fabric, arbiter, hop.channel, size_code);
        links += port->width;
        if (rank.state == HOP_READY &&
            rank.cost <= best.cost + 2 * nv_transfer_ps(size_bytes, port->rate_gbs) &&
            port->owed_bytes > fabric->ports.items[chosen.channel].owed_bytes)
            chosen = hop;
    }
    fabric->ports.items[chosen.channel].owed_bytes -= size_bytes;
    for (uint32_t i = 0; i < step->hop_count; i++) {
        nv_output_port *port = nv_port_of_hop(fabric, step, i);
        port->owed_bytes =
            fmax(-2 * size_bytes, fmin(port->owed_bytes + size_bytes * port->width / links, 2 * size_bytes));
    }
    return chosen;
}

/* A train that comes in faster than one bundle can take it fans out over as many as it needs. */
static void spread_train(nv_fabric *fabric, const nv_route_step *step, const nv_packet *whole,
                         double input_gbs)
{
    bool takes_turns = has_unequal_bundles(fabric, step) && input_gbs < step_gbs(fabric, step);
    nv_hop (*next_hop)(nv_fabric *, const nv_route_step *, uint32_t) = takes_turns ? choose_by_width : choose;
    nv_hop hop = next_hop(fabric, step, whole->size_code);
    const nv_output_port *first = &fabric->ports.items[hop.channel];
    if (first->rate_gbs * first->width >= input_gbs) {
        nv_crossbar_send(fabric, hop, whole);
        return;
    }
    nv_packet train = *whole;
    double spread_gbs = fmin(input_gbs, step_gbs(fabric, step));
    uint32_t whole_bytes = nv_size_bytes(train.size_code);
    uint32_t packet_bytes =
        fabric->connections.items[fabric->messages.items[train.message].connection].packet_bytes;
    for (;; hop = next_hop(fabric, step, train.size_code)) {
        uint64_t part_bytes =
            share_of(&fabric->ports.items[hop.channel], whole_bytes, spread_gbs, packet_bytes);
        if (part_bytes >= nv_size_bytes(train.size_code)) {
            nv_crossbar_send(fabric, hop, &train);
            return;
        }
        nv_packet part = nv_train_cut(&train, (uint32_t)part_bytes);
        nv_crossbar_send(fabric, hop, &part);
    }
}

/* Of the step's hops that are in the routes, of which there is one at least. */
static nv_hop most_owed_hop(const nv_fabric *fabric, const nv_route_step *step)
{
    uint32_t most = NV_NONE;
    for (uint32_t i = 0; i < step->hop_count; i++) {
        const nv_output_port *port = nv_port_of_hop(fabric, step, i);
        if (is_routed(port) &&
            (most == NV_NONE || port->owed_bytes > nv_port_of_hop(fabric, step, most)->owed_bytes))
            most = i;
    }
    assert(most != NV_NONE);
    return nv_hop_of(&fabric->routes, step, most);
}

/* Gives every link an equal share of a train's packets. A port carries what rounding leaves it owed over to
 * the next train. False, with nothing sent, if the links do not stripe or none is in the routes. */
static bool stripe_train(nv_fabric *fabric, const nv_route_step *step, nv_packet train)
{
    if (!nv_port_of_hop(fabric, step, 0)->stripes)
        return false;
    double links = 0;
    for (uint32_t i = 0; i < step->hop_count; i++) {
        const nv_output_port *port = nv_port_of_hop(fabric, step, i);
        links += is_routed(port) ? port->width : 0;
    }
    if (links == 0)
        return false;
    for (uint32_t i = 0; i < step->hop_count; i++) {
        nv_output_port *port = nv_port_of_hop(fabric, step, i);
        if (is_routed(port))
            port->owed_bytes += nv_size_bytes(train.size_code) / links * port->width;
    }

    double packet_bytes =
        fabric->connections.items[fabric->messages.items[train.message].connection].packet_bytes;
    while (nv_size_bytes(train.size_code) > 0) {
        nv_hop hop = most_owed_hop(fabric, step);
        double *owed_bytes = &fabric->ports.items[hop.channel].owed_bytes;
        double part_bytes = fmax(ceil(*owed_bytes / packet_bytes), 1) * packet_bytes;
        nv_packet part = nv_train_cut(&train, (uint32_t)fmin(part_bytes, nv_size_bytes(train.size_code)));
        *owed_bytes -= nv_size_bytes(part.size_code);
        nv_crossbar_send(fabric, hop, &part);
    }
    return true;
}

static void place_by_model(nv_fabric *fabric, nv_packet packet)
{
    if (!nv_detour_follow(fabric, &packet))
        return;
    nv_hop hop = choose(fabric, &fabric->routes.steps.items[packet.step], packet.size_code);
    if (!nv_input_queue_take(fabric, hop, &packet))
        nv_crossbar_send(fabric, hop, &packet);
}

void nv_crossbar_place(nv_fabric *fabric, const nv_packet *packet, double input_gbs)
{
    const nv_route_step *step = &fabric->routes.steps.items[packet->step];
    if (fabric->switching)
        place_by_model(fabric, *packet);
    else if (!fabric->trains || step->hop_count == 1)
        nv_crossbar_send(fabric, choose(fabric, step, packet->size_code), packet);
    else if (!stripe_train(fabric, step, *packet))
        spread_train(fabric, step, packet, input_gbs);
}

void nv_crossbar_forward_slowly(nv_fabric *fabric, const nv_packet *packet)
{
    const nv_output_port *input = &fabric->ports.items[nv_event_index(packet)];
    fabric->now_ps = packet->at_ps;
    /* Only a train needs the rate, and reading it would cost a packet a cache miss. */
    nv_crossbar_place(fabric, packet, fabric->trains ? input->rate_gbs * input->width : 0);
}

/* Sends again a packet whose link failed under it. It stays in the count of packets, but its bytes are
 * counted only when they get through. */
static void recall_lost_packet(nv_fabric *fabric, uint32_t channel, nv_packet packet)
{
    nv_output_port *port = &fabric->ports.items[channel];
    nv_framing lost = nv_frame(port->spec, nv_size_engine(packet.size_code), nv_size_bytes(packet.size_code));
    port->totals.payload_bytes -= lost.payload_bytes;
    port->totals.wire_bytes -= lost.wire_bytes;
    nv_credits_return(fabric, channel, packet.credit_bytes, packet.at_ps);
    packet.subject = nv_subject(NV_EVENT_REPLAYED_PACKET, 0);
    nv_crossbar_send(fabric, (nv_hop){channel, packet.step}, &packet);
}

void nv_crossbar_receive_at_risk(nv_fabric *fabric, const nv_packet *packet)
{
    uint32_t channel = nv_event_index(packet);
    const nv_output_port *port = &fabric->ports.items[channel];
    nv_packet arrived = *packet;
    arrived.subject = nv_subject(NV_EVENT_PACKET, channel);
    if (nv_event_kind_of(packet) != NV_EVENT_AT_RISK + port->epoch) {
        recall_lost_packet(fabric, channel, arrived);
    } else if (packet->step != NV_NONE) {
        nv_crossbar_forward(fabric, &arrived);
    } else {
        int64_t serialize_ps = nv_transfer_ps(packet->credit_bytes, port->rate_gbs * port->width);
        nv_credits_return(fabric, channel, packet->credit_bytes, packet->at_ps + serialize_ps);
        nv_connection_deliver(fabric, packet->message, nv_size_bytes(packet->size_code),
                              packet->at_ps + (int64_t)packet->tail_lag_ps);
    }
}
