/* Breadth-first search. Give it its sources with nv_search_reach(search, source, 0). Then nv_search_links
 * walks a topology's links; on any other graph, loop on nv_search_next and reach each neighbour of what it
 * yields. */
#ifndef NV_TOPOLOGY_SEARCH_H
#define NV_TOPOLOGY_SEARCH_H

#include "topology/topology.h"

typedef struct {
    uint32_t *hops;  /* by vertex: from the nearest source, or NV_NONE until reached */
    uint32_t *order; /* the vertices reached, nearest first */
    uint32_t count;  /* of `order` */
    uint32_t next;   /* in `order`: the first vertex that nv_search_next has not yielded */
} nv_search;

/* A search of the vertices 0 to vertex_count - 1 that has reached none. */
nv_search nv_search_create(uint32_t vertex_count);
void nv_search_free(nv_search *search);

/* Forgets all that was reached, in time proportional to that. */
void nv_search_reset(nv_search *search);

/* Queues `vertex`, or returns false and changes nothing if it was reached before. */
static inline bool nv_search_reach(nv_search *search, uint32_t vertex, uint32_t hops)
{
    if (search->hops[vertex] != NV_NONE)
        return false;
    search->hops[vertex] = hops;
    search->order[search->count++] = vertex;
    return true;
}

/* Takes the next vertex off the queue. False when it is empty. */
static inline bool nv_search_next(nv_search *search, uint32_t *vertex)
{
    if (search->next == search->count)
        return false;
    *vertex = search->order[search->next++];
    return true;
}

/* Whether a search may cross `link` from the device `from` to `to`. It is asked only while `to` is unreached,
 * and true reaches it, so a filter may also record how each device was reached. */
typedef bool (*nv_link_filter)(void *context, const nv_topology *topology, uint32_t from, uint32_t link,
                               uint32_t to);

/* Runs a search of devices to its end, taking each device's links in port order. A NULL filter allows all. */
void nv_search_links(nv_search *search, const nv_topology *topology, nv_link_filter filter, void *context);

/* By device: the hops from the nearest GPU, or NV_NONE. Release with free(). */
uint32_t *nv_hops_from_gpus(const nv_topology *topology);

#endif
