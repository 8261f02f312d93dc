/* Prefetches what a batch of packets or trains will touch, one level of indirection at a time. */
#include "network/packet/prefetch.h"

enum {
    /* Up to these sizes, the tables stay in the cache by themselves. */
    CACHED_HOPS = 1 << 15,
    CACHED_PORTS = 1 << 10,
    FETCHED_HOPS = 2, /* of a step; with links bundled, few have more */
    BATCH_EVENTS = NV_CHUNK_BYTES / sizeof(nv_event)
};

/* GCC drops a call to a function that only prefetches. */
#define INLINED static inline __attribute__((always_inline))

INLINED void fetch(const void *start, size_t size_bytes)
{
    for (size_t offset = 0; offset < size_bytes; offset += NV_CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)start + offset);
    __builtin_prefetch((const char *)start + size_bytes - 1);
}

INLINED void fetch_credit_returns(const nv_window *window)
{
    if (window->count == 0)
        return;
    __builtin_prefetch(&window->returns[window->first]);
    __builtin_prefetch(&window->returns[(window->first + window->count - 1) & (window->capacity - 1)]);
}

static const nv_hop *next_hop(const nv_fabric *fabric, uint32_t step_index)
{
    const nv_route_step *step = &fabric->routes.steps.items[step_index];
    return &fabric->routes.hops.items[step->first_hop + fabric->arbiters.items[step->arbiter].cursor];
}

/* A packet touches only the fast paths. */
INLINED void fetch_for_packets(const nv_fabric *fabric, const nv_event *first, const nv_event *end)
{
    for (const nv_event *event = first; event != end; event++) {
        if (nv_event_kind_of(event) == NV_EVENT_PACKET) {
            __builtin_prefetch(&fabric->routes.steps.items[event->step]);
            __builtin_prefetch(&fabric->fast_paths.items[nv_packet_channel(event)]);
            __builtin_prefetch(&fabric->messages.items[event->message]);
        }
    }
    for (const nv_event *event = first; event != end; event++) {
        if (nv_event_kind_of(event) == NV_EVENT_PACKET)
            __builtin_prefetch(next_hop(fabric, event->step));
    }
}

INLINED void fetch_subject(const nv_fabric *fabric, const nv_event *event)
{
    uint32_t index = nv_event_index(event);
    switch (nv_event_kind_of(event)) {
    case NV_EVENT_PACKET:
        __builtin_prefetch(&fabric->routes.steps.items[event->step]);
        __builtin_prefetch(&fabric->fast_paths.items[index]);
        fetch(&fabric->ports.items[index], NV_CACHE_LINE_BYTES);
        fetch(&fabric->messages.items[event->message], sizeof(nv_message_state));
        break;
    case NV_EVENT_TURN:
        fetch(&fabric->sources.items[index], sizeof(nv_source));
        break;
    case NV_EVENT_DELIVERED:
        fetch(&fabric->messages.items[event->message], sizeof(nv_message_state));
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
    uint32_t steps[BATCH_EVENTS];
    const nv_packet_connection *senders[BATCH_EVENTS];
    uint32_t step_count = 0;
    uint32_t sender_count = 0;
    for (const nv_event *event = first; event != end; event++)
        fetch_subject(fabric, event);
    for (const nv_event *event = first; event != end; event++) {
        const nv_packet_connection *sender = sender_of(fabric, event);
        if (sender) {
            fetch(sender, offsetof(nv_packet_connection, request));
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
            fetch(&fabric->messages.items[senders[i]->sending], sizeof(nv_message_state));
        steps[step_count++] = senders[i]->step;
        __builtin_prefetch(&fabric->routes.steps.items[senders[i]->step]);
    }

    uint32_t channels[BATCH_EVENTS * FETCHED_HOPS];
    uint32_t channel_count = 0;
    for (uint32_t i = 0; i < step_count; i++) {
        const nv_route_step *step = &fabric->routes.steps.items[steps[i]];
        __builtin_prefetch(&fabric->arbiters.items[step->arbiter]);
        for (uint32_t hop = 0; hop < NV_MIN(step->hop_count, FETCHED_HOPS); hop++)
            channels[channel_count++] = fabric->routes.hops.items[step->first_hop + hop].channel;
    }
    for (uint32_t i = 0; i < channel_count; i++) {
        __builtin_prefetch(&fabric->fast_paths.items[channels[i]]);
        fetch(&fabric->ports.items[channels[i]], offsetof(nv_output_port, marked_totals));
    }
    for (uint32_t i = 0; i < channel_count; i++)
        fetch_credit_returns(&fabric->ports.items[channels[i]].credits);
}

void nv_prefetch_batch(const nv_fabric *fabric, const nv_event *first, const nv_event *end)
{
    if (fabric->trains && fabric->ports.count > CACHED_PORTS)
        fetch_for_trains(fabric, first, end);
    else if (fabric->routes.hops.count > CACHED_HOPS)
        fetch_for_packets(fabric, first, end);
}
