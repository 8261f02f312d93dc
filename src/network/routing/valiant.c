/* Valiant's routing: each packet goes to a waypoint drawn at random, and from there to its destination. That
 * makes any pattern two rounds of uniform traffic. */
#include "network/routing/detours.h"

static bool takes_detour(nv_route_cost minimal, nv_route_cost detour)
{
    (void)minimal;
    (void)detour;
    return true;
}

const nv_routing_rule nv_routing_valiant = {
    .takes_detour = takes_detour, .mesh = NV_MESH_ALWAYS, .fits = nv_detours_fit};
