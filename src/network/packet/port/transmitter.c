/* Puts packets and trains on a link: their cost, credits, errors and ECN marks. */
#include "network/packet/port/transmitter.h"

#include "network/packet/doubt.h"
#include "network/packet/source.h"

#include <math.h>

/* The time between packets when `buffer_bytes` of them must last for a round trip. */
static double window_spacing_ps(uint64_t buffer_bytes, double packet_bytes, double cycle_ps)
{
    return cycle_ps / fmax(1, floor((double)buffer_bytes / packet_bytes));
}

static bool outlasts(uint64_t buffer_bytes, double rate_gbs, double time_ps)
{
    return (double)buffer_bytes * 1000 > time_ps * rate_gbs;
}

/* Slows a train to the rate that the link's real receive and replay buffers would allow its packets. */
static void limit_by_buffers(const nv_output_port *port, nv_send_cost *cost)
{
    const nv_link_spec *spec = port->spec;
    double packets = (double)cost->framing.packets;
    double packet_bytes = cost->framing.wire_bytes / packets;
    double packet_ps = packet_bytes * 1000 / port->rate_gbs;
    double credit_cycle_ps = packet_ps + (double)(port->latency_ps + port->credit_delay_ps);
    double ack_cycle_ps = packet_ps + 2 * (double)spec->delay_ps;
    double per_link = port->width == 1 ? packets : ceil(packets / port->width);
    double span_ps = per_link * packet_ps;
    /* Most buffers are ample, which is seen without dividing. */
    if (outlasts(spec->buffer_bytes, port->rate_gbs, credit_cycle_ps + 2 * packet_ps) &&
        (!spec->arq || outlasts(spec->replay_bytes, port->rate_gbs, ack_cycle_ps + 2 * packet_ps))) {
        cost->span_ps = nv_round_ps(span_ps);
        return;
    }
    double credit_ps = window_spacing_ps(spec->buffer_bytes, packet_bytes, credit_cycle_ps);
    double ack_ps = spec->arq ? window_spacing_ps(spec->replay_bytes, packet_bytes, ack_cycle_ps) : 0;
    double spacing_ps = fmax(credit_ps, ack_ps);
    if (spacing_ps > packet_ps) {
        /* Each full window waits out its round trip, and what is left goes at line rate. */
        double cycle_ps = credit_ps > ack_ps ? credit_cycle_ps : ack_cycle_ps;
        double window = round(cycle_ps / spacing_ps);
        span_ps += floor((per_link - 1) / window) * (cycle_ps - window * packet_ps);
        cost->occupy_ps = nv_round_ps(packets / port->width * spacing_ps);
    }
    cost->span_ps = nv_round_ps(span_ps);
}

static void compute_cost(const nv_fabric *fabric, nv_output_port *port, uint32_t size_code)
{
    nv_send_cost *cost = &port->cost;
    if (cost->size_code == size_code)
        return;
    cost->size_code = size_code;
    cost->framing = nv_frame(port->spec, nv_size_engine(size_code), nv_size_bytes(size_code));
    cost->credit_bytes = (uint32_t)NV_MIN(cost->framing.wire_bytes + 0.5, UINT32_MAX);
    cost->serialize_ps = nv_transfer_ps(cost->framing.wire_bytes, port->rate_gbs * port->width);
    cost->occupy_ps = cost->span_ps = cost->serialize_ps;
    if (fabric->trains)
        limit_by_buffers(port, cost);
}

static inline void count_sent(nv_output_port *port, uint32_t times)
{
    const nv_send_cost *cost = &port->cost;
    port->credits.balance_bytes -= (int64_t)times * cost->credit_bytes;
    port->totals.packets += times * cost->framing.packets;
    port->totals.payload_bytes += times * cost->framing.payload_bytes;
    port->totals.wire_bytes += times * cost->framing.wire_bytes;
    port->totals.busy_ps += times * cost->serialize_ps;
}

void nv_port_close_fast_path(nv_fabric *fabric, uint32_t channel)
{
    nv_output_port *port = &fabric->ports.items[channel];
    if (port->reserved == 0)
        return;
    nv_fast_path *fast = &fabric->fast_paths.items[channel];
    uint32_t sent = port->reserved - fast->reserved;
    count_sent(port, sent);
    nv_arq_pass(&port->arq, sent * port->cost.framing.packets, sent * port->cost.framing.wire_bytes);
    port->reserved = fast->reserved = 0;
}

void nv_port_open_fast_path(nv_fabric *fabric, uint32_t channel)
{
    nv_output_port *port = &fabric->ports.items[channel];
    const nv_send_cost *cost = &port->cost;
    int64_t left_bytes = port->window_bytes + port->credits.balance_bytes;
    if (port->may_fail || port->marks_ecn || fabric->switching || left_bytes < cost->credit_bytes ||
        cost->serialize_ps > UINT32_MAX || port->latency_ps > UINT32_MAX)
        return;
    uint64_t affordable = NV_MIN((uint64_t)left_bytes / cost->credit_bytes, UINT16_MAX);
    nv_fast_path *fast = &fabric->fast_paths.items[channel];
    fast->reserved = port->reserved = (uint32_t)nv_arq_clear_repeats(&port->arq, cost->framing.packets,
                                                                     cost->framing.wire_bytes, affordable);
    fast->size_code = cost->size_code;
    fast->credit_bytes = cost->credit_bytes;
    fast->serialize_ps = (uint32_t)cost->serialize_ps;
    fast->latency_ps = (uint32_t)port->latency_ps;
}

bool nv_port_has_credit(nv_fabric *fabric, uint32_t channel, uint32_t size_code)
{
    nv_port_close_fast_path(fabric, channel);
    if (!fabric->trains) /* a train needs credit for its first packet only */
        compute_cost(fabric, &fabric->ports.items[channel], size_code);
    return nv_credits_suffice(fabric, channel, nv_channel_start_ps(fabric, channel, fabric->now_ps));
}

nv_packet nv_train_cut(nv_packet *train, uint32_t size_bytes)
{
    uint32_t whole_bytes = nv_size_bytes(train->size_code);
    nv_packet front = *train;
    front.size_code = nv_size_code(size_bytes, nv_size_engine(train->size_code));
    front.credit_bytes = (uint32_t)((uint64_t)train->credit_bytes * size_bytes / whole_bytes);
    train->size_code = nv_size_code(whole_bytes - size_bytes, nv_size_engine(train->size_code));
    train->credit_bytes -= front.credit_bytes;
    return front;
}

/* Cuts off the whole packets within the leading `share` of a train. False if there is none, or no rest. */
static bool cut_leading_share(const nv_output_port *port, nv_packet *train, double share, nv_packet *front)
{
    uint32_t whole_bytes = nv_size_bytes(train->size_code);
    uint64_t packet_bytes = nv_packet_bytes(port->spec, nv_size_engine(train->size_code));
    uint64_t packets = (whole_bytes + packet_bytes - 1) / packet_bytes;
    uint64_t front_bytes = (uint64_t)(share * (double)packets + 1e-6) * packet_bytes;
    if (front_bytes == 0 || front_bytes >= whole_bytes)
        return false;
    *front = nv_train_cut(train, (uint32_t)front_bytes);
    front->tail_lag_ps *= (float)share;
    train->at_ps += (int64_t)front->tail_lag_ps;
    train->tail_lag_ps -= front->tail_lag_ps;
    return true;
}

static void return_upstream_credits(nv_fabric *fabric, const nv_packet *packet, int64_t left_ps,
                                    int64_t tail_ps)
{
    if (nv_event_kind_of(packet) == NV_EVENT_PACKET && fabric->trains)
        nv_credits_return_unbatched(fabric, nv_packet_channel(packet), packet->credit_bytes, left_ps);
    else if (nv_event_kind_of(packet) == NV_EVENT_PACKET)
        nv_credits_return_packet(fabric, packet, left_ps);
    else if (nv_event_kind_of(packet) == NV_EVENT_NEW_PACKET)
        nv_source_packet_left(fabric, packet, left_ps, tail_ps);
}

static void mark_congestion(nv_fabric *fabric, uint32_t channel, const nv_packet *packet, int64_t start_ps)
{
    nv_output_port *port = &fabric->ports.items[channel];
    double queue_bytes = (double)(start_ps - packet->at_ps) * port->rate_gbs / 1000;
    double chance = nv_ecn_mark_chance(&port->spec->ecn, queue_bytes, port->cost.framing.packets);
    if (chance == 0 || nv_random_uniform(&fabric->ecn_random) > chance)
        return;
    port->counters.ecn_marks++;
    uint32_t connection = fabric->messages.items[packet->message].connection;
    int64_t notice_ps = start_ps + port->latency_ps + fabric->connections.items[connection].path_ps;
    nv_schedule(fabric, notice_ps, NV_EVENT_CONGESTION, connection)->marking_channel = channel;
}

typedef struct {
    int64_t start_ps;
    int64_t lost_ps; /* how much longer errors make it hold the bundle */
    int64_t late_ps; /* how much errors delay its tail */
} timing;

static void transmit(nv_fabric *fabric, uint32_t channel, const nv_packet *packet, const timing *time)
{
    nv_output_port *port = &fabric->ports.items[channel];
    const nv_send_cost *cost = &port->cost;
    int64_t end_ps = nv_fabric_time(fabric, time->start_ps + cost->occupy_ps + time->lost_ps);
    int64_t tail_ps =
        NV_MAX(time->start_ps + cost->span_ps + time->late_ps, packet->at_ps + (int64_t)packet->tail_lag_ps);
    tail_ps = nv_fabric_time(fabric, tail_ps);
    *nv_link_free_ps(fabric, channel) = end_ps;
    count_sent(port, 1);
    port->totals.stall_ps += cost->occupy_ps - cost->serialize_ps;
    if (fabric->trains && nv_event_kind_of(packet) == NV_EVENT_PACKET)
        nv_doubt_note_wait(fabric, packet, channel, time->start_ps);
    return_upstream_credits(fabric, packet, end_ps, tail_ps);
    if (port->marks_ecn)
        mark_congestion(fabric, channel, packet, time->start_ps);

    if (packet->step == NV_NONE && !port->may_fail) {
        nv_credits_return(fabric, channel, cost->credit_bytes, end_ps + port->latency_ps);
        nv_connection_deliver(fabric, packet->message, nv_size_bytes(packet->size_code),
                              tail_ps + port->latency_ps);
        return;
    }
    /* Field by field: copying a packet that was just changed would wait for those stores to retire. */
    int64_t arrival_ps = nv_fabric_time(fabric, time->start_ps + port->latency_ps);
    nv_packet *onward = nv_wheel_add(&fabric->wheel, arrival_ps);
    onward->at_ps = arrival_ps;
    onward->subject = nv_subject(port->may_fail ? NV_EVENT_AT_RISK + port->epoch : NV_EVENT_PACKET, channel);
    onward->step = packet->step;
    onward->message = packet->message;
    onward->size_code = packet->size_code;
    onward->credit_bytes = cost->credit_bytes;
    onward->tail_lag_ps = (float)(tail_ps - time->start_ps);
}

/* Returns false if the link gave up. What got through before that has been cut off `packet`. */
static bool transmit_with_errors(nv_fabric *fabric, uint32_t channel, nv_packet *packet, int64_t start_ps)
{
    nv_output_port *port = &fabric->ports.items[channel];
    nv_transmission sent = {.framing = port->cost.framing,
                            .rate_gbs = port->rate_gbs,
                            .width = port->width,
                            .start_ps = start_ps,
                            .queued = start_ps == *nv_link_free_ps(fabric, channel),
                            .may_give_up = port->may_fail};
    nv_arq_result result = nv_arq_send(&port->arq, &sent, &port->counters);
    timing time = {.start_ps = start_ps + result.wait_ps, .lost_ps = result.lost_ps / port->width};
    port->totals.stall_ps += result.wait_ps;
    port->counters.replay_ps += (uint64_t)time.lost_ps;
    if (result.packets == sent.framing.packets) {
        if (sent.framing.packets == 1)
            time = (timing){.start_ps = nv_fabric_time(fabric, time.start_ps + result.lost_ps)};
        else if (result.lost_ps > 0)
            time.late_ps = NV_MAX(time.lost_ps, result.retry_ps);
        transmit(fabric, channel, packet, &time);
        return true;
    }

    double share = (double)result.packets / (double)sent.framing.packets;
    int64_t given_up_ps = time.start_ps + nv_round_ps(share * (double)port->cost.occupy_ps) + time.lost_ps;
    nv_packet front;
    if (cut_leading_share(port, packet, share, &front)) {
        compute_cost(fabric, port, front.size_code);
        time.late_ps = time.lost_ps;
        transmit(fabric, channel, &front, &time);
    }
    port->at_retry_limit = true;
    nv_schedule(fabric, given_up_ps, NV_EVENT_RETRY_LIMIT, channel)->epoch = port->epoch;
    return false;
}

/* Returns false if some of `packet` is left to wait. */
static bool try_send(nv_fabric *fabric, uint32_t channel, nv_packet *packet)
{
    nv_output_port *port = &fabric->ports.items[channel];
    if (!nv_port_is_open(port) || !nv_port_has_credit(fabric, channel, packet->size_code))
        return false;
    compute_cost(fabric, port, packet->size_code);
    int64_t start_ps = nv_channel_start_ps(fabric, channel, NV_MAX(packet->at_ps, fabric->now_ps));
    const nv_framing *framing = &port->cost.framing;
    if (!nv_arq_is_clear(&port->arq, framing->packets, framing->wire_bytes))
        return transmit_with_errors(fabric, channel, packet, start_ps);
    nv_arq_pass(&port->arq, framing->packets, framing->wire_bytes);
    transmit(fabric, channel, packet, &(timing){.start_ps = start_ps});
    return true;
}

/* A train counts as across a link once its head is. If the next actor is due while the train is on a link
 * that may fail, the train is therefore cut in two at that moment, so that a failure catches the rest. */
bool nv_port_try_send(nv_fabric *fabric, uint32_t channel, nv_packet *train)
{
    nv_output_port *port = &fabric->ports.items[channel];
    if (!fabric->trains || !port->may_fail || !nv_port_is_open(port))
        return try_send(fabric, channel, train);
    compute_cost(fabric, port, train->size_code);
    int64_t start_ps = nv_channel_start_ps(fabric, channel, NV_MAX(train->at_ps, fabric->now_ps));
    int64_t tail_ps = NV_MAX(start_ps + port->cost.span_ps, train->at_ps + (int64_t)train->tail_lag_ps);
    int64_t horizon_ps = fabric->until_ps - port->latency_ps;
    nv_packet rest = *train;
    nv_packet front;
    if (start_ps >= horizon_ps || tail_ps <= horizon_ps ||
        !cut_leading_share(port, &rest, (double)(horizon_ps - start_ps) / (double)(tail_ps - start_ps),
                           &front))
        return try_send(fabric, channel, train);

    if (!try_send(fabric, channel, &front)) {
        train->size_code = nv_size_code(nv_size_bytes(front.size_code) + nv_size_bytes(rest.size_code),
                                        nv_size_engine(rest.size_code));
        train->credit_bytes = front.credit_bytes + rest.credit_bytes;
        return false;
    }
    *train = rest;
    train->tail_lag_ps = (float)NV_MAX(0, rest.at_ps + (int64_t)rest.tail_lag_ps - horizon_ps);
    train->at_ps = horizon_ps;
    return try_send(fabric, channel, train);
}

void nv_port_return_to_source(nv_fabric *fabric, uint32_t channel, const nv_packet *packet)
{
    nv_output_port *port = &fabric->ports.items[channel];
    uint32_t size_bytes = nv_size_bytes(packet->size_code);
    port->counters.rerouted_packets +=
        nv_frame(port->spec, nv_size_engine(packet->size_code), size_bytes).packets;
    nv_connection_resend(fabric, packet->message, size_bytes);
    return_upstream_credits(fabric, packet, fabric->now_ps, fabric->now_ps);
}
