#include "study/availability/machine.h"

#include "base/map.h"

/* Spreads from the devices in `queue` over links of one tier, giving each switch its region and level. */
static void climb(nv_inventory *inventory, nv_tier tier, nv_indices *queue, nv_indices *switches)
{
    const nv_topology *topology = inventory->topology;
    for (uint32_t next = 0; next < queue->count; next++) {
        uint32_t device = queue->items[next];
        for (uint32_t i = 0; i < topology->devices[device].link_count; i++) {
            const nv_link *link = &topology->links[topology->devices[device].links[i]];
            uint32_t peer = nv_link_peer(link, device);
            if (nv_link_tier(link->spec->kind) != tier || inventory->regions[peer] != NV_NONE ||
                !nv_device_forwards(topology->devices[peer].kind))
                continue;
            inventory->regions[peer] = inventory->regions[device];
            inventory->levels[peer] = inventory->levels[device] + 1;
            NV_PUSH(*queue, peer);
            NV_PUSH(*switches, peer);
        }
    }
    free(queue->items);
}

static void find_domains(nv_inventory *inventory, const nv_paths *paths)
{
    const nv_topology *topology = inventory->topology;
    nv_map regions_by_domain = {0};
    nv_indices queue = {0};
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        uint32_t gpu = topology->gpus[i], domain = nv_nvlink_domain(paths, gpu);
        if (nv_map_get(&regions_by_domain, domain) == NV_NONE)
            nv_map_put(&regions_by_domain, domain, inventory->domain_count++);
        inventory->regions[gpu] = nv_map_get(&regions_by_domain, domain);
        inventory->node_gpus[nv_inventory_node(inventory, gpu)]++;
        NV_PUSH(queue, gpu);
    }
    nv_map_free(&regions_by_domain);
    climb(inventory, NV_TIER_NVLINK, &queue, &inventory->nvswitches);

    bool *controlled = NV_NEW(bool, inventory->domain_count);
    for (uint32_t i = 0; i < inventory->nvswitches.count; i++) {
        uint32_t region = inventory->regions[inventory->nvswitches.items[i]];
        if (!controlled[region])
            NV_PUSH(inventory->controllers, region);
        controlled[region] = true;
    }
    free(controlled);
}

static bool is_cabled(const nv_topology *topology, uint32_t nic)
{
    for (uint32_t i = 0; i < topology->devices[nic].link_count; i++)
        if (nv_link_tier(topology->links[topology->devices[nic].links[i]].spec->kind) == NV_TIER_NETWORK)
            return true;
    return false;
}

/* Only the NICs that GPUs send through count, which leaves out a storage network. */
static void find_network(nv_inventory *inventory, nv_paths *paths)
{
    const nv_topology *topology = inventory->topology;
    nv_indices queue = {0};
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        uint32_t nic = inventory->domain_count > 1 ? nv_nearest_nic(paths, topology->gpus[i]) : NV_NONE;
        inventory->gpu_nics[i] = nic != NV_NONE && is_cabled(topology, nic) ? nic : NV_NONE;
        if (inventory->gpu_nics[i] == NV_NONE || inventory->regions[nic] != NV_NONE)
            continue;
        inventory->regions[nic] = inventory->domain_count;
        NV_PUSH(inventory->nics, nic);
        NV_PUSH(queue, nic);
    }
    climb(inventory, NV_TIER_NETWORK, &queue, &inventory->network_switches);
}

uint32_t nv_inventory_link_region(const nv_inventory *inventory, uint32_t link)
{
    const nv_link *wire = &inventory->topology->links[link];
    uint32_t region = inventory->regions[wire->ends[0]];
    bool counts =
        nv_link_tier(wire->spec->kind) != NV_TIER_HOST && region == inventory->regions[wire->ends[1]];
    return counts ? region : NV_NONE;
}

void nv_inventory_take(const nv_topology *topology, nv_inventory *inventory)
{
    *inventory = (nv_inventory){.topology = topology,
                                .node_count = topology->node_count + 1,
                                .node_gpus = NV_NEW(uint32_t, topology->node_count + 1),
                                .regions = NV_NEW(uint32_t, topology->device_count),
                                .levels = NV_NEW(uint32_t, topology->device_count),
                                .gpu_nics = NV_NEW(uint32_t, topology->gpu_count)};
    for (uint32_t device = 0; device < topology->device_count; device++)
        inventory->regions[device] = NV_NONE;
    nv_paths *paths = nv_paths_create(topology);
    find_domains(inventory, paths);
    find_network(inventory, paths);
    nv_paths_free(paths);

    for (uint32_t link = 0; link < topology->link_count; link++) {
        uint32_t region = nv_inventory_link_region(inventory, link);
        if (region == inventory->domain_count) {
            NV_PUSH(inventory->network_links, link);
        } else if (region != NV_NONE) {
            NV_PUSH(inventory->nvlinks, link);
            inventory->lanes = NV_MAX(inventory->lanes, topology->links[link].spec->lanes);
        }
    }
}

void nv_inventory_free(nv_inventory *inventory)
{
    free(inventory->node_gpus);
    free(inventory->regions);
    free(inventory->levels);
    free(inventory->gpu_nics);
    free(inventory->nvswitches.items);
    free(inventory->nics.items);
    free(inventory->network_switches.items);
    free(inventory->nvlinks.items);
    free(inventory->network_links.items);
    free(inventory->controllers.items);
}
