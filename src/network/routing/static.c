/* Static routing by destination, as a fat tree's subnet manager sets it up: the endpoints of one leaf are
 * reached down different links, and above the leaves, different leaves are. */
#include "network/routing/rule.h"

static bool has_endpoint(const nv_topology *topology, uint32_t index)
{
    const nv_device *device = &topology->devices[index];
    for (uint32_t i = 0; i < device->link_count; i++) {
        uint32_t peer = nv_link_peer(&topology->links[device->links[i]], index);
        if (!nv_device_forwards(topology->devices[peer].kind))
            return true;
    }
    return false;
}

static uint32_t choose(const nv_routing_query *query)
{
    const nv_topology *topology = nv_paths_topology(query->paths);
    uint32_t from = query->candidates[0].from;
    uint32_t count = 0;
    uint32_t target = nv_place_devices(query->paths, query->leg.to, &count)[0];
    const nv_device *device = &topology->devices[target];
    for (uint32_t i = 0; i < device->link_count; i++) {
        const nv_link *link = &topology->links[device->links[i]];
        if (nv_link_tier(link->spec->kind) != query->leg.tier)
            continue;
        uint32_t leaf = topology->devices[nv_link_peer(link, target)].number;
        uint32_t leaf_port = link->ports[link->ends[0] == target];
        uint32_t hops = nv_paths_distance(query->paths, query->leg.tier, from, query->leg.to);
        return (hops <= 2 || has_endpoint(topology, from) ? leaf + leaf_port : leaf) % query->count;
    }
    return 0;
}

const nv_routing_rule nv_routing_static = {.choose = choose};
