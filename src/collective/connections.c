#include "collective/connections.h"

#include "base/random.h"

static uint64_t route_key(const nv_path_request *request, nv_engine engine)
{
    uint64_t key = nv_hash((uint64_t)request->from << 32 | request->to);
    key = nv_hash_more(key, (uint64_t)request->from_nic << 32 | request->to_nic);
    return nv_hash_more(key, (uint64_t)engine << 2 | (uint64_t)request->pxn << 1 | request->host_only);
}

uint32_t nv_connections_borrow(nv_connections *connections, const nv_path_request *request, nv_engine engine,
                               nv_error *error)
{
    uint64_t key = route_key(request, engine);
    uint32_t index = nv_map_get(&connections->route_keys, key);
    if (index == NV_NONE) {
        nv_path path;
        if (!nv_paths_find(connections->paths, request, &path, error))
            return NV_NONE;
        index = connections->routes.count;
        nv_map_put(&connections->route_keys, key, index);
        NV_PUSH(connections->routes, (nv_route){NV_NONE, path.tier, path.latency_ps});
    }

    nv_route *route = &connections->routes.items[index];
    uint32_t loan = route->first_free;
    if (loan != NV_NONE) {
        route->first_free = connections->loans.items[loan].next_free;
        return loan;
    }
    nv_loan made = {.route = index, .next_free = NV_NONE};
    if (!connections->network->ops->connect(connections->network, request, engine, &made.connection, error))
        return NV_NONE;
    NV_PUSH(connections->loans, made);
    return connections->loans.count - 1;
}

void nv_connections_give_back(nv_connections *connections, uint32_t loan)
{
    nv_route *route = &connections->routes.items[connections->loans.items[loan].route];
    connections->loans.items[loan].next_free = route->first_free;
    route->first_free = loan;
}

void nv_connections_free(nv_connections *connections)
{
    nv_map_free(&connections->route_keys);
    free(connections->routes.items);
    free(connections->loans.items);
}
