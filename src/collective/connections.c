/* Finds the route that a sender asks for, and keeps a stack of idle connections on each. */
#include "collective/connections.h"

static uint32_t find_route(nv_connections *connections, const nv_path_request *request, nv_engine engine,
                           nv_error *error)
{
    uint32_t key[] = {request->from,
                      request->to,
                      request->from_nic,
                      request->to_nic,
                      request->flow,
                      (uint32_t)engine << 4 | (uint32_t)request->sender << 2 | (uint32_t)request->pxn << 1 |
                          request->host_only};
    uint32_t known =
        connections->never_reused ? NV_NONE : nv_intern_find(&connections->route_keys, key, sizeof key);
    nv_path path;
    if (known != NV_NONE || !nv_paths_find(connections->paths, request, &path, error))
        return known;
    NV_PUSH(connections->routes, (nv_pooled_route){path.tier, NV_NONE, path.latency_ps, path.rate_gbs});
    return connections->never_reused ? connections->routes.count - 1
                                     : nv_intern(&connections->route_keys, key, sizeof key);
}

uint32_t nv_connections_acquire(nv_connections *connections, const nv_path_request *request, nv_engine engine,
                                nv_error *error)
{
    nv_pooled_connection made = {.next = NV_NONE, .route = find_route(connections, request, engine, error)};
    if (made.route == NV_NONE)
        return NV_NONE;
    nv_pooled_route *route = &connections->routes.items[made.route];
    uint32_t idle = route->first_idle;
    if (idle != NV_NONE) {
        route->first_idle = connections->pooled.items[idle].next;
        connections->pooled.items[idle].next = NV_NONE;
        return idle;
    }
    if (!connections->network->ops->connect(connections->network, request, engine, &made.handle, error))
        return NV_NONE;
    NV_PUSH(connections->pooled, made);
    return connections->pooled.count - 1;
}

void nv_connections_release(nv_connections *connections, uint32_t connection)
{
    while (connection != NV_NONE) {
        nv_pooled_route *route = nv_connections_route(connections, connection);
        uint32_t next = connections->pooled.items[connection].next;
        connections->pooled.items[connection].next = route->first_idle;
        route->first_idle = connection;
        connection = next;
    }
}

void nv_connections_free(nv_connections *connections)
{
    nv_interner_free(&connections->route_keys);
    free(connections->routes.items);
    free(connections->pooled.items);
}
