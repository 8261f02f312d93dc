/* Finds the largest set of GPUs that still reach each other, within NVLink domains and then between them. */
#include "sim/faults/survivors.h"

#include "base/map.h"
#include "topology/search.h"

static bool is_usable_nvlink(void *paths, const nv_topology *topology, uint32_t from, uint32_t link,
                             uint32_t to)
{
    (void)from, (void)to;
    return nv_link_at(topology, link).spec->kind == NV_LINK_NVLINK && nv_paths_usable(paths, link);
}

/* For each GPU, by device, the first GPU that usable NVLinks join it to. */
static uint32_t *find_nvlink_pieces(nv_paths *paths)
{
    const nv_topology *topology = nv_paths_topology(paths);
    uint32_t *pieces = NV_NEW(uint32_t, topology->device_count);
    nv_search search = nv_search_create(topology->device_count);
    for (uint32_t i = 0, labelled = 0; i < topology->gpu_count; i++) {
        nv_search_reach(&search, topology->gpus[i], 0);
        nv_search_links(&search, topology, is_usable_nvlink, paths);
        while (labelled < search.count)
            pieces[search.order[labelled++]] = topology->gpus[i];
    }
    nv_search_free(&search);
    return pieces;
}

/* Loses the GPUs outside the largest piece of their group; of equal pieces the one with the first GPU stays.
 * `groups` and `pieces` are by device. */
static void keep_largest(const nv_topology *topology, const uint32_t *groups, const uint32_t *pieces,
                         bool *lost)
{
    uint32_t *sizes = NV_NEW(uint32_t, topology->device_count);
    for (uint32_t i = 0; i < topology->gpu_count; i++)
        sizes[pieces[topology->gpus[i]]] += !lost[topology->gpus[i]];
    nv_map largest = {0};
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        uint32_t gpu = topology->gpus[i];
        uint32_t best = nv_map_get(&largest, groups[gpu]);
        if (best == NV_NONE || sizes[pieces[gpu]] > sizes[best])
            nv_map_put(&largest, groups[gpu], pieces[gpu]);
    }
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        uint32_t gpu = topology->gpus[i];
        lost[gpu] |= pieces[gpu] != nv_map_get(&largest, groups[gpu]);
    }
    nv_map_free(&largest);
    free(sizes);
}

/* For each GPU that is left, the first GPU that its domain reaches. */
static void join_domains(nv_paths *paths, const uint32_t *domains, const bool *lost, uint32_t *pieces)
{
    const nv_topology *topology = nv_paths_topology(paths);
    nv_map piece_of_domain = {0};
    nv_indices leaders = {0};
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        uint32_t gpu = topology->gpus[i];
        uint32_t piece = lost[gpu] ? gpu : nv_map_get(&piece_of_domain, domains[gpu]);
        for (uint32_t leader = 0; piece == NV_NONE && leader < leaders.count; leader++) {
            nv_path_request request = nv_path_between(gpu, leaders.items[leader]);
            nv_path path;
            nv_error ignored;
            if (nv_paths_find(paths, &request, &path, &ignored))
                piece = leaders.items[leader];
        }
        if (piece == NV_NONE) {
            piece = gpu;
            NV_PUSH(leaders, gpu);
        }
        if (!lost[gpu])
            nv_map_put(&piece_of_domain, domains[gpu], piece);
        pieces[gpu] = piece;
    }
    free(leaders.items);
    nv_map_free(&piece_of_domain);
}

void nv_mark_cut_off_gpus(nv_paths *paths, bool *lost)
{
    const nv_topology *topology = nv_paths_topology(paths);
    uint32_t *domains = NV_NEW(uint32_t, topology->device_count);
    for (uint32_t i = 0; i < topology->gpu_count; i++)
        domains[topology->gpus[i]] = nv_nvlink_domain(paths, topology->gpus[i]);
    uint32_t *pieces = find_nvlink_pieces(paths);
    keep_largest(topology, domains, pieces, lost);

    join_domains(paths, domains, lost, pieces);
    uint32_t *one_group = NV_NEW(uint32_t, topology->device_count);
    keep_largest(topology, one_group, pieces, lost);
    free(one_group);
    free(pieces);
    free(domains);
}
