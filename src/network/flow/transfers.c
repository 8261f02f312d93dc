/* Starts a flow for each subflow of a connection's oldest message, which is complete when they end. */
#include "network/flow/transfers.h"

void nv_transfers_init(nv_transfers *transfers, const nv_network_config *config)
{
    *transfers = (nv_transfers){.model = nv_flow_model_create(), .epoch = 1};
    nv_flow_links_init(&transfers->links, config->conditions, transfers->model);
    transfers->routes = nv_routes_create(config->paths, &transfers->links.bundling, config->seed);
    transfers->subflows = (nv_subflows){.links = &transfers->links, .routes = &transfers->routes};
}

void nv_transfers_free(nv_transfers *transfers)
{
    nv_subflows_clear(&transfers->subflows);
    nv_routes_free(&transfers->routes);
    nv_flow_links_free(&transfers->links);
    nv_flow_model_free(transfers->model);
    free(transfers->connections.items);
    NV_POOL_FREE(transfers->messages);
    NV_POOL_FREE(transfers->flows);
    free(transfers->ready.items);
    free(transfers->blocked.items);
    free(transfers->model_links.items);
    free(transfers->notices.items);
}

static bool find_route(nv_transfers *transfers, uint32_t index, nv_error *error)
{
    nv_flow_connection *connection = &transfers->connections.items[index];
    return nv_routes_find(&transfers->routes, &connection->request, index, &connection->route, error);
}

bool nv_transfers_connect(nv_network *network, const nv_path_request *request, nv_engine engine,
                          uint32_t *connection, nv_error *error)
{
    nv_transfers *transfers = (nv_transfers *)network;
    *connection = transfers->connections.count;
    NV_PUSH(transfers->connections,
            (nv_flow_connection){
                .request = *request, .engine = engine, .catching_link = NV_NONE, .first_message = NV_NONE});
    if (find_route(transfers, *connection, error))
        return true;
    transfers->connections.count--;
    return false;
}

void nv_transfers_send(nv_network *network, uint32_t connection, const nv_message *message)
{
    nv_transfers *transfers = (nv_transfers *)network;
    uint32_t added = NV_POOL_ADD(transfers->messages, (nv_queued_message){*message, NV_NONE});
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

/* The bytes to give SimGrid for each byte of payload, so that a lone subflow takes its true time. */
static double model_scale(const nv_transfers *transfers, const nv_subflow *subflow, nv_engine engine,
                          uint64_t size_bytes)
{
    const nv_flow_link *narrowest = &transfers->links.all.items[subflow->narrowest];
    const nv_link_spec *spec = narrowest->error_model->spec;
    uint64_t packet_bytes = nv_packet_bytes(spec, engine);
    double full_packets =
        nv_frame(spec, engine, size_bytes).wire_bytes / nv_frame(spec, engine, packet_bytes).wire_bytes;
    return full_packets * (double)packet_bytes / (double)size_bytes * subflow->model_gbs /
           narrowest->engines[engine].payload_gbs;
}

/* Returns the flow's private link, which holds it to `rate_gbs`. */
static uint32_t pace(nv_transfers *transfers, nv_flow *flow, double rate_gbs)
{
    if (flow->pace_link == NV_NONE)
        flow->pace_link = nv_flow_model_add_link(transfers->model, rate_gbs);
    else
        nv_flow_model_set_rate(transfers->model, flow->pace_link, rate_gbs);
    return flow->pace_link;
}

static bool start_subflow(nv_transfers *transfers, uint32_t index, uint32_t subflow_index, int64_t now_ps,
                          nv_error *error)
{
    nv_flow_connection *connection = &transfers->connections.items[index];
    const nv_message *message = &transfers->messages.items[connection->first_message].message;
    const nv_subflow *subflow = &transfers->subflows.all.items[subflow_index];
    double share = connection->unsent_share * subflow->share;
    double payload_bytes = share * (double)message->size_bytes;
    transfers->model_links.count = 0;
    for (uint32_t i = 0; i < subflow->link_count; i++) {
        uint32_t link = transfers->subflows.route_links.items[subflow->first_link + i];
        if (!nv_flow_links_admit(&transfers->links, link, connection->engine, payload_bytes, error))
            return false;
        NV_PUSH(transfers->model_links, transfers->links.all.items[link].model_link);
    }
    uint32_t id = NV_POOL_TAKE(transfers->flows, (nv_flow){.pace_link = NV_NONE});
    nv_flow *flow = &transfers->flows.items[id];
    *flow = (nv_flow){index, subflow_index, flow->pace_link, share, now_ps};
    double scale = model_scale(transfers, subflow, connection->engine, message->size_bytes);
    double pace_gbs = message->rate_gbs * subflow->share * scale;
    if (pace_gbs > 0 && pace_gbs < subflow->model_gbs)
        NV_PUSH(transfers->model_links, pace(transfers, flow, pace_gbs));
    nv_flow_model_start(transfers->model, id, transfers->model_links.items, transfers->model_links.count,
                        payload_bytes * scale);
    connection->flow_count++;
    return true;
}

uint32_t nv_transfers_awaited_link(const nv_transfers *transfers, const nv_flow_connection *connection)
{
    const nv_flow_links *links = &transfers->links;
    uint32_t link = connection->catching_link;
    if (link != NV_NONE && nv_flow_link_condition(links, &links->all.items[link])->service == NV_LINK_SILENT)
        return link;
    return connection->multipath.silent_link;
}

/* A silent link holds some of the message, so it is not whole until that link is back or routed around. */
static void complete_message(nv_transfers *transfers, uint32_t index, int64_t now_ps)
{
    nv_flow_connection *connection = &transfers->connections.items[index];
    if (nv_transfers_awaited_link(transfers, connection) != NV_NONE) {
        NV_PUSH(transfers->blocked, index);
        return;
    }
    connection->catching_link = NV_NONE;
    uint32_t done = connection->first_message;
    nv_queued_message *queued = &transfers->messages.items[done];
    if (queued->message.tell_sent)
        NV_HEAP_PUSH(transfers->notices, now_ps, (nv_due_notice){NV_NOTICE_SENT, queued->message.tag});
    connection->last_delivery_ps =
        NV_MAX(connection->last_delivery_ps, now_ps + connection->route.latency_ps);
    NV_HEAP_PUSH(transfers->notices, connection->last_delivery_ps,
                 (nv_due_notice){NV_NOTICE_DELIVERED, queued->message.tag});
    connection->first_message = queued->next;
    connection->unsent_share = 1;
    NV_POOL_RELEASE(transfers->messages, done);
    if (connection->first_message != NV_NONE)
        NV_PUSH(transfers->ready, index);
}

bool nv_transfers_launch(nv_transfers *transfers, int64_t now_ps, nv_error *error)
{
    if (transfers->changed) {
        nv_subflows_clear(&transfers->subflows);
        transfers->epoch++;
        transfers->changed = false;
    }
    for (uint32_t i = 0; i < transfers->ready.count; i++) {
        uint32_t index = transfers->ready.items[i];
        nv_flow_connection *connection = &transfers->connections.items[index];
        if (connection->multipath_epoch != transfers->epoch) {
            connection->multipath = nv_subflows_split(&transfers->subflows, connection->route.step,
                                                      connection->engine, connection->route.flow_hash);
            connection->multipath_epoch = transfers->epoch;
        }
        if (connection->unsent_share == 0 || connection->multipath.count == 0) {
            complete_message(transfers, index, now_ps);
            continue;
        }
        for (uint32_t subflow = 0; subflow < connection->multipath.count; subflow++) {
            if (!start_subflow(transfers, index, connection->multipath.first + subflow, now_ps, error))
                return false;
        }
        connection->unsent_share = 0;
    }
    transfers->ready.count = 0;
    return true;
}

/* Counts what a flow has carried, and returns whether it was its connection's last. */
static bool retire(nv_transfers *transfers, uint32_t id, double left_share)
{
    nv_flow *flow = &transfers->flows.items[id];
    nv_flow_connection *connection = &transfers->connections.items[flow->connection];
    const nv_subflow *subflow = &transfers->subflows.all.items[flow->subflow];
    uint64_t size_bytes = transfers->messages.items[connection->first_message].message.size_bytes;
    double carried_share = flow->share * (1 - left_share);
    for (uint32_t i = 0; i < subflow->link_count; i++)
        nv_flow_links_carry(&transfers->links, transfers->subflows.route_links.items[subflow->first_link + i],
                            connection->engine, size_bytes, carried_share);
    transfers->carried_bytes += carried_share * (double)size_bytes;
    connection->unsent_share += flow->share * left_share;
    flow->connection = NV_NONE;
    NV_POOL_RELEASE(transfers->flows, id);
    return --connection->flow_count == 0;
}

void nv_transfers_finish(nv_transfers *transfers, uint32_t flow, int64_t now_ps)
{
    uint32_t connection = transfers->flows.items[flow].connection;
    double lasted_ps = (double)(now_ps - transfers->flows.items[flow].start_ps);
    transfers->typical_flow_ps += (lasted_ps - transfers->typical_flow_ps) / NV_POOL_IN_USE(transfers->flows);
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

static void forget_subflows(nv_transfers *transfers)
{
    transfers->changed = true;
    for (uint32_t i = 0; i < transfers->blocked.count; i++)
        NV_PUSH(transfers->ready, transfers->blocked.items[i]);
    transfers->blocked.count = 0;
}

static void note_if_caught(const nv_transfers *transfers, nv_flow_connection *connection, uint32_t member)
{
    if (connection->first_message == NV_NONE || connection->unsent_share == 0 ||
        connection->multipath_epoch != transfers->epoch)
        return;
    for (uint32_t i = 0; i < connection->multipath.count; i++) {
        const nv_subflow *subflow = &transfers->subflows.all.items[connection->multipath.first + i];
        for (uint32_t k = 0; k < subflow->link_count; k++) {
            uint32_t link = transfers->subflows.route_links.items[subflow->first_link + k];
            if (nv_flow_link_member(&transfers->links, &transfers->links.all.items[link]) == member)
                connection->catching_link = link;
        }
    }
}

void nv_transfers_set_link(nv_transfers *transfers, uint32_t link, const nv_link_condition *condition)
{
    for (uint32_t i = 0; condition->service == NV_LINK_SILENT && i < transfers->connections.count; i++)
        note_if_caught(transfers, &transfers->connections.items[i], link);
    nv_flow_links_change(&transfers->links, link, condition);
    forget_subflows(transfers);
}

bool nv_transfers_reroute(nv_transfers *transfers, nv_error *error)
{
    nv_routes_forget(&transfers->routes);
    forget_subflows(transfers);
    for (uint32_t index = 0; index < transfers->connections.count; index++) {
        if (!find_route(transfers, index, error))
            return false;
    }
    return true;
}
