/* Cuts a path at the network, and routes each stretch in a model island or where it is. */
#include "collective/fold/tracer.h"

#include "base/union_find.h"
#include "network/routing/rule.h"

enum {
    KEPT_STEPS = 8192 /* for later routes to share: few enough for the look-ups to stay in the cache */
};

nv_tracer nv_tracer_create(const nv_network_config *network, const nv_link_states *links,
                           const nv_bundling *bundling)
{
    const nv_topology *topology = links->topology;
    uint32_t way_count = 2 * bundling->bundles.count;
    nv_tracer tracer = {nv_routes_create(network->paths, bundling, network->seed),
                        nv_routes_create(network->paths, bundling, network->seed),
                        NV_NEW(bool, topology->device_count), .used = NV_NEW(bool, way_count),
                        .alternatives = nv_sets_create(way_count)};
    for (uint32_t i = 0; i < topology->link_count; i++) {
        if (!links->apart[i] && nv_paths_usable(network->paths, i) &&
            nv_shares_condition(links->conditions, i))
            continue;
        nv_link link = nv_link_at(topology, i);
        tracer.odd[nv_paths_twins(network->paths)->devices[link.ends[0]].island] |=
            nv_link_tier(link.spec->kind) != NV_TIER_NETWORK;
    }
    return tracer;
}

void nv_tracer_free(nv_tracer *tracer)
{
    nv_routes_free(&tracer->routes);
    nv_routes_free(&tracer->model_routes);
    nv_map_free(&tracer->models);
    free(tracer->odd);
    free(tracer->used);
    free(tracer->alternatives);
}

/* Unites the ways that follow from two hops of one step, stage by stage, until they meet. */
static void unite(nv_tracer *tracer, nv_hop own, nv_hop other)
{
    const nv_routes *routes = &tracer->routes;
    nv_sets_unite(tracer->alternatives, nv_way_of(routes, own), nv_way_of(routes, other));
    while (other.next_step != NV_NONE && other.next_step != own.next_step) {
        own = own.next_step == NV_NONE ? own : nv_step_hop(routes, own.next_step, 0);
        other = nv_step_hop(routes, other.next_step, 0);
        nv_sets_unite(tracer->alternatives, nv_way_of(routes, own), nv_way_of(routes, other));
    }
}

void nv_tracer_settle(nv_tracer *tracer)
{
    nv_routes *routes = &tracer->routes;
    for (uint32_t step = 0; step < routes->steps.count; step++) {
        for (uint32_t i = 0; i < routes->steps.items[step].hop_count; i++) {
            tracer->used[nv_way_of(routes, nv_step_hop(routes, step, i))] = true;
            if (i > 0)
                unite(tracer, nv_step_hop(routes, step, 0), nv_step_hop(routes, step, i));
        }
    }
    nv_routes_clear(routes);
    nv_routes_clear(&tracer->model_routes);
}

/* Legs `first` to `end` of a path, in the island of `home` unless that is NV_NONE. */
static void take_stretch(const nv_tracer *tracer, const nv_path *path, uint32_t first, uint32_t end,
                         uint32_t home, nv_path *stretch)
{
    const nv_paths *paths = tracer->routes.paths;
    stretch->leg_count = end - first;
    stretch->tier = path->tier;
    stretch->hops = path->hops;
    stretch->latency_ps = 0;
    for (uint32_t i = first; i <= end; i++) {
        nv_place place = i == 0 ? path->from : path->legs[i - 1].to;
        if (home != NV_NONE)
            place = nv_place_counterpart(nv_paths_topology(paths), nv_paths_twins(paths), home, place);
        if (i == first)
            stretch->from = place;
        else
            stretch->legs[i - 1 - first] = (nv_leg){place, path->legs[i - 1].tier};
    }
}

/* A device of the island whose routes hold in that of `home` too, or NV_NONE. */
static uint32_t model_for(nv_tracer *tracer, uint32_t home)
{
    const nv_islander *devices = nv_paths_twins(tracer->routes.paths)->devices;
    uint32_t kind = devices[devices[home].twin].island;
    if (tracer->odd[devices[home].island])
        return NV_NONE;
    if (nv_map_get(&tracer->models, kind) == NV_NONE)
        nv_map_put(&tracer->models, kind, home);
    return nv_map_get(&tracer->models, kind);
}

/* Appends the likes, in the island of `home`, of the ways from `step` on. False, with nothing appended, if
 * the route makes a choice, which could depend on who is sending to whom. */
static bool carry_over(nv_tracer *tracer, uint32_t step, uint32_t home, nv_indices *ways)
{
    const nv_routes *routes = &tracer->model_routes;
    const nv_topology *topology = nv_paths_topology(routes->paths);
    uint32_t first = ways->count;
    for (; step != NV_NONE; step = nv_step_hop(routes, step, 0).next_step) {
        uint32_t way = nv_way_of(routes, nv_step_hop(routes, step, 0));
        uint32_t link = routes->bundling->bundles.items[way / 2].link;
        if (routes->steps.items[step].hop_count > 1 ||
            nv_routing_rule_of(nv_link_at(topology, link).spec)->choose) {
            ways->count = first;
            return false;
        }
        nv_membership like =
            routes->bundling
                ->of_link[nv_link_counterpart(nv_paths_twins(routes->paths), topology, home, link)];
        NV_PUSH(*ways, 2 * like.bundle + (way % 2 != like.reversed));
    }
    while (first < ways->count)
        tracer->used[ways->items[first++]] = true;
    return true;
}

static bool trace_stretch(nv_tracer *tracer, const nv_path_request *request, const nv_path *path,
                          uint32_t first, uint32_t end, nv_indices *ways)
{
    nv_routes *routes = &tracer->routes;
    uint32_t home = nv_place_first(nv_paths_topology(routes->paths), path->legs[first].to);
    uint32_t model = path->legs[first].tier == NV_TIER_NETWORK ? NV_NONE : model_for(tracer, home);
    nv_route route;
    nv_error error;
    if (model != NV_NONE) {
        take_stretch(tracer, path, first, end, model, &route.path);
        if (nv_routes_follow(&tracer->model_routes, request, 0, &route, &error) &&
            carry_over(tracer, route.step, home, ways))
            return true;
    }
    take_stretch(tracer, path, first, end, NV_NONE, &route.path);
    if (!nv_routes_follow(routes, request, 0, &route, &error))
        return false;
    for (uint32_t step = route.step; step != NV_NONE; step = nv_step_hop(routes, step, 0).next_step)
        NV_PUSH(*ways, nv_way_of(routes, nv_step_hop(routes, step, 0)));
    return true;
}

bool nv_tracer_trace(nv_tracer *tracer, const nv_path_request *request, nv_indices *ways)
{
    nv_path path;
    nv_error error;
    if (tracer->routes.steps.count + tracer->model_routes.steps.count > KEPT_STEPS)
        nv_tracer_settle(tracer);
    bool routed = nv_paths_find(tracer->routes.paths, request, &path, &error);
    for (uint32_t first = 0, end = 1; routed && first < path.leg_count; end++) {
        if (end < path.leg_count && path.legs[end - 1].tier != NV_TIER_NETWORK &&
            path.legs[end].tier != NV_TIER_NETWORK)
            continue;
        routed = trace_stretch(tracer, request, &path, first, end, ways);
        first = end;
    }
    return routed;
}
