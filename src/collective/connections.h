/* A pool of the network's connections. Two senders never hold one at the same time, since its messages go in
 * order, but a job that repeats its collectives keeps using the same few. */
#ifndef NV_COLLECTIVE_CONNECTIONS_H
#define NV_COLLECTIVE_CONNECTIONS_H

#include "base/intern.h"
#include "network/network.h"

typedef struct {
    uint32_t handle; /* the network's number for it */
    uint32_t route;
    uint32_t next; /* that is idle on its route or, while it is held, that a folded pipe also sends on */
} nv_pooled_connection;

/* What the connections made for one path and engine share. */
typedef struct {
    nv_tier tier;
    uint32_t first_idle;
    int64_t latency_ps;
    double rate_gbs;
} nv_pooled_route;

/* Set the first two fields and zero the rest. */
typedef struct {
    nv_paths *paths;
    nv_network *network;
    const double *gpu_speeds; /* by device: the share of its normal rate; or NULL if no GPU is ever slow */
    bool never_reused;        /* no connection is released, so routes need not be looked up */
    nv_interner route_keys;
    NV_ARRAY(nv_pooled_route) routes;
    NV_ARRAY(nv_pooled_connection) pooled;
} nv_connections;

/* An index into `pooled`: the connection on this route that was released last, or else a new one. NV_NONE if
 * the network cannot connect the places. */
uint32_t nv_connections_acquire(nv_connections *connections, const nv_path_request *request, nv_engine engine,
                                nv_error *error);
/* Releases it and those listed after it. It may be NV_NONE. */
void nv_connections_release(nv_connections *connections, uint32_t connection);
void nv_connections_free(nv_connections *connections);

static inline nv_pooled_route *nv_connections_route(const nv_connections *connections, uint32_t connection)
{
    return &connections->routes.items[connections->pooled.items[connection].route];
}

#endif
