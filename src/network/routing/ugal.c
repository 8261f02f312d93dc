/* UGAL with local knowledge (Singh, 2005): a packet takes Valiant's detour only if the queue for it, times
 * its hops, is less than that of the shortest way. */
#include "network/routing/detours.h"

/* Without a bias, the passing queues of a light load would send packets round. */
static const double BIAS_PACKETS = 8;

static bool takes_detour(nv_route_cost minimal, nv_route_cost detour)
{
    return (detour.queue_packets + BIAS_PACKETS) * detour.hops < minimal.queue_packets * minimal.hops;
}

const nv_routing_rule nv_routing_ugal = {
    .takes_detour = takes_detour, .mesh = NV_MESH_ALWAYS, .fits = nv_detours_fit};
