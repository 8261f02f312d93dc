#include "network/packet/connection.h"

#include "network/packet/grain.h"
#include "network/packet/link.h"
#include "network/packet/source.h"

#include <assert.h>

static void survey_route(const nv_fabric *fabric, nv_stream *stream)
{
    stream->packet_bytes = 1;
    stream->train_limit_bytes = NV_MAX_TRAIN_BYTES;
    for (uint32_t step = stream->step; step != NV_NONE;) {
        nv_hop hop = fabric->routes.hops.items[fabric->routes.steps.items[step].first_hop];
        const nv_link_spec *spec = fabric->ports.items[hop.channel].spec;
        stream->packet_bytes = (uint32_t)NV_MAX(stream->packet_bytes, nv_packet_bytes(spec, stream->engine));
        if (spec->ecn.enabled)
            stream->train_limit_bytes =
                (uint32_t)NV_MIN(stream->train_limit_bytes, spec->ecn.min_bytes / NV_TRAINS_TO_MARK);
        step = hop.next_step;
    }
    nv_hop first = fabric->routes.hops.items[fabric->routes.steps.items[stream->step].first_hop];
    nv_framing framing =
        nv_frame(fabric->ports.items[first.channel].spec, stream->engine, stream->packet_bytes);
    stream->wire_share = framing.wire_bytes / stream->packet_bytes;
}

bool nv_stream_route(nv_fabric *fabric, uint32_t index, nv_error *error)
{
    nv_stream *stream = &fabric->streams.items[index];
    nv_path path;
    uint64_t flow = nv_hash_more(nv_hash_more(fabric->seed, index), stream->request.to);
    if (!nv_paths_find(fabric->paths, &stream->request, &path, error) ||
        !nv_routes_find(&fabric->routes, &path, flow, &stream->step, error))
        return false;
    if (NV_MAX(NV_MAX(fabric->routes.channels.count, fabric->routes.exits.count), index) >= NV_INDEX_LIMIT)
        return nv_fail(error, NV_BAD_INPUT,
                       "the traffic needs more than %d connections or channels; use fewer GPUs",
                       NV_INDEX_LIMIT);
    nv_link_open_new_ports(fabric, stream->engine);
    while (fabric->sources.count < fabric->routes.exits.count) {
        NV_PUSH(fabric->exits, (nv_exit){0});
        NV_PUSH(fabric->sources, (nv_source){.turn_ps = NV_NEVER, .first_ready = NV_NONE});
    }

    uint32_t count = 0;
    stream->entry_ps =
        fabric->topology->devices[nv_place_devices(fabric->paths, path.from, &count)[0]].spec->latency_ps;
    if (path.from >= fabric->topology->device_count)
        stream->entry_ps = 0; /* a switch's latency was paid on the way in */
    stream->hops = path.hops;
    stream->path_gbs = path.rate_gbs;
    stream->path_ps = path.latency_ps;
    survey_route(fabric, stream);
    return true;
}

void nv_stream_add_message(nv_fabric *fabric, uint32_t index, const nv_message *message)
{
    assert(message->size_bytes > 0 && message->size_bytes <= INT64_MAX);
    nv_transit transit = {.undelivered_bytes = message->size_bytes,
                          .unsent_bytes = message->size_bytes,
                          .staying_bytes = message->size_bytes,
                          .pace_ps_per_byte = message->rate_gbs > 0 ? 1000 / message->rate_gbs : 0,
                          .offered_ps = fabric->now_ps,
                          .tag = message->tag,
                          .stream = index,
                          .next = NV_NONE,
                          .tell_sent = message->tell_sent};
    uint32_t added = fabric->spare_message;
    if (added == NV_NONE) {
        added = fabric->messages.count;
        NV_PUSH(fabric->messages, transit);
    } else {
        fabric->spare_message = fabric->messages.items[added].next;
        fabric->messages.items[added] = transit;
    }
    fabric->open_messages++;

    nv_stream *stream = &fabric->streams.items[index];
    if (stream->first == NV_NONE)
        stream->first = added;
    else
        fabric->messages.items[stream->last].next = added;
    stream->last = added;
    if (stream->sending == NV_NONE) {
        stream->sending = added;
        nv_source_offer(fabric, index);
    }
}

void nv_stream_resend(nv_fabric *fabric, uint32_t message, uint32_t size_bytes)
{
    nv_transit *messages = fabric->messages.items;
    nv_stream *stream = &fabric->streams.items[messages[message].stream];
    messages[message].unsent_bytes += size_bytes;
    messages[message].staying_bytes += size_bytes;
    stream->sending = stream->first;
    while (messages[stream->sending].unsent_bytes == 0)
        stream->sending = messages[stream->sending].next;
    if (stream->state == NV_STREAM_IDLE)
        nv_source_offer(fabric, messages[message].stream);
}

void nv_stream_complete(nv_fabric *fabric, uint32_t message)
{
    const nv_transit *transit = &fabric->messages.items[message];
    assert(transit->undelivered_bytes == 0 && transit->unsent_bytes == 0); /* no byte arrives twice */
    /* The sender's own latency delays all its packets alike, so it is added once, here. */
    int64_t at_ps = transit->delivered_ps + fabric->streams.items[transit->stream].entry_ps;
    /* Bytes taken back from a failing link can arrive another way before that link would have sent them. */
    at_ps = NV_MAX(at_ps, transit->sent_ps + NV_WHEEL_SLOT_PS);
    nv_schedule(fabric, at_ps, NV_EVENT_DELIVERED, transit->stream)->message = message;
}

void nv_stream_announce(nv_fabric *fabric, uint32_t message)
{
    uint32_t index = fabric->messages.items[message].stream;
    fabric->messages.items[message].arrived = true;
    for (;;) { /* the listener may move the arrays */
        nv_stream *stream = &fabric->streams.items[index];
        uint32_t first = stream->first;
        if (first == NV_NONE || !fabric->messages.items[first].arrived)
            return;
        nv_transit *transit = &fabric->messages.items[first];
        stream->first = transit->next;
        transit->next = fabric->spare_message;
        fabric->spare_message = first;
        fabric->open_messages--;
        nv_fabric_notify(fabric, NV_NOTICE_DELIVERED, transit->tag);
    }
}
