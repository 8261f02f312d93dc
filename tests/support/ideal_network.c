#include "support/ideal_network.h"

static void add_event(ideal_network *ideal, int64_t at_ps, nv_notice notice, uint64_t tag)
{
    NV_HEAP_PUSH(ideal->heap, at_ps, (ideal_event){tag, notice});
}

static bool connect(nv_network *network, const nv_path_request *path, nv_engine engine, uint32_t *connection,
                    nv_error *error)
{
    (void)error;
    ideal_network *ideal = (ideal_network *)network;
    *connection = ideal->connections.count;
    NV_PUSH(ideal->connections, (ideal_connection){.path = *path, .engine = engine});
    return true;
}

static void send(nv_network *network, uint32_t index, const nv_message *message)
{
    ideal_network *ideal = (ideal_network *)network;
    ideal_connection *connection = &ideal->connections.items[index];
    double rate_gbs = message->rate_gbs > 0 ? NV_MIN(message->rate_gbs, ideal->rate_gbs) : ideal->rate_gbs;
    connection->free_ps =
        NV_MAX(connection->free_ps, ideal->now_ps) + nv_transfer_ps((double)message->size_bytes, rate_gbs);
    connection->bytes += message->size_bytes;
    if (message->tell_sent)
        add_event(ideal, connection->free_ps, NV_NOTICE_SENT, message->tag);
    if (connection->path.to != ideal->deaf)
        add_event(ideal, connection->free_ps + ideal->latency_ps, NV_NOTICE_DELIVERED, message->tag);
}

static void set_timer(nv_network *network, int64_t delay_ps, uint64_t tag)
{
    ideal_network *ideal = (ideal_network *)network;
    add_event(ideal, ideal->now_ps + delay_ps, NV_NOTICE_TIMER, tag);
}

static void stop(nv_network *network)
{
    (void)network;
}

static void mark(nv_network *network)
{
    ideal_network *ideal = (ideal_network *)network;
    ideal->mark_ps = ideal->now_ps;
    for (uint32_t i = 0; i < ideal->connections.count; i++)
        ideal->connections.items[i].marked_bytes = ideal->connections.items[i].bytes;
}

static uint64_t skip(nv_network *network, uint64_t repeats)
{
    ideal_network *ideal = (ideal_network *)network;
    if (!ideal->skips)
        return 0;
    int64_t delay_ps = (int64_t)repeats * (ideal->now_ps - ideal->mark_ps);
    ideal->now_ps += delay_ps;
    for (uint32_t i = 0; i < ideal->heap.count; i++)
        ideal->heap.items[i].rank.key += delay_ps;
    for (uint32_t i = 0; i < ideal->connections.count; i++) {
        ideal_connection *connection = &ideal->connections.items[i];
        connection->free_ps += delay_ps;
        connection->bytes += repeats * (connection->bytes - connection->marked_bytes);
    }
    return repeats;
}

ideal_network ideal_network_make(double rate_gbs, int64_t latency_ps)
{
    static const nv_network_ops ops = {
        .connect = connect, .send = send, .set_timer = set_timer, .stop = stop, .mark = mark, .skip = skip};
    return (ideal_network){
        .network.ops = &ops, .rate_gbs = rate_gbs, .latency_ps = latency_ps, .deaf = NV_NONE};
}

void ideal_network_free(ideal_network *ideal)
{
    free(ideal->connections.items);
    free(ideal->heap.items);
}

void ideal_network_run(ideal_network *ideal)
{
    while (ideal->heap.count) {
        ideal->now_ps = NV_HEAP_LEAST_KEY(ideal->heap);
        ideal_event event = NV_HEAP_POP(ideal->heap);
        ideal->network.events++;
        ideal->network.listener.notify(ideal->network.listener.self, event.notice, event.tag, ideal->now_ps);
    }
}

uint64_t ideal_network_bytes(const ideal_network *ideal, nv_place from, nv_place to, bool requests)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < ideal->connections.count; i++) {
        const ideal_connection *connection = &ideal->connections.items[i];
        if ((from == NV_NONE || connection->path.from == from) &&
            (to == NV_NONE || connection->path.to == to) &&
            (connection->engine == NV_ENGINE_REQUEST) == requests)
            bytes += connection->bytes;
    }
    return bytes;
}
