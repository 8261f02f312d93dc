/* Sorts a machine's devices and links into NVLink domains and the network. */
#include "study/availability/inventory.h"

#include "base/map.h"
#include "topology/search.h"

typedef struct {
    nv_inventory *inventory;
    nv_tier tier;
    nv_indices *switches;
} switch_finder;

static bool take_switch(void *context, const nv_topology *topology, uint32_t from, uint32_t link, uint32_t to)
{
    switch_finder *finder = context;
    nv_inventory *inventory = finder->inventory;
    if (nv_link_tier(nv_link_at(topology, link).spec->kind) != finder->tier ||
        inventory->regions[to] != NV_NONE || !nv_device_forwards(nv_device_at(topology, to).kind))
        return false;
    inventory->regions[to] = inventory->regions[from];
    inventory->levels[to] = inventory->levels[from] + 1;
    NV_PUSH(*finder->switches, to);
    return true;
}

/* Runs `search` over the links of one tier, giving each switch its region and level, and frees it. */
static void find_switches(nv_inventory *inventory, nv_tier tier, nv_search *search, nv_indices *switches)
{
    nv_search_links(search, inventory->topology, take_switch, &(switch_finder){inventory, tier, switches});
    nv_search_free(search);
}

static void find_domains(nv_inventory *inventory, const nv_paths *paths)
{
    const nv_topology *topology = inventory->topology;
    nv_map regions_by_domain = {0};
    nv_search search = nv_search_create(topology->device_count);
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        uint32_t gpu = topology->gpus[i], domain = nv_nvlink_domain(paths, gpu);
        if (nv_map_get(&regions_by_domain, domain) == NV_NONE)
            nv_map_put(&regions_by_domain, domain, inventory->domain_count++);
        inventory->regions[gpu] = nv_map_get(&regions_by_domain, domain);
        inventory->node_gpus[nv_inventory_node(inventory, gpu)]++;
        nv_search_reach(&search, gpu, 0);
    }
    nv_map_free(&regions_by_domain);
    find_switches(inventory, NV_TIER_NVLINK, &search, &inventory->nvswitches);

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
    nv_device card = nv_device_at(topology, nic);
    for (uint32_t i = 0; i < card.link_count; i++)
        if (nv_link_tier(nv_link_of(topology, card, i).spec->kind) == NV_TIER_NETWORK)
            return true;
    return false;
}

/* Only the NICs that GPUs send through count, which leaves out a storage network. */
static void find_network(nv_inventory *inventory, nv_paths *paths)
{
    const nv_topology *topology = inventory->topology;
    nv_search search = nv_search_create(topology->device_count);
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        uint32_t nic = inventory->domain_count > 1 ? nv_nearest_nic(paths, topology->gpus[i]) : NV_NONE;
        inventory->gpu_nics[i] = nic != NV_NONE && is_cabled(topology, nic) ? nic : NV_NONE;
        if (inventory->gpu_nics[i] == NV_NONE || inventory->regions[nic] != NV_NONE)
            continue;
        inventory->regions[nic] = inventory->domain_count;
        NV_PUSH(inventory->nics, nic);
        nv_search_reach(&search, nic, 0);
    }
    find_switches(inventory, NV_TIER_NETWORK, &search, &inventory->network_switches);
}

uint32_t nv_inventory_link_region(const nv_inventory *inventory, uint32_t link)
{
    nv_link wire = nv_link_at(inventory->topology, link);
    uint32_t region = inventory->regions[wire.ends[0]];
    bool counts = nv_link_tier(wire.spec->kind) != NV_TIER_HOST && region == inventory->regions[wire.ends[1]];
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
            inventory->lanes = NV_MAX(inventory->lanes, nv_link_at(topology, link).spec->lanes);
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

uint32_t nv_inventory_leaf(const nv_inventory *inventory, uint32_t device)
{
    const nv_topology *topology = inventory->topology;
    nv_device own = nv_device_at(topology, device);
    for (uint32_t i = 0; inventory->levels[device] != 1 && i < own.link_count; i++) {
        uint32_t link = nv_device_link(own, i), peer = nv_device_peer(topology, own, i);
        if (nv_inventory_link_region(inventory, link) != NV_NONE &&
            (inventory->levels[device] == 0 || inventory->levels[peer] < inventory->levels[device]))
            return inventory->levels[peer] > 1 ? nv_inventory_leaf(inventory, peer) : peer;
    }
    return device;
}
