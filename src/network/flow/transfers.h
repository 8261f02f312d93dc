/* Connections and their messages, as flows in the model. A connection sends one message at a time. */
#ifndef NV_NETWORK_FLOW_TRANSFERS_H
#define NV_NETWORK_FLOW_TRANSFERS_H

#include "network/flow/notices.h"
#include "network/flow/subflows.h"

typedef struct {
    nv_message message;
    uint32_t next; /* on its connection, or among the spare ones */
} nv_queued_message;

typedef struct {
    nv_path_request request;
    nv_engine engine;
    uint32_t step;
    nv_braid braid;
    uint32_t braid_epoch; /* the braid is valid if this is the transfers' epoch */
    uint32_t first_message, last_message;
    uint32_t flow_count;
    double unsent_share; /* of the first message: what no flow has carried or is carrying */
    int64_t latency_ps, last_delivery_ps;
} nv_flow_connection;

typedef struct {
    uint32_t connection; /* NV_NONE if this entry is spare */
    uint32_t strand;
    uint32_t pace_link; /* a link of its own, that holds it to its sender's rate; NV_NONE until needed */
    double share;       /* of the message */
    int64_t start_ps;
} nv_flow;

typedef struct {
    nv_paths *paths;
    uint64_t seed;
    nv_flow_model *model;
    nv_wires wires;
    nv_routes routes;
    nv_strands strands;
    uint32_t epoch;
    NV_ARRAY(nv_flow_connection) connections;
    NV_ARRAY(nv_queued_message) messages;
    uint32_t spare_message;
    NV_ARRAY(nv_flow) flows;
    nv_indices spare_flows;
    nv_indices ready; /* connections with a message and no flow */
    nv_indices held;  /* those that wait for a silent link */
    nv_indices links; /* scratch */
    nv_notices notices;
    double sent_bytes, carried_bytes;
    double typical_flow_ps; /* a running mean of how long flows have lasted */
} nv_transfers;

/* `transfers` must not move afterwards. */
void nv_transfers_init(nv_transfers *transfers, const nv_network_config *config);
void nv_transfers_free(nv_transfers *transfers);

bool nv_transfers_connect(nv_transfers *transfers, const nv_path_request *request, nv_engine engine,
                          uint32_t *connection, nv_error *error);
void nv_transfers_send(nv_transfers *transfers, uint32_t connection, const nv_message *message);

/* Starts flows for the ready connections. */
bool nv_transfers_launch(nv_transfers *transfers, int64_t now_ps, nv_error *error);
void nv_transfers_finish(nv_transfers *transfers, uint32_t flow, int64_t now_ps);

static inline uint32_t nv_transfers_moving(const nv_transfers *transfers)
{
    return transfers->flows.count - transfers->spare_flows.count;
}

/* Takes every flow out of the model, keeping its progress. The two after it need that first. */
void nv_transfers_suspend(nv_transfers *transfers);
void nv_transfers_set_link(nv_transfers *transfers, uint32_t link, const nv_link_condition *condition);
bool nv_transfers_reroute(nv_transfers *transfers, nv_error *error);

#endif
