#include "network/packet/port/transmitter.h"

#include "network/packet/source.h"

#include <math.h>

/* The time between packets when `buffer_bytes` of them must last for a round trip. */
static double window_spacing_ps(uint64_t buffer_bytes, double packet_bytes, double cycle_ps)
{
    return cycle_ps / fmax(1, floor((double)buffer_bytes / packet_bytes));
}

static void stretch_to_windows(const nv_port *port, nv_cost *cost)
{
    const nv_link_spec *spec = port->spec;
    double packets = (double)cost->framing.packets;
    double packet_bytes = cost->framing.wire_bytes / packets;
    double packet_ps = packet_bytes * 1000 / port->rate_gbs;
    double credit_cycle_ps = packet_ps + (double)(port->arrive_ps + port->credit_delay_ps);
    double ack_cycle_ps = packet_ps + 2 * (double)spec->delay_ps;
    double credit_ps = window_spacing_ps(spec->buffer_bytes, packet_bytes, credit_cycle_ps);
    double ack_ps = spec->arq ? window_spacing_ps(spec->replay_bytes, packet_bytes, ack_cycle_ps) : 0;
    double spacing_ps = fmax(credit_ps, ack_ps);
    double rows = ceil(packets / port->width);
    double span_ps = rows * packet_ps;
    if (spacing_ps > packet_ps) {
        /* Each full window waits out its round trip, and what is left goes at line rate. */
        double cycle_ps = credit_ps > ack_ps ? credit_cycle_ps : ack_cycle_ps;
        double window = round(cycle_ps / spacing_ps);
        span_ps += floor((rows - 1) / window) * (cycle_ps - window * packet_ps);
        cost->occupy_ps = nv_round_ps(packets / port->width * spacing_ps);
    }
    cost->span_ps = nv_round_ps(span_ps);
}

static void price(const nv_fabric *fabric, nv_port *port, uint32_t shape)
{
    nv_cost *cost = &port->cost;
    if (cost->shape == shape)
        return;
    cost->shape = shape;
    cost->framing = nv_frame(port->spec, (nv_engine)nv_shape_engine(shape), nv_shape_bytes(shape));
    cost->credit_bytes = (uint32_t)NV_MIN(cost->framing.wire_bytes + 0.5, UINT32_MAX);
    cost->wire_ps = nv_transfer_ps(cost->framing.wire_bytes, port->rate_gbs * port->width);
    cost->occupy_ps = cost->span_ps = cost->wire_ps;
    if (fabric->trains)
        stretch_to_windows(port, cost);
}

static void book(nv_port *port, uint32_t times)
{
    const nv_cost *cost = &port->cost;
    port->credits.balance_bytes -= (int64_t)times * cost->credit_bytes;
    port->tally.packets += times * cost->framing.packets;
    port->tally.payload_bytes += times * cost->framing.payload_bytes;
    port->tally.wire_bytes += times * cost->framing.wire_bytes;
    port->tally.busy_ps += times * cost->wire_ps;
}

void nv_port_settle(nv_fabric *fabric, uint32_t channel)
{
    nv_port *port = &fabric->ports.items[channel];
    if (port->granted == 0)
        return;
    nv_gate *gate = &fabric->gates.items[channel];
    uint32_t sent = port->granted - gate->granted;
    book(port, sent);
    nv_arq_pass(&port->arq, sent * port->cost.framing.packets, sent * port->cost.framing.wire_bytes);
    port->granted = gate->granted = 0;
}

static void grant(nv_fabric *fabric, uint32_t channel)
{
    nv_port *port = &fabric->ports.items[channel];
    const nv_cost *cost = &port->cost;
    int64_t left_bytes = port->window_bytes + port->credits.balance_bytes;
    if (port->watched || port->marks || left_bytes < cost->credit_bytes || cost->wire_ps > UINT32_MAX ||
        port->arrive_ps > UINT32_MAX)
        return;
    uint64_t affordable = NV_MIN((uint64_t)left_bytes / cost->credit_bytes, UINT16_MAX);
    nv_gate *gate = &fabric->gates.items[channel];
    gate->granted = port->granted = (uint32_t)nv_arq_calm_repeats(&port->arq, cost->framing.packets,
                                                                  cost->framing.wire_bytes, affordable);
    gate->shape = cost->shape;
    gate->credit_bytes = cost->credit_bytes;
    gate->send_ps = (uint32_t)cost->wire_ps;
    gate->arrive_ps = (uint32_t)port->arrive_ps;
}

static int64_t *wire_free_ps(nv_fabric *fabric, uint32_t channel)
{
    return &fabric->gates.items[fabric->gates.items[channel].wire].free_ps;
}

static bool is_open(const nv_port *port)
{
    return nv_link_carries(port->service) && !port->halted;
}

static bool has_credit_now(nv_fabric *fabric, uint32_t channel, uint32_t shape)
{
    nv_port_settle(fabric, channel);
    price(fabric, &fabric->ports.items[channel], shape);
    return nv_credits_suffice(fabric, channel, NV_MAX(fabric->now_ps, *wire_free_ps(fabric, channel)));
}

bool nv_port_is_ready(nv_fabric *fabric, uint32_t channel, uint32_t shape)
{
    const nv_port *port = &fabric->ports.items[channel];
    return is_open(port) && port->first_waiting == NV_NONE && has_credit_now(fabric, channel, shape);
}

nv_packet nv_train_cut(nv_packet *train, uint32_t size_bytes)
{
    uint32_t whole_bytes = nv_shape_bytes(train->shape);
    nv_packet front = *train;
    front.shape = nv_shape(size_bytes, nv_shape_engine(train->shape));
    front.credit_bytes = (uint32_t)((uint64_t)train->credit_bytes * size_bytes / whole_bytes);
    train->shape = nv_shape(whole_bytes - size_bytes, nv_shape_engine(train->shape));
    train->credit_bytes -= front.credit_bytes;
    return front;
}

/* Cuts off the whole packets within the leading `share` of a train. False if there is none, or no rest. */
static bool cut_in_time(const nv_port *port, nv_packet *train, double share, nv_packet *front)
{
    uint32_t whole_bytes = nv_shape_bytes(train->shape);
    uint64_t packet_bytes = nv_packet_bytes(port->spec, (nv_engine)nv_shape_engine(train->shape));
    uint64_t packets = (whole_bytes + packet_bytes - 1) / packet_bytes;
    uint64_t front_bytes = (uint64_t)(share * (double)packets + 1e-6) * packet_bytes;
    if (front_bytes == 0 || front_bytes >= whole_bytes)
        return false;
    *front = nv_train_cut(train, (uint32_t)front_bytes);
    front->lag_ps *= (float)share;
    train->at_ps += (int64_t)front->lag_ps;
    train->lag_ps -= front->lag_ps;
    return true;
}

static void release_upstream(nv_fabric *fabric, const nv_packet *packet, int64_t left_ps, int64_t tail_ps)
{
    if (nv_event_kind_of(packet) == NV_EVENT_PACKET)
        nv_credits_return_packet(fabric, packet, left_ps);
    else if (nv_event_kind_of(packet) == NV_EVENT_NEW_PACKET)
        nv_source_packet_left(fabric, packet, left_ps, tail_ps);
}

static void mark_congestion(nv_fabric *fabric, uint32_t channel, const nv_packet *packet, int64_t start_ps)
{
    nv_port *port = &fabric->ports.items[channel];
    double queue_bytes = (double)(start_ps - packet->at_ps) * port->rate_gbs / 1000;
    double chance = nv_ecn_mark_chance(&port->spec->ecn, queue_bytes, port->cost.framing.packets);
    if (chance == 0 || nv_random_uniform(&fabric->marking) > chance)
        return;
    port->counters.ecn_marks++;
    uint32_t stream = fabric->messages.items[packet->message].stream;
    int64_t notice_ps = start_ps + port->arrive_ps + fabric->streams.items[stream].path_ps;
    nv_schedule(fabric, notice_ps, NV_EVENT_CONGESTION, stream)->step = channel;
}

typedef struct {
    int64_t start_ps;
    int64_t lost_ps; /* of the bundle's time, to errors */
    int64_t late_ps; /* the tail, by them */
} timing;

static void cross(nv_fabric *fabric, uint32_t channel, const nv_packet *packet, timing time)
{
    nv_port *port = &fabric->ports.items[channel];
    const nv_cost *cost = &port->cost;
    int64_t end_ps = nv_fabric_time(fabric, time.start_ps + cost->occupy_ps + time.lost_ps);
    int64_t tail_ps =
        NV_MAX(time.start_ps + cost->span_ps + time.late_ps, packet->at_ps + (int64_t)packet->lag_ps);
    tail_ps = nv_fabric_time(fabric, tail_ps);
    *wire_free_ps(fabric, channel) = end_ps;
    book(port, 1);
    port->tally.stall_ps += cost->occupy_ps - cost->wire_ps;
    release_upstream(fabric, packet, end_ps, tail_ps);
    if (port->marks)
        mark_congestion(fabric, channel, packet, time.start_ps);

    if (packet->step == NV_NONE && !port->watched) {
        nv_credits_return(fabric, channel, cost->credit_bytes, end_ps + port->arrive_ps);
        nv_stream_deliver(fabric, packet->message, nv_shape_bytes(packet->shape), tail_ps + port->arrive_ps);
        return;
    }
    nv_packet onward = *packet;
    onward.at_ps = nv_fabric_time(fabric, time.start_ps + port->arrive_ps);
    onward.subject = nv_subject(port->watched ? NV_EVENT_WATCHED + port->epoch : NV_EVENT_PACKET, channel);
    onward.credit_bytes = cost->credit_bytes;
    onward.lag_ps = (float)(tail_ps - time.start_ps);
    *nv_wheel_add(&fabric->wheel, onward.at_ps) = onward;
}

/* Returns false if the link gave up. What got through before that has been cut off `packet`. */
static bool cross_with_errors(nv_fabric *fabric, uint32_t channel, nv_packet *packet, int64_t start_ps)
{
    nv_port *port = &fabric->ports.items[channel];
    nv_transmission sent = {.framing = port->cost.framing,
                            .rate_gbs = port->rate_gbs,
                            .width = port->width,
                            .start_ps = start_ps,
                            .queued = start_ps == *wire_free_ps(fabric, channel),
                            .may_give_up = port->watched};
    nv_arq_result result = nv_arq_send(&port->arq, &sent, &port->counters);
    timing time = {.start_ps = start_ps + result.wait_ps, .lost_ps = result.lost_ps / port->width};
    port->tally.stall_ps += result.wait_ps;
    port->counters.replay_ps += (uint64_t)time.lost_ps;
    if (result.packets == sent.framing.packets) {
        if (sent.framing.packets == 1)
            time = (timing){.start_ps = nv_fabric_time(fabric, time.start_ps + result.lost_ps)};
        else if (result.lost_ps > 0)
            time.late_ps = NV_MAX(time.lost_ps, result.retry_ps);
        cross(fabric, channel, packet, time);
        return true;
    }

    double share = (double)result.packets / (double)sent.framing.packets;
    int64_t given_up_ps = time.start_ps + nv_round_ps(share * (double)port->cost.occupy_ps) + time.lost_ps;
    nv_packet front;
    if (cut_in_time(port, packet, share, &front)) {
        price(fabric, port, front.shape);
        time.late_ps = time.lost_ps;
        cross(fabric, channel, &front, time);
    }
    port->halted = true;
    nv_schedule(fabric, given_up_ps, NV_EVENT_GIVE_UP, channel)->step = port->epoch;
    return false;
}

/* Returns false if some of `packet` is left to wait. */
static bool try_send(nv_fabric *fabric, uint32_t channel, nv_packet *packet)
{
    nv_port *port = &fabric->ports.items[channel];
    if (!is_open(port) || !has_credit_now(fabric, channel, packet->shape))
        return false;
    int64_t start_ps = NV_MAX(NV_MAX(packet->at_ps, fabric->now_ps), *wire_free_ps(fabric, channel));
    const nv_framing *framing = &port->cost.framing;
    if (!nv_arq_is_calm(&port->arq, framing->packets, framing->wire_bytes))
        return cross_with_errors(fabric, channel, packet, start_ps);
    nv_arq_pass(&port->arq, framing->packets, framing->wire_bytes);
    cross(fabric, channel, packet, (timing){.start_ps = start_ps});
    return true;
}

/* A train is judged to have crossed a link when its head has. So one that would straddle the next actor's
 * turn, at which the link may fail, is first cut there. */
static bool try_send_around_horizon(nv_fabric *fabric, uint32_t channel, nv_packet *train)
{
    nv_port *port = &fabric->ports.items[channel];
    if (!fabric->trains || !port->watched || !is_open(port))
        return try_send(fabric, channel, train);
    price(fabric, port, train->shape);
    int64_t start_ps = NV_MAX(NV_MAX(train->at_ps, fabric->now_ps), *wire_free_ps(fabric, channel));
    int64_t tail_ps = NV_MAX(start_ps + port->cost.span_ps, train->at_ps + (int64_t)train->lag_ps);
    int64_t horizon_ps = fabric->until_ps - port->arrive_ps;
    nv_packet rest = *train;
    nv_packet front;
    if (start_ps >= horizon_ps || tail_ps <= horizon_ps ||
        !cut_in_time(port, &rest, (double)(horizon_ps - start_ps) / (double)(tail_ps - start_ps), &front))
        return try_send(fabric, channel, train);

    if (!try_send(fabric, channel, &front)) {
        train->shape =
            nv_shape(nv_shape_bytes(front.shape) + nv_shape_bytes(rest.shape), nv_shape_engine(rest.shape));
        train->credit_bytes = front.credit_bytes + rest.credit_bytes;
        return false;
    }
    *train = rest;
    train->lag_ps = (float)NV_MAX(0, rest.at_ps + (int64_t)rest.lag_ps - horizon_ps);
    train->at_ps = horizon_ps;
    return try_send(fabric, channel, train);
}

void nv_port_send(nv_fabric *fabric, nv_hop hop, const nv_packet *packet)
{
    nv_port *port = &fabric->ports.items[hop.channel];
    nv_waiter waiter = {.packet = *packet, .next = NV_NONE};
    waiter.packet.step = hop.next_step;
    if (port->first_waiting == NV_NONE && try_send_around_horizon(fabric, hop.channel, &waiter.packet)) {
        if (!fabric->trains)
            grant(fabric, hop.channel);
        return;
    }

    waiter.size_bytes = nv_shape_bytes(waiter.packet.shape);
    port->waiting_bytes += waiter.size_bytes;
    uint32_t index = fabric->spare_waiter;
    if (index == NV_NONE) {
        index = fabric->waiters.count;
        NV_PUSH(fabric->waiters, waiter);
    } else {
        fabric->spare_waiter = fabric->waiters.items[index].next;
        fabric->waiters.items[index] = waiter;
    }
    if (port->first_waiting == NV_NONE) {
        port->first_waiting = index;
        port->waiting_ps = fabric->now_ps;
        port->counters.pfc_pauses += port->spec->kind == NV_LINK_ETHERNET && is_open(port);
        nv_credits_post_batch(fabric, hop.channel); /* from now on, each credit is posted as it comes */
    } else {
        fabric->waiters.items[port->last_waiting].next = index;
    }
    port->last_waiting = index;
}

static void drop_first_waiter(nv_fabric *fabric, nv_port *port)
{
    uint32_t index = port->first_waiting;
    port->first_waiting = fabric->waiters.items[index].next;
    port->waiting_bytes -= fabric->waiters.items[index].size_bytes;
    fabric->waiters.items[index].next = fabric->spare_waiter;
    fabric->spare_waiter = index;
}

void nv_port_drain(nv_fabric *fabric, uint32_t channel)
{
    nv_port *port = &fabric->ports.items[channel];
    if (port->first_waiting != NV_NONE && is_open(port))
        port->tally.stall_ps +=
            NV_MAX(0, fabric->now_ps - NV_MAX(port->waiting_ps, *wire_free_ps(fabric, channel)));
    port->waiting_ps = fabric->now_ps;
    port->wake_ps = 0; /* no wake-ups for the credits that these packets bring back at once */
    while (port->first_waiting != NV_NONE &&
           try_send_around_horizon(fabric, channel, &fabric->waiters.items[port->first_waiting].packet))
        drop_first_waiter(fabric, port);
    port->wake_ps = NV_NEVER;
    if (is_open(port))
        nv_credits_post_batch(fabric, channel);
}

void nv_port_reject(nv_fabric *fabric, uint32_t channel, const nv_packet *packet)
{
    nv_port *port = &fabric->ports.items[channel];
    nv_engine engine = (nv_engine)nv_shape_engine(packet->shape);
    port->counters.rerouted_packets += nv_frame(port->spec, engine, nv_shape_bytes(packet->shape)).packets;
    nv_stream_resend(fabric, packet->message, nv_shape_bytes(packet->shape));
    release_upstream(fabric, packet, fabric->now_ps, fabric->now_ps);
}

void nv_port_flush(nv_fabric *fabric, uint32_t channel)
{
    nv_port *port = &fabric->ports.items[channel];
    while (port->first_waiting != NV_NONE) {
        nv_port_reject(fabric, channel, &fabric->waiters.items[port->first_waiting].packet);
        drop_first_waiter(fabric, port);
    }
}
