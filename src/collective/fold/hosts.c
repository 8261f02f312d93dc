/* Hashes each host's devices and links in the order of their numbers, which copies of one node share. */
#include "collective/fold/hosts.h"

#include "base/map.h"
#include "base/partition.h"
#include "base/random.h"

#include <string.h>

/* By node: its host. NULL if the ranks do not fill hosts of one size in turn. */
static uint32_t *number_hosts(nv_hosts *hosts, const nv_collective *collective, const nv_topology *topology)
{
    uint32_t *of_node = NV_NEW(uint32_t, topology->node_count);
    memset(of_node, 0xff, topology->node_count * sizeof *of_node);
    uint32_t first_node = nv_device_at(topology, collective->devices[0]).node;
    hosts->size = 1;
    while (hosts->size < collective->rank_count &&
           nv_device_at(topology, collective->devices[hosts->size]).node == first_node)
        hosts->size++;
    bool even = collective->rank_count % hosts->size == 0;
    for (uint32_t rank = 0; even && rank < collective->rank_count; rank++) {
        uint32_t node = nv_device_at(topology, collective->devices[rank]).node;
        if (node != NV_NONE && rank % hosts->size == 0 && of_node[node] == NV_NONE)
            of_node[node] = hosts->count++;
        even = node != NV_NONE && of_node[node] == rank / hosts->size;
    }
    if (even)
        return of_node;
    free(of_node);
    return NULL;
}

/* By device: its number within its host, from 1; 0 outside the hosts. */
static uint32_t *number_places(const nv_hosts *hosts, uint32_t device_count)
{
    uint32_t *places = NV_NEW(uint32_t, device_count), *seen = NV_NEW(uint32_t, hosts->count);
    for (uint32_t i = 0; i < device_count; i++)
        if (hosts->of_device[i] != NV_NONE)
            places[i] = ++seen[hosts->of_device[i]];
    free(seen);
    return places;
}

static bool colour_hosts(nv_hosts *hosts, const nv_collective *collective, const nv_link_states *links,
                         const nv_bundling *bundling)
{
    const nv_topology *topology = links->topology;
    uint32_t *places = number_places(hosts, topology->device_count);
    uint64_t *colours = NV_NEW(uint64_t, hosts->count), *switches = NV_NEW(uint64_t, hosts->count);
    bool apart = true;
    for (uint32_t i = 0; i < topology->device_count; i++) {
        nv_device device = nv_device_at(topology, i);
        uint32_t host = hosts->of_device[i];
        if (host == NV_NONE)
            continue;
        uint64_t colour = nv_hash_more((uintptr_t)device.spec, device.unlisted);
        for (uint32_t k = 0; k < device.link_count; k++) {
            uint32_t peer = nv_device_peer(topology, device, k);
            colour =
                nv_hash_more(colour + places[peer], nv_link_state_colour(links, nv_device_link(device, k)));
            if (hosts->of_device[peer] == NV_NONE)
                switches[host] = nv_hash_more(switches[host], bundling->cluster[peer]);
            else
                apart &= hosts->of_device[peer] == host;
        }
        colours[host] = nv_hash_more(colours[host], colour);
    }
    for (uint32_t rank = 0; rank < collective->rank_count; rank++)
        colours[rank / hosts->size] =
            nv_hash_more(colours[rank / hosts->size], places[collective->devices[rank]]);
    for (uint32_t host = 0; host < hosts->count; host++)
        switches[host] = nv_hash_more(switches[host], colours[host]);
    uint32_t *firsts = nv_first_of_colour(colours, hosts->count);
    hosts->twins = NV_NEW(uint32_t, hosts->count);
    for (uint32_t host = 0; host < hosts->count; host++)
        hosts->twins[firsts[host]] = host;
    for (uint32_t host = 0; host < hosts->count; host++)
        hosts->twins[host] = hosts->twins[firsts[host]];
    free(firsts);
    hosts->neighbours = nv_first_of_colour(switches, hosts->count);
    free(switches);
    free(colours);
    free(places);
    return apart;
}

bool nv_hosts_class(nv_hosts *hosts, const nv_collective *collective, const nv_link_states *links,
                    const nv_bundling *bundling)
{
    const nv_topology *topology = links->topology;
    *hosts = (nv_hosts){0};
    uint32_t *of_node = number_hosts(hosts, collective, topology);
    if (!of_node)
        return false;
    hosts->of_device = NV_NEW(uint32_t, topology->device_count);
    for (uint32_t i = 0; i < topology->device_count; i++)
        hosts->of_device[i] =
            nv_device_at(topology, i).node == NV_NONE ? NV_NONE : of_node[nv_device_at(topology, i).node];
    free(of_node);
    if (colour_hosts(hosts, collective, links, bundling))
        return true;
    nv_hosts_free(hosts);
    return false;
}

void nv_hosts_free(nv_hosts *hosts)
{
    free(hosts->of_device);
    free(hosts->twins);
    free(hosts->neighbours);
}

void nv_hosts_pair_links(const nv_hosts *hosts, const nv_topology *topology, uint32_t *link_twins)
{
    uint32_t *places = number_places(hosts, topology->device_count);
    nv_map devices = {0}; /* of the hosts that are their own twins, by host and place */
    for (uint32_t i = 0; i < topology->device_count; i++)
        if (places[i] > 0 && hosts->twins[hosts->of_device[i]] == hosts->of_device[i])
            nv_map_put(&devices, (uint64_t)hosts->of_device[i] << 32 | places[i], i);
    for (uint32_t i = 0; i < topology->device_count; i++) {
        if (places[i] == 0)
            continue;
        uint32_t twin = nv_map_get(&devices, (uint64_t)hosts->twins[hosts->of_device[i]] << 32 | places[i]);
        for (uint32_t k = 0; k < nv_device_at(topology, i).link_count; k++) {
            uint32_t link = nv_device_link(nv_device_at(topology, i), k),
                     twin_link = nv_device_link(nv_device_at(topology, twin), k);
            bool reversed = (nv_link_at(topology, link).ends[0] == i) !=
                            (nv_link_at(topology, twin_link).ends[0] == twin);
            for (uint32_t direction = 0; direction < 2; direction++)
                link_twins[2 * link + direction] = 2 * twin_link + (direction != reversed);
        }
    }
    nv_map_free(&devices);
    free(places);
}
