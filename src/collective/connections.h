/* The network's connections, lent to one operation at a time. Two senders never share one, since its messages
 * go in order, but a job that repeats its collectives keeps using the same few. */
#ifndef NV_COLLECTIVE_CONNECTIONS_H
#define NV_COLLECTIVE_CONNECTIONS_H

#include "base/map.h"
#include "network/network.h"

typedef struct {
    uint32_t connection; /* the network's */
    uint32_t route;
    uint32_t next_free;
} nv_loan;

/* What the connections made for one path and engine share. */
typedef struct {
    uint32_t first_free; /* a loan */
    nv_tier tier;
    int64_t latency_ps;
} nv_route;

typedef struct {
    nv_paths *paths;
    nv_network *network;
    nv_map route_keys;
    NV_ARRAY(nv_route) routes;
    NV_ARRAY(nv_loan) loans;
} nv_connections;

/* A loan, or NV_NONE if the network cannot connect the places. */
uint32_t nv_connections_borrow(nv_connections *connections, const nv_path_request *request, nv_engine engine,
                               nv_error *error);
void nv_connections_give_back(nv_connections *connections, uint32_t loan);
void nv_connections_free(nv_connections *connections);

static inline const nv_route *nv_loan_route(const nv_connections *connections, uint32_t loan)
{
    return &connections->routes.items[connections->loans.items[loan].route];
}

#endif
