#include "network/flow/transfers.h"

#include "base/random.h"

void nv_transfers_init(nv_transfers *transfers, const nv_network_config *config)
{
    *transfers = (nv_transfers){.paths = config->paths,
                                .seed = config->seed,
                                .model = nv_flow_model_create(),
                                .epoch = 1,
                                .spare_message = NV_NONE};
    nv_wires_init(&transfers->wires, nv_paths_topology(config->paths), config->conditions, transfers->model);
    transfers->routes = nv_routes_create(config->paths, &transfers->wires.bundling);
    transfers->strands = (nv_strands){.all_wires = &transfers->wires, .routes = &transfers->routes};
}

void nv_transfers_free(nv_transfers *transfers)
{
    nv_strands_clear(&transfers->strands);
    nv_routes_free(&transfers->routes);
    nv_wires_free(&transfers->wires);
    nv_flow_model_free(transfers->model);
    free(transfers->connections.items);
    free(transfers->messages.items);
    free(transfers->flows.items);
    free(transfers->spare_flows.items);
    free(transfers->ready.items);
    free(transfers->held.items);
    free(transfers->links.items);
    free(transfers->notices.heap.items);
}

/* As the packet scheduler hashes it, so that ECMP gives both the same routes. */
static uint64_t flow_hash(const nv_transfers *transfers, uint32_t index)
{
    return nv_hash_more(nv_hash_more(transfers->seed, index), transfers->connections.items[index].request.to);
}

static bool route(nv_transfers *transfers, uint32_t index, nv_error *error)
{
    nv_flow_connection *connection = &transfers->connections.items[index];
    const nv_topology *topology = transfers->wires.topology;
    nv_path path;
    if (!nv_paths_find(transfers->paths, &connection->request, &path, error))
        return false;
    connection->latency_ps = path.latency_ps;
    if (path.from >= topology->device_count) { /* a switch's latency was paid on the way in */
        uint32_t count = 0;
        connection->latency_ps -=
            topology->devices[*nv_place_devices(transfers->paths, path.from, &count)].spec->latency_ps;
    }
    return nv_routes_find(&transfers->routes, &path, flow_hash(transfers, index), &connection->step, error);
}

bool nv_transfers_connect(nv_transfers *transfers, const nv_path_request *request, nv_engine engine,
                          uint32_t *connection, nv_error *error)
{
    *connection = transfers->connections.count;
    NV_PUSH(transfers->connections,
            (nv_flow_connection){.request = *request, .engine = engine, .first_message = NV_NONE});
    if (route(transfers, *connection, error))
        return true;
    transfers->connections.count--;
    return false;
}

void nv_transfers_send(nv_transfers *transfers, uint32_t connection, const nv_message *message)
{
    uint32_t added = transfers->spare_message;
    if (added == NV_NONE) {
        added = transfers->messages.count;
        NV_PUSH(transfers->messages, (nv_queued_message){0});
    } else {
        transfers->spare_message = transfers->messages.items[added].next;
    }
    transfers->messages.items[added] = (nv_queued_message){*message, NV_NONE};
    transfers->sent_bytes += (double)message->size_bytes;

    nv_flow_connection *sender = &transfers->connections.items[connection];
    if (sender->first_message == NV_NONE) {
        sender->first_message = added;
        sender->unsent_share = 1;
        NV_PUSH(transfers->ready, connection);
    } else {
        transfers->messages.items[sender->last_message].next = added;
    }
    sender->last_message = added;
}

static uint32_t new_flow(nv_transfers *transfers)
{
    if (transfers->spare_flows.count > 0)
        return transfers->spare_flows.items[--transfers->spare_flows.count];
    NV_PUSH(transfers->flows, (nv_flow){.pace_link = NV_NONE});
    return transfers->flows.count - 1;
}

/* The model's bytes for one of payload, such that a strand that runs alone takes its true time. */
static double model_scale(const nv_transfers *transfers, const nv_strand *strand, nv_engine engine,
                          uint64_t size_bytes)
{
    const nv_wire *narrowest = &transfers->wires.wires.items[strand->narrowest];
    const nv_link_spec *spec = narrowest->odds.spec;
    uint64_t packet_bytes = nv_packet_bytes(spec, engine);
    double full_packets =
        nv_frame(spec, engine, size_bytes).wire_bytes / nv_frame(spec, engine, packet_bytes).wire_bytes;
    return full_packets * (double)packet_bytes / (double)size_bytes * strand->model_gbs /
           narrowest->engines[engine].payload_gbs;
}

static uint32_t pace(nv_transfers *transfers, nv_flow *flow, double rate_gbs)
{
    if (flow->pace_link == NV_NONE)
        flow->pace_link = nv_flow_model_add_link(transfers->model, rate_gbs);
    else
        nv_flow_model_set_rate(transfers->model, flow->pace_link, rate_gbs);
    return flow->pace_link;
}

static bool start_strand(nv_transfers *transfers, uint32_t index, uint32_t strand_index, int64_t now_ps,
                         nv_error *error)
{
    nv_flow_connection *connection = &transfers->connections.items[index];
    const nv_message *message = &transfers->messages.items[connection->first_message].message;
    const nv_strand *strand = &transfers->strands.strands.items[strand_index];
    double share = connection->unsent_share * strand->share;
    double payload_bytes = share * (double)message->size_bytes;
    transfers->links.count = 0;
    for (uint32_t i = 0; i < strand->wire_count; i++) {
        uint32_t wire = transfers->strands.wires.items[strand->first_wire + i];
        if (!nv_wires_admit(&transfers->wires, wire, connection->engine, payload_bytes, error))
            return false;
        NV_PUSH(transfers->links, transfers->wires.wires.items[wire].model_link);
    }
    uint32_t id = new_flow(transfers);
    nv_flow *flow = &transfers->flows.items[id];
    *flow = (nv_flow){index, strand_index, flow->pace_link, share, now_ps};
    double scale = model_scale(transfers, strand, connection->engine, message->size_bytes);
    double pace_gbs = message->rate_gbs * strand->share * scale;
    if (pace_gbs > 0 && pace_gbs < strand->model_gbs)
        NV_PUSH(transfers->links, pace(transfers, flow, pace_gbs));
    nv_flow_model_start(transfers->model, id, transfers->links.items, transfers->links.count,
                        payload_bytes * scale);
    connection->flow_count++;
    return true;
}

/* A silent link holds some of the message, so it is not whole until that link is back or routed around. */
static void complete_message(nv_transfers *transfers, uint32_t index, int64_t now_ps)
{
    nv_flow_connection *connection = &transfers->connections.items[index];
    if (connection->braid.silent_wire != NV_NONE) {
        NV_PUSH(transfers->held, index);
        return;
    }
    uint32_t done = connection->first_message;
    nv_queued_message *queued = &transfers->messages.items[done];
    if (queued->message.tell_sent)
        nv_notices_add(&transfers->notices, now_ps, NV_NOTICE_SENT, queued->message.tag);
    connection->last_delivery_ps = NV_MAX(connection->last_delivery_ps, now_ps + connection->latency_ps);
    nv_notices_add(&transfers->notices, connection->last_delivery_ps, NV_NOTICE_DELIVERED,
                   queued->message.tag);
    connection->first_message = queued->next;
    connection->unsent_share = 1;
    queued->next = transfers->spare_message;
    transfers->spare_message = done;
    if (connection->first_message != NV_NONE)
        NV_PUSH(transfers->ready, index);
}

bool nv_transfers_launch(nv_transfers *transfers, int64_t now_ps, nv_error *error)
{
    for (uint32_t i = 0; i < transfers->ready.count; i++) {
        uint32_t index = transfers->ready.items[i];
        nv_flow_connection *connection = &transfers->connections.items[index];
        if (connection->braid_epoch != transfers->epoch) {
            connection->braid = nv_strands_unravel(&transfers->strands, connection->step, connection->engine,
                                                   flow_hash(transfers, index));
            connection->braid_epoch = transfers->epoch;
        }
        if (connection->unsent_share == 0 || connection->braid.count == 0) {
            complete_message(transfers, index, now_ps);
            continue;
        }
        for (uint32_t strand = 0; strand < connection->braid.count; strand++) {
            if (!start_strand(transfers, index, connection->braid.first + strand, now_ps, error))
                return false;
        }
        connection->unsent_share = 0;
    }
    transfers->ready.count = 0;
    return true;
}

/* Books what a flow has carried, and returns whether it was its connection's last. */
static bool retire(nv_transfers *transfers, uint32_t id, double left_share)
{
    nv_flow *flow = &transfers->flows.items[id];
    nv_flow_connection *connection = &transfers->connections.items[flow->connection];
    const nv_strand *strand = &transfers->strands.strands.items[flow->strand];
    uint64_t size_bytes = transfers->messages.items[connection->first_message].message.size_bytes;
    double carried_share = flow->share * (1 - left_share);
    for (uint32_t i = 0; i < strand->wire_count; i++)
        nv_wires_carry(&transfers->wires, transfers->strands.wires.items[strand->first_wire + i],
                       connection->engine, size_bytes, carried_share);
    transfers->carried_bytes += carried_share * (double)size_bytes;
    connection->unsent_share += flow->share * left_share;
    flow->connection = NV_NONE;
    NV_PUSH(transfers->spare_flows, id);
    return --connection->flow_count == 0;
}

void nv_transfers_finish(nv_transfers *transfers, uint32_t flow, int64_t now_ps)
{
    uint32_t connection = transfers->flows.items[flow].connection;
    double lasted_ps = (double)(now_ps - transfers->flows.items[flow].start_ps);
    transfers->typical_flow_ps += (lasted_ps - transfers->typical_flow_ps) / nv_transfers_moving(transfers);
    if (retire(transfers, flow, 0))
        complete_message(transfers, connection, now_ps);
}

void nv_transfers_suspend(nv_transfers *transfers)
{
    for (uint32_t id = 0; id < transfers->flows.count; id++) {
        uint32_t connection = transfers->flows.items[id].connection;
        if (connection != NV_NONE && retire(transfers, id, nv_flow_model_cancel(transfers->model, id)))
            NV_PUSH(transfers->ready, connection);
    }
}

static void forget_braids(nv_transfers *transfers)
{
    nv_strands_clear(&transfers->strands);
    transfers->epoch++;
    for (uint32_t i = 0; i < transfers->held.count; i++)
        NV_PUSH(transfers->ready, transfers->held.items[i]);
    transfers->held.count = 0;
}

void nv_transfers_set_link(nv_transfers *transfers, uint32_t link, const nv_link_condition *condition)
{
    nv_wires_change(&transfers->wires, link, condition);
    forget_braids(transfers);
}

bool nv_transfers_reroute(nv_transfers *transfers, nv_error *error)
{
    nv_routes_forget(&transfers->routes);
    forget_braids(transfers);
    for (uint32_t index = 0; index < transfers->connections.count; index++) {
        if (!route(transfers, index, error))
            return false;
    }
    return true;
}
