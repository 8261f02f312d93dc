/* Finds a group's islands, its hosts and NICs, and the switches that can reduce for it. */
#include "collective/communicator.h"

#include "base/map.h"
#include "collective/nccl/graphs.h"

#include <math.h>

uint32_t nv_ring_entry(const nv_ring *ring, uint32_t rank_count)
{
    for (uint32_t position = 0; position < rank_count && rank_count > 1; position++) {
        if (nv_hop_crosses_network(&ring->hops[(position + rank_count - 1) % rank_count]))
            return position;
    }
    return 0;
}

/* Walks the first ring, in which each hop over the network begins a new island. */
static bool find_islands(nv_communicator *communicator, nv_paths *paths, nv_error *error)
{
    const nv_ring *ring = &communicator->rings.orders.items[0];
    uint32_t rank_count = communicator->rank_count;
    uint32_t entry = nv_ring_entry(ring, rank_count);
    uint32_t island = 0;
    for (uint32_t i = 0; i < rank_count && rank_count > 1; i++) {
        uint32_t position = (entry + i) % rank_count;
        nv_path path;
        if (!nv_paths_find(paths, &ring->hops[position], &path, error))
            return false;
        communicator->ring_hops += (double)path.hops / rank_count;
        communicator->islands[ring->ranks[position]] = island;
        if (nv_hop_crosses_network(&ring->hops[position])) {
            island++;
            communicator->nic_beyond_cpu |= path.distance > NV_DISTANCE_PXB || path.through_memory;
            communicator->nic_bounces |= path.through_memory;
        } else {
            communicator->local_tier = NV_MAX(communicator->local_tier, path.tier);
        }
    }
    communicator->island_count = NV_MAX(island, 1);

    uint32_t *sizes = NV_NEW(uint32_t, communicator->island_count);
    for (uint32_t rank = 0; rank < rank_count; rank++)
        communicator->local_ranks[rank] = sizes[communicator->islands[rank]]++;
    communicator->smallest_island = rank_count;
    for (uint32_t i = 0; i < communicator->island_count; i++)
        communicator->smallest_island = NV_MIN(communicator->smallest_island, sizes[i]);
    free(sizes);
    return true;
}

static double line_gbs(const nv_paths *paths, uint32_t link)
{
    const nv_link_spec *spec = nv_link_at(nv_paths_topology(paths), link).spec;
    return nv_paths_usable(paths, link) ? nv_link_gbs(spec, spec->lanes) : 0;
}

static uint32_t count_pair_links(const nv_communicator *communicator, const nv_topology *topology)
{
    uint32_t first = communicator->gpus[0];
    nv_device gpu = nv_device_at(topology, first);
    uint32_t least = gpu.nvlink_count;
    for (uint32_t rank = 1; rank < communicator->rank_count; rank++) {
        if (communicator->islands[rank] != communicator->islands[0])
            continue;
        uint32_t count = 0;
        for (uint32_t i = 0; i < gpu.nvlink_count; i++) {
            uint32_t peer = nv_device_peer(topology, gpu, i);
            count += peer == communicator->gpus[rank] || nv_device_at(topology, peer).kind != NV_DEVICE_GPU;
        }
        least = NV_MIN(least, count);
    }
    return NV_MAX(least, 1);
}

static nv_vendor first_cpu_vendor(const nv_topology *topology)
{
    for (uint32_t i = 0; i < topology->device_count; i++)
        if (nv_device_at(topology, i).kind == NV_DEVICE_CPU)
            return nv_device_at(topology, i).spec->vendor;
    return NV_VENDOR_INTEL;
}

/* NCCL judges by one node, so the first rank's stands for all. */
static void survey_first_island(nv_communicator *communicator, const nv_paths *paths)
{
    const nv_topology *topology = nv_paths_topology(paths);
    nv_device gpu = nv_device_at(topology, communicator->gpus[0]);
    communicator->architecture = gpu.spec->architecture;
    communicator->cpu_vendor = first_cpu_vendor(topology);
    communicator->pair_links = count_pair_links(communicator, topology);
    for (uint32_t i = 0; i < gpu.nvlink_count; i++)
        communicator->nvlink_gbs += line_gbs(paths, nv_device_link(gpu, i));
    for (uint32_t i = gpu.nvlink_count; i < gpu.link_count; i++)
        communicator->over_c2c |= nv_link_of(topology, gpu, i).spec->kind == NV_LINK_C2C;
    if (communicator->island_count > 1) {
        communicator->nics = communicator->rings.orders.count;
        communicator->nic_gbs = communicator->rings.rate_gbs / communicator->nics;
    }
}

static bool has_usable_link(const nv_paths *paths, const nv_device *device)
{
    for (uint32_t i = 0; i < device->nvlink_count; i++) {
        if (nv_paths_usable(paths, nv_device_link(*device, i)))
            return true;
    }
    return false;
}

/* The reducer above `below`, added if it is new; NV_NONE with `no_nvls` set if there can be none. */
static uint32_t reducer_above(nv_communicator *communicator, const nv_paths *paths, nv_map *known,
                              nv_place below)
{
    nv_reducer reducer = {.place = nv_place_above(paths, below), .parent = NV_NONE};
    if (reducer.place == NV_NONE) {
        communicator->no_nvls = "no NVSwitch joins these GPUs";
        return NV_NONE;
    }
    uint32_t index = nv_map_get(known, reducer.place);
    if (index != NV_NONE)
        return index;

    NV_EACH_DEVICE (device, paths, reducer.place) {
        nv_device chip = nv_device_at(nv_paths_topology(paths), device);
        if (!chip.spec->sharp) {
            communicator->no_nvls = "these NVSwitches cannot reduce or multicast (the third generation can)";
            return NV_NONE;
        }
        if (has_usable_link(paths, &chip))
            reducer.reduce_gbs += chip.spec->reduce_gbs;
    }
    index = communicator->reducers.count;
    nv_map_put(known, reducer.place, index);
    NV_PUSH(communicator->reducers, reducer);
    return index;
}

/* Climbs from one island's GPUs, level by level, until one switch group is above them all. */
static void climb_island(nv_communicator *communicator, const nv_paths *paths, nv_map *known,
                         const uint32_t *next_ranks, uint32_t first_rank)
{
    uint32_t level_begin = communicator->reducers.count;
    for (uint32_t rank = first_rank; rank != NV_NONE && !communicator->no_nvls; rank = next_ranks[rank]) {
        uint32_t gpu = communicator->gpus[rank];
        communicator->rank_reducers[rank] = reducer_above(communicator, paths, known, gpu);
        if (!communicator->no_nvls && !nv_device_at(nv_paths_topology(paths), gpu).spec->sharp)
            communicator->no_nvls = "these GPUs cannot ask a switch to reduce (Hopper and later can)";
    }
    while (!communicator->no_nvls && communicator->reducers.count - level_begin > 1) {
        uint32_t level_end = communicator->reducers.count;
        for (uint32_t i = level_begin; i < level_end && !communicator->no_nvls; i++) {
            uint32_t parent =
                reducer_above(communicator, paths, known, communicator->reducers.items[i].place);
            if (parent < level_end)
                communicator->no_nvls = "the NVSwitches above these GPUs do not form levels";
            communicator->reducers.items[i].parent = parent;
        }
        level_begin = level_end;
    }
}

static void find_reducers(nv_communicator *communicator, const nv_paths *paths)
{
    const nv_topology *topology = nv_paths_topology(paths);
    /* Each island's ranks, as a list. */
    uint32_t *first_ranks = NV_NEW(uint32_t, communicator->island_count);
    uint32_t *next_ranks = NV_NEW(uint32_t, communicator->rank_count);
    for (uint32_t island = 0; island < communicator->island_count; island++)
        first_ranks[island] = NV_NONE;
    for (uint32_t rank = communicator->rank_count; rank-- > 0;) {
        next_ranks[rank] = first_ranks[communicator->islands[rank]];
        first_ranks[communicator->islands[rank]] = rank;
    }
    for (uint32_t island = 0; island < communicator->island_count && !communicator->no_nvls; island++) {
        nv_map known = {0};
        climb_island(communicator, paths, &known, next_ranks, first_ranks[island]);
        nv_map_free(&known);
    }
    free(first_ranks);
    free(next_ranks);
    if (communicator->no_nvls)
        return;
    if (!topology->nccl.use_nvls)
        communicator->no_nvls = "nccl.nvls is off";
    else if (communicator->smallest_island < 2 && communicator->rank_count > 1)
        communicator->no_nvls = "it takes two or more GPUs in each NVLink domain";
}

static bool first_switch_reduces(const nv_communicator *communicator, const nv_topology *topology)
{
    const nv_ring *ring = &communicator->rings.orders.items[0];
    uint32_t rank_count = communicator->rank_count;
    uint32_t nic = ring->hops[(nv_ring_entry(ring, rank_count) + rank_count - 1) % rank_count].to_nic;
    nv_device card = nic == NV_NONE ? (nv_device){0} : nv_device_at(topology, nic);
    for (uint32_t i = 0; i < card.link_count; i++)
        if (nv_device_at(topology, nv_device_peer(topology, card, i)).spec->sharp)
            return true;
    return false;
}

nv_communicator *nv_communicator_create(nv_paths *paths, const uint32_t *gpus, uint32_t rank_count,
                                        nv_error *error)
{
    nv_rings rings;
    if (!nv_rings_find(paths, gpus, rank_count, &rings, error))
        return NULL;
    nv_communicator *communicator = NV_NEW(nv_communicator, 1);
    *communicator = (nv_communicator){
        .gpus = nv_copy(gpus, rank_count, sizeof *gpus),
        .rank_count = rank_count,
        .rings = rings,
        .islands = NV_NEW(uint32_t, rank_count),
        .local_ranks = NV_NEW(uint32_t, rank_count),
        .rank_reducers = NV_NEW(uint32_t, rank_count),
    };
    if (!find_islands(communicator, paths, error)) {
        nv_communicator_free(communicator);
        return NULL;
    }
    survey_first_island(communicator, paths);
    nv_search_graphs(communicator, nv_paths_topology(paths));
    find_reducers(communicator, paths);
    communicator->sharp = first_switch_reduces(communicator, nv_paths_topology(paths));
    return communicator;
}

void nv_communicator_free(nv_communicator *communicator)
{
    if (!communicator)
        return;
    nv_rings_free(&communicator->rings);
    free(communicator->gpus);
    free(communicator->islands);
    free(communicator->local_ranks);
    free(communicator->reducers.items);
    free(communicator->rank_reducers);
    free(communicator);
}

uint32_t nv_communicator_orders(const nv_communicator *communicator, uint32_t channels)
{
    return NV_MIN(channels, communicator->rings.orders.count);
}

double nv_communicator_share_before(const nv_communicator *communicator, uint32_t channels, uint32_t order)
{
    double before_gbs = 0;
    double all_gbs = 0;
    for (uint32_t i = 0; i < nv_communicator_orders(communicator, channels); i++) {
        all_gbs += communicator->rings.orders.items[i].rate_gbs;
        if (i < order)
            before_gbs = all_gbs;
    }
    return before_gbs / all_gbs;
}
