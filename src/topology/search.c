/* Breadth-first search over a topology's links. */
#include "topology/search.h"

#include <string.h>

nv_search nv_search_create(uint32_t vertex_count)
{
    nv_search search = {.hops = NV_NEW(uint32_t, vertex_count), .order = NV_NEW(uint32_t, vertex_count)};
    memset(search.hops, 0xff, vertex_count * sizeof *search.hops);
    return search;
}

void nv_search_free(nv_search *search)
{
    free(search->hops);
    free(search->order);
}

void nv_search_reset(nv_search *search)
{
    for (uint32_t i = 0; i < search->count; i++)
        search->hops[search->order[i]] = NV_NONE;
    search->count = search->next = 0;
}

void nv_search_links(nv_search *search, const nv_topology *topology, nv_link_filter filter, void *context)
{
    for (uint32_t from = 0; nv_search_next(search, &from);) {
        nv_device device = nv_device_at(topology, from);
        for (uint32_t i = 0; i < device.link_count; i++) {
            uint32_t link = nv_device_link(device, i), to = nv_link_peer(nv_link_at(topology, link), from);
            if (search->hops[to] == NV_NONE && (!filter || filter(context, topology, from, link, to)))
                nv_search_reach(search, to, search->hops[from] + 1);
        }
    }
}

uint32_t *nv_hops_from_gpus(const nv_topology *topology)
{
    nv_search search = nv_search_create(topology->device_count);
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++)
        nv_search_reach(&search, topology->gpus[gpu], 0);
    nv_search_links(&search, topology, NULL, NULL);
    free(search.order);
    return search.hops;
}
