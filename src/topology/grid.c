/* Measures the grid of a machine's GPUs, and places GPUs on it. */
#include "topology/grid.h"

static bool are_linked(const nv_topology *topology, uint32_t first, uint32_t second)
{
    nv_device gpu = nv_device_at(topology, topology->gpus[first]);
    for (uint32_t i = 0; i < gpu.nvlink_count && second < topology->gpu_count; i++)
        if (nv_device_peer(topology, gpu, i) == topology->gpus[second])
            return true;
    return false;
}

nv_grid nv_grid_of(const nv_topology *topology)
{
    nv_grid grid = {0};
    for (uint32_t stride = 1; are_linked(topology, 0, stride); stride *= grid.sizes[grid.dimensions++]) {
        uint32_t size = 2;
        while (are_linked(topology, (size - 1) * stride, size * stride))
            size++;
        grid.sizes[grid.dimensions] = size;
    }
    return grid;
}

uint32_t nv_grid_coordinate(const nv_grid *grid, uint32_t gpu, uint32_t dimension)
{
    for (uint32_t i = 0; i < dimension; i++)
        gpu /= grid->sizes[i];
    return gpu % grid->sizes[dimension];
}

uint32_t nv_grid_dimension(const nv_grid *grid, uint32_t first, uint32_t second)
{
    for (uint32_t i = 0; i < grid->dimensions; i++) {
        bool differs = first % grid->sizes[i] != second % grid->sizes[i];
        first /= grid->sizes[i];
        second /= grid->sizes[i];
        if (differs)
            return first == second ? i : NV_NONE;
    }
    return NV_NONE;
}
