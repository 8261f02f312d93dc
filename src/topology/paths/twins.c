/* Finds the islands, and classes them by a hash of their devices and links. */
#include "topology/paths/twins.h"

#include "base/partition.h"
#include "base/random.h"
#include "base/union_find.h"
#include "topology/paths/path.h"

/* `roots` has each device's set, which is named after its first member. */
static void list_members(nv_island_twins *twins, uint32_t *roots, uint32_t count)
{
    uint32_t *sizes = NV_NEW(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        twins->devices[i].position = sizes[nv_sets_root(roots, i)]++;
    for (uint32_t i = 0, next = 0; i < count; i++) {
        nv_islander *device = &twins->devices[i];
        device->island = device->position == 0 ? next : twins->devices[nv_sets_root(roots, i)].island;
        next += sizes[i];
        twins->members[device->island + device->position] = i;
    }
    free(sizes);
}

static uint64_t end_colour(const nv_island_twins *twins, nv_link link, uint32_t end)
{
    return (uint64_t)twins->devices[link.ends[end]].position << 32 | 2 * link.ports[end] | end;
}

/* By the position in `members` at which each island begins. */
static uint64_t *colour_islands(const nv_island_twins *twins, const nv_topology *topology, uint32_t *networks)
{
    uint64_t *colours = NV_NEW(uint64_t, topology->device_count);
    for (uint32_t i = 0; i < topology->device_count; i++) {
        nv_device device = nv_device_at(topology, i);
        colours[twins->devices[i].island] +=
            nv_hash_more((uintptr_t)device.spec, (uint64_t)twins->devices[i].position << 32 |
                                                     2 * (uint32_t)device.kind | device.unlisted);
    }
    for (uint32_t i = 0; i < topology->link_count; i++) {
        nv_link link = nv_link_at(topology, i);
        bool leaves = nv_link_tier(link.spec->kind) == NV_TIER_NETWORK;
        for (uint32_t end = 0; end <= leaves; end++) {
            uint64_t beyond = leaves ? nv_sets_root(networks, link.ends[end]) : end_colour(twins, link, 1);
            colours[twins->devices[link.ends[end]].island] +=
                nv_hash_more(nv_hash_more((uintptr_t)link.spec, end_colour(twins, link, end)), beyond);
        }
    }
    return colours;
}

nv_island_twins nv_island_twins_find(const nv_topology *topology)
{
    uint32_t count = topology->device_count;
    nv_island_twins twins = {NV_NEW(nv_islander, count), NV_NEW(uint32_t, count)};
    uint32_t *islands = nv_sets_create(count), *networks = nv_sets_create(count);
    for (uint32_t i = 0; i < topology->link_count; i++) {
        nv_link link = nv_link_at(topology, i);
        nv_sets_unite(nv_link_tier(link.spec->kind) == NV_TIER_NETWORK ? networks : islands, link.ends[0],
                      link.ends[1]);
    }
    list_members(&twins, islands, count);
    uint64_t *colours = colour_islands(&twins, topology, networks);
    uint32_t *firsts = nv_first_of_colour(colours, count);
    for (nv_islander *device = twins.devices; device < twins.devices + count; device++)
        device->twin = twins.members[firsts[device->island] + device->position];
    free(firsts);
    free(colours);
    free(networks);
    free(islands);
    return twins;
}

void nv_island_twins_free(nv_island_twins *twins)
{
    free(twins->devices);
    free(twins->members);
}

uint32_t nv_link_counterpart(const nv_island_twins *twins, const nv_topology *topology, uint32_t home,
                             uint32_t link)
{
    nv_device end = nv_device_at(topology, nv_link_at(topology, link).ends[0]);
    uint32_t position = 0;
    while (nv_device_link(end, position) != link)
        position++;
    return nv_device_link(nv_device_at(topology, nv_counterpart(twins, home, end.index)), position);
}
