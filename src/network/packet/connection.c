/* Routes connections, and follows each message from its offer to its delivery. */
#include "network/packet/connection.h"

#include "network/packet/doubt.h"
#include "network/packet/grain.h"
#include "network/packet/link.h"
#include "network/packet/source.h"

#include <assert.h>

/* Sizes packets and trains for the links along the route. */
static void survey_route(const nv_fabric *fabric, nv_packet_connection *connection)
{
    connection->packet_bytes = 1;
    connection->train_limit_bytes = NV_MAX_TRAIN_BYTES;
    for (uint32_t step = connection->step; step != NV_NONE;) {
        nv_hop hop = nv_step_hop(&fabric->routes, step, 0);
        const nv_link_spec *spec = fabric->ports.items[hop.channel].spec;
        connection->packet_bytes =
            (uint32_t)NV_MAX(connection->packet_bytes, nv_packet_bytes(spec, connection->engine));
        if (spec->ecn.enabled)
            connection->train_limit_bytes =
                (uint32_t)NV_MIN(connection->train_limit_bytes, spec->ecn.min_bytes / NV_TRAINS_TO_MARK);
        step = hop.next_step;
    }
    nv_hop first = nv_step_hop(&fabric->routes, connection->step, 0);
    nv_framing framing =
        nv_frame(fabric->ports.items[first.channel].spec, connection->engine, connection->packet_bytes);
    connection->wire_bytes_per_byte = framing.wire_bytes / connection->packet_bytes;
}

static void add_new_steps(nv_fabric *fabric)
{
    for (uint32_t index = fabric->forwarding.count; index < fabric->routes.steps.count; index++) {
        const nv_route_step *step = &fabric->routes.steps.items[index];
        NV_PUSH(fabric->forwarding, (nv_forwarding_entry){step->arbiter, step->next_steps});
        if (step->arbiter == fabric->arbiters.count) {
            NV_PUSH(fabric->arbiters, (nv_arbiter){.channels = step->channels, .hop_count = step->hop_count});
            NV_PUSH(fabric->sources, (nv_source){.turn_ps = NV_NEVER, .first_ready = NV_NONE});
        }
    }
}

bool nv_connection_route(nv_fabric *fabric, uint32_t index, nv_error *error)
{
    nv_packet_connection *connection = &fabric->connections.items[index];
    nv_route route;
    bool found = nv_routes_find(&fabric->routes, &connection->request, index, &route, error);
    nv_link_open_new_ports(fabric, connection->engine); /* a refused route leaves its channels too */
    if (!found)
        return false;
    if (NV_MAX(NV_MAX(fabric->routes.channels.count, fabric->routes.arbiters.ends.count), index) >=
        NV_INDEX_LIMIT)
        return nv_fail(error, NV_BAD_INPUT,
                       "the traffic needs more than %d connections or channels; use fewer GPUs",
                       NV_INDEX_LIMIT);
    add_new_steps(fabric);

    connection->source_latency_ps = route.source_latency_ps;
    connection->step = route.step;
    connection->hops = route.path.hops;
    connection->path_gbs = route.path.rate_gbs;
    connection->first_way_on = route.first_way_on;
    connection->path_ps = route.path.latency_ps;
    survey_route(fabric, connection);
    return true;
}

void nv_connection_send(nv_network *network, uint32_t index, const nv_message *message)
{
    nv_fabric *fabric = (nv_fabric *)network;
    assert(message->size_bytes > 0 && message->size_bytes <= INT64_MAX);
    nv_message_state progress = {.undelivered_bytes = message->size_bytes,
                                 .unsent_bytes = message->size_bytes,
                                 .at_source_bytes = message->size_bytes,
                                 .pace_ps_per_byte = message->rate_gbs > 0 ? 1000 / message->rate_gbs : 0,
                                 .offered_ps = fabric->now_ps,
                                 .tag = message->tag,
                                 .connection = index,
                                 .next = NV_NONE,
                                 .unordered = message->unordered,
                                 .holds_sender = message->tell_sent,
                                 .tell_sent = message->tell_sent};
    if (fabric->trains)
        nv_grain_update(fabric);
    uint32_t added = NV_POOL_ADD(fabric->messages, progress);
    nv_packet_connection *connection = &fabric->connections.items[index];
    if (connection->first == NV_NONE)
        connection->first = added;
    else
        fabric->messages.items[connection->last].next = added;
    connection->last = added;
    if (connection->sending == NV_NONE) {
        connection->sending = added;
        nv_source_offer(fabric, index);
    }
}

void nv_connection_resend(nv_fabric *fabric, uint32_t message, uint32_t size_bytes)
{
    nv_message_state *messages = fabric->messages.items;
    nv_packet_connection *connection = &fabric->connections.items[messages[message].connection];
    messages[message].unsent_bytes += size_bytes;
    messages[message].at_source_bytes += size_bytes;
    connection->sending = connection->first;
    while (messages[connection->sending].unsent_bytes == 0)
        connection->sending = messages[connection->sending].next;
    if (connection->state == NV_CONNECTION_IDLE)
        nv_source_offer(fabric, messages[message].connection);
}

void nv_connection_complete(nv_fabric *fabric, uint32_t message)
{
    const nv_message_state *progress = &fabric->messages.items[message];
    assert(progress->undelivered_bytes == 0 && progress->unsent_bytes == 0); /* no byte arrives twice */
    if (fabric->trains)
        nv_doubt_note_delivery(fabric, progress);
    /* The sender's own latency delays all its packets alike, so it is added once, here. */
    int64_t at_ps =
        progress->delivered_ps + fabric->connections.items[progress->connection].source_latency_ps;
    /* Keep DELIVERED after SENT: bytes lost with a link may arrive another way before it would have sent
     * them. */
    at_ps = NV_MAX(at_ps, progress->sent_ps + NV_WHEEL_SLOT_PS);
    nv_schedule(fabric, at_ps, NV_EVENT_DELIVERED, progress->connection)->message = message;
}

void nv_connection_announce(nv_fabric *fabric, uint32_t message)
{
    uint32_t index = fabric->messages.items[message].connection;
    fabric->messages.items[message].arrived = true;
    if (fabric->messages.items[message].unordered)
        nv_fabric_notify(fabric, NV_NOTICE_DELIVERED, fabric->messages.items[message].tag);
    for (;;) { /* the listener may move the arrays */
        nv_packet_connection *connection = &fabric->connections.items[index];
        uint32_t first = connection->first;
        if (first == NV_NONE || !fabric->messages.items[first].arrived)
            return;
        nv_message_state *progress = &fabric->messages.items[first];
        connection->first = progress->next;
        NV_POOL_RELEASE(fabric->messages, first);
        if (!progress->unordered)
            nv_fabric_notify(fabric, NV_NOTICE_DELIVERED, progress->tag);
    }
}
