/* Keeps what is known of a machine's graph, and answers questions about its places. */
#include "topology/paths/state.h"

#include "topology/search.h"

nv_paths *nv_paths_create(const nv_topology *topology)
{
    nv_paths *paths = NV_NEW(nv_paths, 1);
    nv_graph_init(&paths->graph, topology);
    paths->legs = nv_legs_create(&paths->graph);
    return paths;
}

void nv_paths_free(nv_paths *paths)
{
    if (!paths)
        return;
    free(paths->localities);
    free(paths->heights);
    nv_map_free(&paths->addresses);
    nv_precedents_free(&paths->precedents);
    for (nv_view view = 0; view < NV_VIEW_COUNT; view++)
        nv_map_free(&paths->relays[view]);
    nv_legs_free(paths->legs);
    nv_graph_free(&paths->graph);
    free(paths);
}

const nv_topology *nv_paths_topology(const nv_paths *paths)
{
    return paths->graph.topology;
}

const nv_island_twins *nv_paths_twins(const nv_paths *paths)
{
    return &paths->graph.twins;
}

nv_legs *nv_paths_legs(nv_paths *paths)
{
    return paths->legs;
}

nv_locality nv_locality_of(nv_paths *paths, uint32_t device)
{
    const nv_island_twins *twins = &paths->graph.twins;
    if (!paths->localities)
        paths->localities = nv_find_localities(paths->legs);
    nv_locality near = paths->localities[twins->devices[device].twin];
    return (nv_locality){nv_counterpart(twins, device, near.nic), nv_counterpart(twins, device, near.memory),
                         nv_counterpart(twins, device, near.gpu), near.rail, near.turn};
}

void nv_paths_set_usable(nv_paths *paths, uint32_t link, bool usable)
{
    if (nv_paths_usable(paths, link) == usable)
        return;
    nv_tier tier = nv_link_tier(nv_link_at(paths->graph.topology, link).spec->kind);
    nv_graph_set_usable(&paths->graph, link, usable);
    nv_legs_forget(paths->legs, tier);
    if (tier == NV_TIER_NVLINK)
        nv_map_free(&paths->relays[NV_VIEW_USABLE]);
}

bool nv_paths_usable(const nv_paths *paths, uint32_t link)
{
    return !paths->graph.unusable[link];
}

uint32_t nv_paths_distance(nv_paths *paths, nv_tier tier, uint32_t device, nv_place to)
{
    return nv_legs_measure(paths->legs, NV_VIEW_USABLE, tier, device, to).hops;
}

uint32_t nv_place_device(const nv_paths *paths, nv_place place, uint32_t index)
{
    return nv_graph_device(&paths->graph, place, index);
}

uint32_t nv_place_address(nv_paths *paths, nv_place place)
{
    if (place < paths->graph.topology->device_count)
        return place;
    if (paths->addresses.count == 0)
        paths->addresses = nv_graph_number_groups(&paths->graph);
    return paths->graph.topology->device_count + nv_map_get(&paths->addresses, place);
}

nv_place nv_place_above(const nv_paths *paths, nv_place place)
{
    return nv_graph_above(&paths->graph, place);
}

uint32_t nv_nvlink_domain(const nv_paths *paths, uint32_t gpu_device)
{
    return nv_graph_component(&paths->graph, NV_TIER_NVLINK, gpu_device);
}

uint32_t nv_nearest_nic(nv_paths *paths, uint32_t device)
{
    return nv_locality_of(paths, device).nic;
}

static uint32_t *measure_heights(const nv_topology *topology)
{
    uint32_t *heights = nv_hops_from_gpus(topology);
    for (uint32_t device = 0; device < topology->device_count; device++) {
        nv_device_kind kind = nv_device_at(topology, device).kind;
        if (kind == NV_DEVICE_CPU)
            heights[device] = UINT32_MAX;
        else if (!nv_device_forwards(kind) || heights[device] == NV_NONE)
            heights[device] = 0;
    }
    return heights;
}

const uint32_t *nv_paths_heights(nv_paths *paths)
{
    if (!paths->heights)
        paths->heights = measure_heights(paths->graph.topology);
    return paths->heights;
}
