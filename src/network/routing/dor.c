/* Dimension-order routing on a grid of GPUs: the shortest way in x, then in y, and so on. Half-way round a
 * ring, GPUs at even coordinates send up and the others down, which loads both directions alike. */
#include "network/routing/rule.h"
#include "topology/grid.h"

static uint32_t choose(const nv_routing_query *query)
{
    const nv_topology *topology = nv_paths_topology(query->paths);
    nv_grid grid = nv_grid_of(topology);
    uint32_t from = nv_device_at(topology, query->candidates[0].from).number;
    uint32_t best = 0;
    uint32_t best_rank = NV_NONE;
    for (uint32_t i = 0; i < query->count; i++) {
        uint32_t to = nv_device_at(topology, query->candidates[i].to).number;
        uint32_t dimension = nv_grid_dimension(&grid, from, to);
        if (dimension == NV_NONE)
            continue;
        uint32_t here = nv_grid_coordinate(&grid, from, dimension);
        bool up = nv_grid_coordinate(&grid, to, dimension) == (here + 1) % grid.sizes[dimension];
        uint32_t rank = 2 * dimension + (up != (here % 2 == 0));
        if (rank < best_rank) {
            best = i;
            best_rank = rank;
        }
    }
    return best;
}

static bool fits(const nv_topology *topology, nv_link_kind kind, nv_error *error)
{
    nv_grid grid = nv_grid_of(topology);
    for (uint32_t index = 0; index < topology->link_count; index++) {
        nv_link link = nv_link_at(topology, index);
        nv_device first = nv_device_at(topology, link.ends[0]);
        nv_device second = nv_device_at(topology, link.ends[1]);
        if (link.spec->kind != kind || link.spec->routing != NV_ROUTING_DOR)
            continue;
        if (first.kind != NV_DEVICE_GPU || second.kind != NV_DEVICE_GPU)
            return nv_fail(
                error, NV_BAD_INPUT, "it needs GPUs linked as a ring, mesh or torus, but %s is linked to %s",
                nv_device_name(topology, first.index).text, nv_device_name(topology, second.index).text);
        if (nv_grid_dimension(&grid, first.number, second.number) == NV_NONE)
            return nv_fail(
                error, NV_BAD_INPUT,
                "it needs GPUs numbered along a grid, x first, but the link from %s to %s follows no "
                "one dimension",
                nv_device_name(topology, first.index).text, nv_device_name(topology, second.index).text);
    }
    return true;
}

const nv_routing_rule nv_routing_dor = {
    .choose = choose, .keeps_parallel_links = true, .mesh = NV_MESH_ALWAYS, .fits = fits};
