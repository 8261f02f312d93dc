#include "fabric/source.h"

#include "fabric/crossbar.h"
#include "fabric/grain.h"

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

static void plan_turn(nv_fabric *fabric, uint32_t index)
{
    nv_source *source = &fabric->sources.items[index];
    source->state = source->first_ready == NV_NONE ? NV_SOURCE_IDLE : NV_SOURCE_DUE;
    if (source->state == NV_SOURCE_DUE)
        nv_schedule(fabric, NV_MAX(source->free_ps, fabric->now_ps), NV_EVENT_TURN, index);
}

void nv_source_offer(nv_fabric *fabric, uint32_t stream)
{
    uint32_t source = source_of(fabric, &fabric->streams.items[stream]);
    enqueue(fabric, &fabric->sources.items[source], stream);
    if (fabric->sources.items[source].state == NV_SOURCE_IDLE)
        plan_turn(fabric, source);
}

void nv_source_resume_stream(nv_fabric *fabric, uint32_t stream)
{
    uint32_t index = source_of(fabric, &fabric->streams.items[stream]);
    nv_source *source = &fabric->sources.items[index];
    if (source->state == NV_SOURCE_IDLE && source->free_ps <= fabric->now_ps) {
        enqueue(fabric, source, stream);
        nv_source_take_turn(fabric, index);
    } else {
        nv_source_offer(fabric, stream);
    }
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
    if (message->tell_sent && message->unsent_bytes == 0) {
        message->tell_sent = false;
        nv_schedule(fabric, message->sent_ps, NV_EVENT_SENT, 0)->tag = message->tag;
    }
    nv_source *source = &fabric->sources.items[nv_event_index(packet)];
    source->free_ps = NV_MIN(source->free_ps, left_ps);
    source->packet_waits = false;
    if (source->state == NV_SOURCE_BLOCKED)
        plan_turn(fabric, nv_event_index(packet));
}

/* One stream's part of a turn. */
typedef struct {
    uint32_t source;
    nv_stream *stream;
    const nv_step *step;
    nv_transit *message;
    double pace_ps_per_byte;
    uint64_t train_bytes; /* to share among the channels; 0 for single packets */
    double total_gbs;
} burst;

static burst begin_burst(nv_fabric *fabric, uint32_t source, nv_stream *stream)
{
    burst part = {.source = source,
                  .stream = stream,
                  .step = &fabric->routes.steps.items[stream->step],
                  .message = &fabric->messages.items[stream->sending]};
    part.pace_ps_per_byte = part.message->pace_ps_per_byte;
    double allowed_gbs =
        stream->control.rate_gbs > 0 ? nv_dcqcn_rate_gbs(&stream->control, fabric->now_ps) : 0;
    if (allowed_gbs > 0)
        part.pace_ps_per_byte = fmax(part.pace_ps_per_byte, 1000 / allowed_gbs);
    if (fabric->trains) {
        part.train_bytes = NV_MIN(nv_grain_train_bytes(fabric, stream), part.message->unsent_bytes);
        part.total_gbs = part.step->hop_count > 1 ? nv_crossbar_gbs(fabric, part.step) : 0;
    }
    return part;
}

static uint32_t next_shape(const nv_fabric *fabric, const burst *part, uint32_t channel)
{
    uint64_t size_bytes = part->train_bytes > 0 ? part->train_bytes : part->stream->packet_bytes;
    if (part->total_gbs > 0)
        size_bytes = nv_crossbar_share(&fabric->ports.items[channel], size_bytes, part->total_gbs,
                                       part->stream->packet_bytes);
    return nv_shape(NV_MIN(size_bytes, part->message->unsent_bytes), part->stream->engine);
}

static void send_through_port(nv_fabric *fabric, const burst *part, nv_hop hop, uint32_t shape)
{
    part->message->unsent_bytes -= nv_shape_bytes(shape);
    part->stream->due_ps =
        NV_MIN(part->stream->due_ps + nv_shape_bytes(shape) * part->pace_ps_per_byte, (double)NV_NEVER);
    nv_packet packet = {.at_ps = fabric->now_ps, .subject = nv_subject(NV_EVENT_NEW_PACKET, part->source)};
    packet.message = part->stream->sending;
    packet.shape = shape;
    packet.lag_ps = (float)NV_MAX(0, part->stream->due_ps - (double)fabric->now_ps);
    fabric->sources.items[part->source].packet_waits = true;
    nv_port_send(fabric, hop, &packet);
}

/* The common case, kept in registers: full packets, never a message's last, for as long as the gates admit
 * them. Returns the channels visited. */
static uint32_t send_through_gates(nv_fabric *fabric, const burst *part, uint32_t visits)
{
    nv_stream *stream = part->stream;
    if (part->message->unsent_bytes <= (uint64_t)visits * stream->packet_bytes)
        visits = (uint32_t)((part->message->unsent_bytes - 1) / stream->packet_bytes);
    const nv_hop *hops = &fabric->routes.hops.items[part->step->first_hop];
    const uint32_t hop_count = part->step->hop_count;
    const uint32_t shape = nv_shape(stream->packet_bytes, stream->engine);
    const uint32_t message = stream->sending;
    const int64_t now_ps = fabric->now_ps;
    const double packet_pace_ps = stream->packet_bytes * part->pace_ps_per_byte;
    uint32_t cursor = fabric->cursors.items[part->source];
    double due_ps = stream->due_ps;
    int64_t first_end_ps = NV_NEVER;
    int64_t last_end_ps = 0;
    uint32_t sent = 0;
    for (; sent < visits && nv_gate_admits(&fabric->gates.items[hops[cursor].channel], shape); sent++) {
        due_ps += packet_pace_ps;
        int64_t end_ps = nv_gate_send(fabric, hops[cursor], message, now_ps, (int64_t)due_ps);
        first_end_ps = NV_MIN(first_end_ps, end_ps);
        last_end_ps = NV_MAX(last_end_ps, end_ps);
        cursor = cursor + 1 == hop_count ? 0 : cursor + 1;
    }
    nv_source *source = &fabric->sources.items[part->source];
    source->free_ps = NV_MIN(source->free_ps, first_end_ps);
    fabric->cursors.items[part->source] = cursor;
    stream->due_ps = due_ps;
    part->message->sent_ps = NV_MAX(part->message->sent_ps, last_end_ps);
    part->message->unsent_bytes -= (uint64_t)sent * stream->packet_bytes;
    return sent;
}

/* Visits up to `visits` channels, and returns how many visits are left. If no channel takes anything in a
 * whole turn, one packet queues like any that passes through, so that the source gets its share. */
static uint32_t send_burst(nv_fabric *fabric, const burst *part, uint32_t visits)
{
    const nv_source *source = &fabric->sources.items[part->source];
    uint32_t *cursor = &fabric->cursors.items[part->source];
    while (part->message->unsent_bytes > 0 && !source->packet_waits) {
        if (!fabric->trains)
            visits -= send_through_gates(fabric, part, visits);
        if (visits == 0)
            break;
        visits--;
        nv_hop hop = fabric->routes.hops.items[part->step->first_hop + *cursor];
        *cursor = *cursor + 1 == part->step->hop_count ? 0 : *cursor + 1;
        uint32_t shape = next_shape(fabric, part, hop.channel);
        if (part->step->hop_count == 1 || nv_port_is_ready(fabric, hop.channel, shape))
            send_through_port(fabric, part, hop, shape);
    }
    if (source->free_ps == NV_NEVER && !source->packet_waits) {
        nv_hop hop = nv_crossbar_choose(
            fabric, part->step,
            next_shape(fabric, part, fabric->routes.hops.items[part->step->first_hop].channel));
        send_through_port(fabric, part, hop, next_shape(fabric, part, hop.channel));
    }
    return visits;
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
    source->state = NV_SOURCE_SENDING;
    source->free_ps = NV_NEVER;
    for (uint32_t visits = NV_NONE; visits > 0 && source->first_ready != NV_NONE && !source->packet_waits;) {
        nv_stream *stream = &fabric->streams.items[source->first_ready];
        if ((int64_t)stream->due_ps > fabric->now_ps) {
            rotate(fabric, source, fabric->now_ps);
            continue;
        }
        burst part = begin_burst(fabric, index, stream);
        uint64_t unsent_bytes = part.message->unsent_bytes;
        double from_ps = stream->due_ps = NV_MAX(stream->due_ps, (double)fabric->now_ps - stream->ahead_ps);
        visits = send_burst(fabric, &part, NV_MIN(visits, part.step->hop_count));
        if (part.message->unsent_bytes == unsent_bytes)
            break;
        stream->ahead_ps = stream->due_ps - from_ps;
        rotate(fabric, source, source->free_ps);
    }
    if (source->packet_waits) {
        source->state = NV_SOURCE_BLOCKED;
        return;
    }
    if (source->free_ps == NV_NEVER)
        source->free_ps = fabric->now_ps;
    plan_turn(fabric, index);
}
