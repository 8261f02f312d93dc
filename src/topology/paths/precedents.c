/* Keys a request by the twins of its places, and carries a path over to other islands. */
#include "topology/paths/precedents.h"

#include <math.h>

typedef struct {
    uint32_t places[4]; /* the twins of the two ends and of their NICs */
    uint32_t manner;
} request_key;

void nv_precedents_free(nv_precedents *precedents)
{
    nv_interner_free(&precedents->requests);
    free(precedents->paths.items);
    free(precedents->legs.items);
}

/* False if a NIC is in another island than its end, or if both islands are the first of their kind, as on a
 * machine that has no like ones and would only fill the table. */
static bool make_key(const nv_graph *graph, const nv_path_request *request, request_key *key)
{
    const nv_islander *devices = graph->twins.devices;
    nv_place ends[] = {request->from, request->to};
    uint32_t nics[] = {request->from_nic, request->to_nic}, islands[2];
    for (int end = 0; end < 2; end++) {
        uint32_t device = nv_graph_first(graph, ends[end]);
        islands[end] = devices[device].island;
        if (nics[end] != NV_NONE && devices[nics[end]].island != islands[end])
            return false;
        key->places[end] = ends[end] - device + devices[device].twin;
        key->places[2 + end] = nics[end] == NV_NONE ? NV_NONE : devices[nics[end]].twin;
    }
    key->manner = (uint32_t)request->sender << 3 | (uint32_t)request->pxn << 2 |
                  (uint32_t)request->host_only << 1 | (islands[0] == islands[1]);
    return key->places[0] != ends[0] || key->places[1] != ends[1];
}

bool nv_precedents_follow(const nv_precedents *precedents, nv_legs *legs, const nv_path_request *request,
                          nv_path *path)
{
    const nv_graph *graph = nv_legs_graph(legs);
    uint32_t home = nv_graph_first(graph, request->from), far_home = nv_graph_first(graph, request->to);
    request_key key;
    if (!make_key(graph, request, &key) || nv_graph_is_damaged(graph, home) ||
        nv_graph_is_damaged(graph, far_home))
        return false;
    uint32_t number = nv_intern_find(&precedents->requests, &key, sizeof key);
    if (number == NV_NONE)
        return false;
    const nv_precedent *known = &precedents->paths.items[number];
    path->from = request->from;
    path->leg_count = known->leg_count;
    path->tier = known->tier;
    path->hops = known->hops;
    path->rate_gbs = known->rate_gbs;
    path->latency_ps = known->latency_ps;
    path->distance = known->distance;
    path->through_memory = known->through_memory;
    for (uint32_t i = 0, at = path->from; i < known->leg_count; at = path->legs[i++].to) {
        nv_leg leg = precedents->legs.items[known->first_leg + i];
        home = leg.tier == NV_TIER_NETWORK ? far_home : home;
        path->legs[i] =
            (nv_leg){nv_place_counterpart(graph->topology, &graph->twins, home, leg.to), leg.tier};
        if (leg.tier != NV_TIER_NETWORK)
            continue;
        nv_span span = nv_legs_measure(legs, NV_VIEW_USABLE, leg.tier, at, path->legs[i].to);
        if (span.hops == NV_NONE)
            return false;
        path->hops += span.hops;
        path->rate_gbs = fmin(path->rate_gbs, span.rate_gbs);
        path->latency_ps += span.latency_ps;
    }
    return true;
}

void nv_precedents_note(nv_precedents *precedents, nv_legs *legs, const nv_path_request *request,
                        const nv_path *path)
{
    request_key key;
    if (!make_key(nv_legs_graph(legs), request, &key) ||
        nv_intern(&precedents->requests, &key, sizeof key) < precedents->paths.count)
        return;
    nv_precedent known = {precedents->legs.count, path->leg_count, path->tier,          path->hops, INFINITY,
                          path->latency_ps,       path->distance,  path->through_memory};
    for (uint32_t i = 0, at = path->from; i < path->leg_count; at = path->legs[i++].to) {
        nv_span span = nv_legs_measure(legs, NV_VIEW_WHOLE, path->legs[i].tier, at, path->legs[i].to);
        NV_PUSH(precedents->legs, path->legs[i]);
        if (path->legs[i].tier == NV_TIER_NETWORK) {
            known.hops -= span.hops;
            known.latency_ps -= span.latency_ps;
        } else {
            known.rate_gbs = fmin(known.rate_gbs, span.rate_gbs);
        }
    }
    NV_PUSH(precedents->paths, known);
}
