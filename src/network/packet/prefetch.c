/* Prefetches what a batch of packets or trains will touch, one level of indirection at a time. */
#include "network/packet/prefetch.h"

#include "network/packet/crossbar.h"

enum {
    CACHED_PORTS = 1 << 11, /* up to which whole ports, which trains need, stay in the cache by themselves */
    FETCHED_HOPS = 2,       /* of a step; with links bundled, few have more */
};

/* GCC drops a call to a function that only prefetches. */
#define INLINED static inline __attribute__((always_inline))

INLINED void fetch_credit_returns(const nv_window *window)
{
    if (window->count == 0)
        return;
    __builtin_prefetch(&window->returns[window->first]);
    __builtin_prefetch(nv_window_last(window));
}

/* For the batches to come: the next one's forwarding entries, and the events of the one after it. */
INLINED void fetch_ahead(const nv_fabric *fabric)
{
    const nv_chunk *chunk = fabric->wheel.reading->next;
    if (!chunk)
        return;
    const nv_event *end = nv_chunk_end(chunk, fabric->wheel.reading_end);
    for (const nv_event *event = chunk->events; event != end; event++)
        if (nv_event_kind_of(event) == NV_EVENT_PACKET)
            __builtin_prefetch(&fabric->forwarding.items[event->step]);
    if (chunk->next)
        nv_prefetch(chunk->next, NV_CHUNK_BYTES);
}

void nv_prefetch_packets(nv_fabric *fabric, nv_foreseen_hop *foreseen)
{
    for (const nv_event *event = fabric->wheel.next; event != fabric->wheel.end; event++) {
        if (nv_event_kind_of(event) != NV_EVENT_PACKET)
            continue;
        nv_forwarding_entry entry = fabric->forwarding.items[event->step];
        nv_arbiter *arbiter = &fabric->arbiters.items[entry.arbiter];
        uint32_t cursor = arbiter->foreseen_cursor;
        arbiter->foreseen_cursor = nv_arbiter_after(arbiter, cursor);
        nv_hop hop = nv_forwarding_hop(fabric, entry, cursor);
        *foreseen++ = (nv_foreseen_hop){entry.arbiter, cursor, hop};
        __builtin_prefetch(&fabric->fast_paths.items[hop.channel]);
        __builtin_prefetch(&fabric->batches.items[nv_packet_channel(event)]);
    }
    fetch_ahead(fabric);
}

INLINED void fetch_subject(const nv_fabric *fabric, const nv_event *event)
{
    uint32_t index = nv_event_index(event);
    switch (nv_event_kind_of(event)) {
    case NV_EVENT_PACKET:
        __builtin_prefetch(&fabric->routes.steps.items[event->step]);
        __builtin_prefetch(&fabric->forwarding.items[event->step]);
        __builtin_prefetch(&fabric->batches.items[index]);
        nv_prefetch(&fabric->ports.items[index], NV_CACHE_LINE_BYTES);
        nv_prefetch(&fabric->messages.items[event->message], sizeof(nv_message_state));
        break;
    case NV_EVENT_TURN:
        nv_prefetch(&fabric->sources.items[index], sizeof(nv_source));
        break;
    case NV_EVENT_DELIVERED:
        nv_prefetch(&fabric->messages.items[event->message], sizeof(nv_message_state));
        __builtin_prefetch(&fabric->connections.items[index]);
        break;
    default:
        break;
    }
}

/* The connection that the event lets send, or NULL. */
static const nv_packet_connection *sender_of(const nv_fabric *fabric, const nv_event *event)
{
    uint32_t index = nv_event_index(event);
    if (nv_event_kind_of(event) == NV_EVENT_TURN)
        index = fabric->sources.items[index].first_ready;
    else if (nv_event_kind_of(event) != NV_EVENT_PACING)
        return NULL;
    return index == NV_NONE ? NULL : &fabric->connections.items[index];
}

/* A train updates the ports on both sides of the device. */
INLINED void fetch_for_trains(const nv_fabric *fabric, const nv_event *first, const nv_event *end)
{
    uint32_t steps[NV_BATCH_EVENTS];
    const nv_packet_connection *senders[NV_BATCH_EVENTS];
    uint32_t step_count = 0;
    uint32_t sender_count = 0;
    for (const nv_event *event = first; event != end; event++)
        fetch_subject(fabric, event);
    for (const nv_event *event = first; event != end; event++) {
        const nv_packet_connection *sender = sender_of(fabric, event);
        if (sender) {
            nv_prefetch(sender, offsetof(nv_packet_connection, request));
            senders[sender_count++] = sender;
        }
        if (nv_event_kind_of(event) == NV_EVENT_TURN)
            fetch_credit_returns(&fabric->sources.items[nv_event_index(event)].credits);
        if (nv_event_kind_of(event) == NV_EVENT_PACKET) {
            fetch_credit_returns(&fabric->ports.items[nv_packet_channel(event)].credits);
            steps[step_count++] = event->step;
        }
    }
    for (uint32_t i = 0; i < sender_count; i++) {
        if (senders[i]->sending != NV_NONE)
            nv_prefetch(&fabric->messages.items[senders[i]->sending], sizeof(nv_message_state));
        steps[step_count++] = senders[i]->step;
        __builtin_prefetch(&fabric->routes.steps.items[senders[i]->step]);
    }

    uint32_t channels[NV_BATCH_EVENTS * FETCHED_HOPS];
    uint32_t channel_count = 0;
    for (uint32_t i = 0; i < step_count; i++) {
        const nv_route_step *step = &fabric->routes.steps.items[steps[i]];
        __builtin_prefetch(&fabric->arbiters.items[step->arbiter]);
        for (uint32_t hop = 0; hop < NV_MIN(step->hop_count, FETCHED_HOPS); hop++)
            channels[channel_count++] = nv_hop_of(&fabric->routes, step, hop).channel;
    }
    for (uint32_t i = 0; i < channel_count; i++) {
        __builtin_prefetch(&fabric->fast_paths.items[channels[i]]);
        nv_prefetch_port(&fabric->ports.items[channels[i]]);
    }
    for (uint32_t i = 0; i < channel_count; i++)
        fetch_credit_returns(&fabric->ports.items[channels[i]].credits);
}

void nv_prefetch_batch(const nv_fabric *fabric)
{
    if (fabric->wheel.reading->next)
        nv_prefetch(fabric->wheel.reading->next, NV_CHUNK_BYTES);
    if (fabric->trains && fabric->ports.count > CACHED_PORTS)
        fetch_for_trains(fabric, fabric->wheel.next, fabric->wheel.end);
}
