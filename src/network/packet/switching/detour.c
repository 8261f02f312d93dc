/* Steers each packet through the forks and waypoints of its route (network/routing/detours.h). */
#include "network/packet/port/transmitter.h"
#include "network/packet/queues.h"
#include "network/packet/switching/switching.h"
#include "network/routing/rule.h"

#include <math.h>

/* The packet would take the shortest of the step's queues. */
static nv_route_cost cost_of(const nv_fabric *fabric, uint32_t step, uint32_t hops, const nv_packet *packet)
{
    double queue_bytes = INFINITY;
    for (uint32_t i = 0; i < fabric->routes.steps.items[step].hop_count; i++) {
        uint32_t channel = nv_step_hop(&fabric->routes, step, i).channel;
        if (nv_port_is_open(&fabric->ports.items[channel]))
            queue_bytes =
                fmin(queue_bytes, nv_booked_bytes(fabric, channel) + nv_held_bytes(fabric, channel));
    }
    return (nv_route_cost){queue_bytes / nv_size_bytes(packet->size_code), hops};
}

bool nv_detour_follow(nv_fabric *fabric, nv_packet *packet)
{
    const nv_detours *detours = &fabric->routes.detours;
    uint32_t index = nv_map_get(&detours->junction_of_step, packet->step);
    if (index == NV_NONE)
        return true;
    const nv_junction *junction = &detours->junctions.items[index];
    uint32_t first_on =
        fabric->connections.items[fabric->messages.items[packet->message].connection].first_way_on;
    if (!junction->rule) {
        packet->step =
            first_on == NV_NONE ? NV_NONE : detours->ways.items[first_on + junction->waypoint].step;
        if (packet->step == NV_NONE)
            nv_port_return_to_source(fabric, nv_packet_channel(packet), packet);
        return packet->step != NV_NONE;
    }

    packet->step = junction->minimal.step;
    if (first_on == NV_NONE)
        return true;
    uint32_t drawn = nv_random_below(&fabric->switching->waypoint_random, junction->way_out_count);
    nv_way out = detours->ways.items[junction->first_way_out + drawn];
    nv_way on = detours->ways.items[first_on + out.waypoint];
    if (out.step != NV_NONE && on.step != NV_NONE &&
        junction->rule->takes_detour(cost_of(fabric, junction->minimal.step, junction->minimal.hops, packet),
                                     cost_of(fabric, out.step, out.hops + on.hops, packet)))
        packet->step = out.step;
    return true;
}
