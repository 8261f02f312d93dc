/* Connections and their messages, as flows in the model. A connection sends one message at a time. */
#ifndef NV_NETWORK_FLOW_TRANSFERS_H
#define NV_NETWORK_FLOW_TRANSFERS_H

#include "base/heap.h"
#include "base/pool.h"
#include "network/flow/subflows.h"

typedef struct {
    nv_message message;
    uint32_t next; /* on its connection */
} nv_queued_message;

typedef struct {
    nv_notice notice;
    uint64_t tag;
} nv_due_notice;

typedef struct {
    nv_path_request request;
    nv_engine engine;
    nv_route route;
    nv_multipath multipath;
    uint32_t multipath_epoch; /* the multipath is valid if this is the transfers' epoch */
    uint32_t catching_link;   /* the last that fell silent under the first message, or NV_NONE */
    uint32_t first_message, last_message;
    uint32_t flow_count;
    double unsent_share; /* of the first message: what no flow has carried or is carrying */
    int64_t last_delivery_ps;
} nv_flow_connection;

typedef struct {
    uint32_t connection; /* NV_NONE once it is released */
    uint32_t subflow;
    uint32_t pace_link; /* a link of its own, that holds it to its sender's rate; NV_NONE until needed */
    double share;       /* of the message */
    int64_t start_ps;
} nv_flow;

typedef struct {
    nv_network network; /* first, so that one converts to the other */
    nv_flow_model *model;
    nv_flow_links links;
    nv_routes routes;
    nv_subflows subflows;
    uint32_t epoch; /* goes up whenever a link or the routes change */
    bool changed;   /* since the last launch, so that the subflows are stale */
    NV_ARRAY(nv_flow_connection) connections;
    NV_POOL(nv_queued_message) messages;
    NV_POOL(nv_flow) flows;         /* those in use are in the model */
    nv_indices ready;               /* connections with a message and no flow */
    nv_indices blocked;             /* connections that wait for a silent link */
    nv_indices model_links;         /* scratch */
    NV_HEAP(nv_due_notice) notices; /* by time */
    double sent_bytes, carried_bytes;
    double typical_flow_ps; /* a running mean of how long flows have lasted */
} nv_transfers;

/* `transfers` must not move afterwards. */
void nv_transfers_init(nv_transfers *transfers, const nv_network_config *config);
void nv_transfers_free(nv_transfers *transfers);

/* nv_network_ops.connect and .send. */
bool nv_transfers_connect(nv_network *network, const nv_path_request *request, nv_engine engine,
                          uint32_t *connection, nv_error *error);
void nv_transfers_send(nv_network *network, uint32_t connection, const nv_message *message);

/* Starts flows for the ready connections. It fails if nv_flow_links_admit refuses one. */
bool nv_transfers_launch(nv_transfers *transfers, int64_t now_ps, nv_error *error);

/* The silent link for which a connection's first message must wait, or NV_NONE. As among packets, that is one
 * that failed under the message, or one that a device on its way has no alternative to. */
uint32_t nv_transfers_awaited_link(const nv_transfers *transfers, const nv_flow_connection *connection);

/* SimGrid has finished this flow. If it was its message's last, the notices are queued. */
void nv_transfers_finish(nv_transfers *transfers, uint32_t flow, int64_t now_ps);

/* Removes every flow from SimGrid, keeping its progress. Call before set_link or reroute. */
void nv_transfers_suspend(nv_transfers *transfers);
void nv_transfers_set_link(nv_transfers *transfers, uint32_t link, const nv_link_condition *condition);
bool nv_transfers_reroute(nv_transfers *transfers, nv_error *error);

#endif
