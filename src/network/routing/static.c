/* Static routing by destination, as a fat tree's subnet manager sets it up: the endpoints of one leaf are
 * reached down different links, and above the leaves, different leaves are. */
#include "network/routing/rule.h"

/* Its links to other switches. */
static uint32_t count_uplinks(const nv_topology *topology, uint32_t index)
{
    nv_device device = nv_device_at(topology, index);
    uint32_t count = 0;
    for (uint32_t i = 0; i < device.link_count; i++)
        count += nv_device_forwards(nv_peer_kind(topology, device, i));
    return count;
}

/* The endpoints of a leaf take the uplinks in turn. Each leaf starts one further on, or, if its endpoints do
 * not go round the uplinks evenly, where a leaf like it would have stopped. */
static uint32_t uplink_of(const nv_topology *topology, uint32_t leaf, uint32_t port, uint32_t choices)
{
    nv_device device = nv_device_at(topology, leaf);
    uint32_t uplinks = count_uplinks(topology, leaf), endpoints = device.link_count - uplinks;
    uplinks = NV_MAX(uplinks, choices);
    return (device.number * (endpoints % uplinks == 0 ? 1 : endpoints) + port) % uplinks;
}

static uint32_t choose(const nv_routing_query *query)
{
    const nv_topology *topology = nv_paths_topology(query->paths);
    uint32_t from = query->candidates[0].from;
    uint32_t target = nv_place_first(topology, query->leg.to);
    nv_device device = nv_device_at(topology, target);
    for (uint32_t i = 0; i < device.link_count; i++) {
        nv_link link = nv_link_of(topology, device, i);
        if (nv_link_tier(link.spec->kind) != query->leg.tier)
            continue;
        uint32_t leaf = nv_link_peer(link, target);
        bool by_leaf = nv_paths_distance(query->paths, query->leg.tier, from, query->leg.to) > 2 &&
                       count_uplinks(topology, from) == nv_device_at(topology, from).link_count;
        return (by_leaf ? nv_device_at(topology, leaf).number
                        : uplink_of(topology, leaf, link.ports[link.ends[0] == target], query->count)) %
               query->count;
    }
    return 0;
}

const nv_routing_rule nv_routing_static = {.choose = choose};
