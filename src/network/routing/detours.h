/* Routes on which each packet may go by way of a waypoint: a GPU of a mesh, or a switch that has endpoints.
 *
 * At a fork, the packet takes the shortest way or the way to one waypoint. Ways to a waypoint serve all
 * destinations, so there the packet looks up its connection's way on. They lie on higher virtual channels
 * than any shortest way, which keeps the order that rules out deadlock (routes.h). */
#ifndef NV_NETWORK_ROUTING_DETOURS_H
#define NV_NETWORK_ROUTING_DETOURS_H

#include "network/routing/leg.h"
#include "network/routing/rule.h"

/* Builds the leg with its forks, and returns its first step. Sets route->first_way_on. */
uint32_t nv_detours_build(nv_leg_builder *builder, const nv_routing_rule *rule, uint32_t from,
                          nv_route *route);

/* nv_routing_rule.fits: there must be somewhere to go round by. */
bool nv_detours_fit(const nv_topology *topology, nv_link_kind kind, nv_error *error);

#endif
