#include "network/packet/source.h"

#include "network/packet/crossbar.h"
#include "network/packet/grain.h"

#include <math.h>

static uint32_t source_of(const nv_fabric *fabric, const nv_stream *stream)
{
    return fabric->routes.steps.items[stream->step].exit;
}

static void enqueue(nv_fabric *fabric, nv_source *source, uint32_t index)
{
    nv_stream *stream = &fabric->streams.items[index];
    stream->state = NV_STREAM_READY;
    stream->next_ready = NV_NONE;
    if (source->first_ready == NV_NONE)
        source->first_ready = index;
    else
        fabric->streams.items[source->last_ready].next_ready = index;
    source->last_ready = index;
}

static bool has_credit(nv_source *source, int64_t by_ps)
{
    nv_window_collect(&source->credits, by_ps);
    return source->window_bytes + source->credits.balance_bytes >= 0;
}

/* The next turn is when the last is over or, without credit by then, at the next refund. */
static void plan_turn(nv_fabric *fabric, uint32_t index)
{
    nv_source *source = &fabric->sources.items[index];
    int64_t turn_ps = NV_MAX(source->free_ps, fabric->now_ps);
    if (source->first_ready == NV_NONE || source->turn_ps <= turn_ps)
        return;
    if (!has_credit(source, turn_ps))
        turn_ps = nv_window_next_ps(&source->credits);
    if (turn_ps < source->turn_ps)
        source->turn_ps = nv_schedule(fabric, turn_ps, NV_EVENT_TURN, index)->at_ps;
}

void nv_source_offer(nv_fabric *fabric, uint32_t stream)
{
    uint32_t source = source_of(fabric, &fabric->streams.items[stream]);
    enqueue(fabric, &fabric->sources.items[source], stream);
    plan_turn(fabric, source);
}

void nv_source_resume_stream(nv_fabric *fabric, uint32_t stream)
{
    uint32_t index = source_of(fabric, &fabric->streams.items[stream]);
    nv_source *source = &fabric->sources.items[index];
    enqueue(fabric, source, stream);
    if (source->turn_ps == NV_NEVER && source->free_ps <= fabric->now_ps)
        nv_source_take_turn(fabric, index);
    else
        plan_turn(fabric, index);
}

void nv_source_requeue_all(nv_fabric *fabric)
{
    for (uint32_t source = 0; source < fabric->sources.count; source++)
        fabric->sources.items[source].first_ready = NV_NONE;
    for (uint32_t stream = 0; stream < fabric->streams.count; stream++)
        if (fabric->streams.items[stream].state == NV_STREAM_READY)
            nv_source_offer(fabric, stream);
}

void nv_source_packet_left(nv_fabric *fabric, const nv_packet *packet, int64_t left_ps, int64_t tail_ps)
{
    nv_transit *message = &fabric->messages.items[packet->message];
    message->sent_ps = NV_MAX(message->sent_ps, tail_ps);
    message->staying_bytes -= nv_shape_bytes(packet->shape);
    if (message->tell_sent && message->staying_bytes == 0) {
        message->tell_sent = false;
        nv_schedule(fabric, message->sent_ps, NV_EVENT_SENT, 0)->tag = message->tag;
    }
    nv_source *source = &fabric->sources.items[nv_event_index(packet)];
    nv_window_refund(&source->credits, left_ps, packet->credit_bytes);
    plan_turn(fabric, nv_event_index(packet));
}

static void measure(nv_fabric *fabric, nv_source *source, const nv_route_step *step)
{
    if (fabric->trains && fabric->train_ps == 0)
        nv_grain_choose(fabric);
    source->rate_gbs = 0;
    source->window_bytes = 0;
    for (uint32_t i = 0; i < step->hop_count; i++) {
        const nv_port *port = &fabric->ports.items[fabric->routes.hops.items[step->first_hop + i].channel];
        /* At full width, lest a link that is repaired find the source too slow for it. */
        uint32_t lanes = port->watched ? port->spec->lanes : 0;
        source->rate_gbs += fmax(port->rate_gbs, nv_link_gbs(port->spec, lanes)) * port->width;
        source->window_bytes += port->window_bytes;
    }
}

/* One stream's turn. */
typedef struct {
    uint32_t source;
    nv_stream *stream;
    const nv_route_step *step;
    nv_transit *message;
    double pace_ps_per_byte;
} turn;

static void send_through_crossbar(nv_fabric *fabric, const turn *own, uint64_t size_bytes)
{
    nv_stream *stream = own->stream;
    nv_source *source = &fabric->sources.items[own->source];
    own->message->unsent_bytes -= size_bytes;
    stream->due_ps = NV_MIN(stream->due_ps + (double)size_bytes * own->pace_ps_per_byte, (double)NV_NEVER);
    nv_packet packet = {.at_ps = fabric->now_ps,
                        .subject = nv_subject(NV_EVENT_NEW_PACKET, own->source),
                        .step = stream->step};
    packet.message = stream->sending;
    packet.shape = nv_shape(size_bytes, stream->engine);
    packet.credit_bytes = (uint32_t)NV_MIN((double)size_bytes * stream->wire_share, UINT32_MAX);
    packet.lag_ps = (float)NV_MAX(0, stream->due_ps - (double)fabric->now_ps);
    source->credits.balance_bytes -= packet.credit_bytes;
    nv_crossbar_place(fabric, &packet, source->rate_gbs);
}

/* The common case, kept in registers: up to `packets` full ones, for as long as the gates admit them.
 * Returns their bytes. */
static uint64_t send_through_gates(nv_fabric *fabric, const turn *own, uint32_t packets)
{
    nv_stream *stream = own->stream;
    const nv_hop *hops = &fabric->routes.hops.items[own->step->first_hop];
    const uint32_t hop_count = own->step->hop_count;
    const uint32_t shape = nv_shape(stream->packet_bytes, stream->engine);
    const uint32_t message = stream->sending;
    const int64_t now_ps = fabric->now_ps;
    const double packet_pace_ps = stream->packet_bytes * own->pace_ps_per_byte;
    nv_exit exit = fabric->exits.items[own->source];
    double due_ps = stream->due_ps;
    int64_t left_ps = 0;
    uint32_t sent = 0;
    for (; sent < packets; sent++) {
        nv_hop hop = hops[exit.cursor];
        const nv_gate *gate = &fabric->gates.items[hop.channel];
        int64_t start_ps = nv_gate_start_ps(fabric, gate, now_ps);
        if (!nv_gate_admits(gate, shape) || !nv_exit_accepts(&exit, gate, now_ps, start_ps))
            break;
        nv_exit_advance(&exit, hop_count, start_ps);
        due_ps += packet_pace_ps;
        int64_t end_ps = nv_gate_send(fabric, hop, message, start_ps, (int64_t)due_ps);
        left_ps = NV_MAX(left_ps, end_ps);
    }
    if (sent == 0)
        return 0;
    uint64_t size_bytes = (uint64_t)sent * stream->packet_bytes;
    int64_t credit_bytes = (int64_t)((double)size_bytes * stream->wire_share);
    nv_window *credits = &fabric->sources.items[own->source].credits;
    credits->balance_bytes -= credit_bytes;
    nv_window_refund(credits, left_ps, credit_bytes);
    fabric->exits.items[own->source] = exit;
    stream->due_ps = due_ps;
    own->message->sent_ps = NV_MAX(own->message->sent_ps, left_ps);
    own->message->unsent_bytes -= size_bytes;
    own->message->staying_bytes -= size_bytes;
    return size_bytes;
}

/* Each returns the bytes sent. */
static uint64_t send_packets(nv_fabric *fabric, const turn *own)
{
    uint32_t packet_bytes = own->stream->packet_bytes;
    uint64_t turn_bytes = NV_MIN((uint64_t)own->step->hop_count * packet_bytes, own->message->unsent_bytes);
    /* A message's last packet goes the slow way, which notices that it is the last. */
    uint32_t last = turn_bytes == own->message->unsent_bytes;
    for (uint64_t left_bytes = turn_bytes; left_bytes > 0;) {
        left_bytes -= send_through_gates(fabric, own, (uint32_t)(left_bytes - last) / packet_bytes);
        if (left_bytes > 0) {
            send_through_crossbar(fabric, own, NV_MIN(left_bytes, packet_bytes));
            left_bytes -= NV_MIN(left_bytes, packet_bytes);
        }
    }
    return turn_bytes;
}

static uint64_t send_trains(nv_fabric *fabric, const turn *own)
{
    double source_gbs = fabric->sources.items[own->source].rate_gbs;
    uint64_t turn_bytes =
        NV_MIN(nv_grain_train_bytes(fabric, own->stream, source_gbs), own->message->unsent_bytes);
    uint64_t train_bytes = turn_bytes;
    if (own->stream->path_gbs < source_gbs / 2)
        train_bytes = nv_grain_train_bytes(fabric, own->stream, 2 * own->stream->path_gbs);
    for (uint64_t left_bytes = turn_bytes; left_bytes > 0; left_bytes -= NV_MIN(left_bytes, train_bytes))
        send_through_crossbar(fabric, own, NV_MIN(left_bytes, train_bytes));
    return turn_bytes;
}

static void serve(nv_fabric *fabric, uint32_t index, nv_stream *stream)
{
    nv_source *source = &fabric->sources.items[index];
    turn own = {.source = index,
                .stream = stream,
                .step = &fabric->routes.steps.items[stream->step],
                .message = &fabric->messages.items[stream->sending]};
    if (source->rate_gbs == 0)
        measure(fabric, source, own.step);
    own.pace_ps_per_byte = own.message->pace_ps_per_byte;
    double allowed_gbs =
        stream->control.rate_gbs > 0 ? nv_dcqcn_rate_gbs(&stream->control, fabric->now_ps) : 0;
    if (allowed_gbs > 0)
        own.pace_ps_per_byte = fmax(own.pace_ps_per_byte, 1000 / allowed_gbs);

    /* While it waits for turns, a sender can fill the source's buffer but no more. */
    double ahead_ps = (double)source->window_bytes * own.pace_ps_per_byte;
    stream->due_ps =
        NV_MAX(stream->due_ps, NV_MAX((double)own.message->offered_ps, (double)fabric->now_ps - ahead_ps));
    double sent_bytes = (double)(fabric->trains ? send_trains(fabric, &own) : send_packets(fabric, &own));
    source->free_ps = fabric->now_ps + nv_transfer_ps(sent_bytes * stream->wire_share, source->rate_gbs);
}

/* Takes the first stream off the queue, to rejoin it at once, later or not at all. */
static void rotate(nv_fabric *fabric, nv_source *source, int64_t next_turn_ps)
{
    uint32_t index = source->first_ready;
    nv_stream *stream = &fabric->streams.items[index];
    source->first_ready = stream->next_ready;
    while (stream->sending != NV_NONE && fabric->messages.items[stream->sending].unsent_bytes == 0)
        stream->sending = fabric->messages.items[stream->sending].next;
    if (stream->sending == NV_NONE) {
        stream->state = NV_STREAM_IDLE;
    } else if ((int64_t)stream->due_ps > next_turn_ps) {
        stream->state = NV_STREAM_PACED;
        nv_schedule(fabric, (int64_t)stream->due_ps, NV_EVENT_STREAM_DUE, index);
    } else {
        enqueue(fabric, source, index);
    }
}

void nv_source_take_turn(nv_fabric *fabric, uint32_t index)
{
    nv_source *source = &fabric->sources.items[index];
    source->turn_ps = 0; /* no planning until this one is over */
    while (source->first_ready != NV_NONE &&
           (int64_t)fabric->streams.items[source->first_ready].due_ps > fabric->now_ps)
        rotate(fabric, source, fabric->now_ps);
    if (source->first_ready != NV_NONE && has_credit(source, fabric->now_ps)) {
        serve(fabric, index, &fabric->streams.items[source->first_ready]);
        rotate(fabric, source, source->free_ps);
    }
    source->turn_ps = NV_NEVER;
    plan_turn(fabric, index);
}
