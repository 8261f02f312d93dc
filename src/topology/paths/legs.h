/* Shortest paths within one tier. A search covers only the forwarding devices of one component, and
 * destinations that are attached alike, such as the NICs of a leaf, share it. */
#ifndef NV_TOPOLOGY_PATHS_LEGS_H
#define NV_TOPOLOGY_PATHS_LEGS_H

#include "topology/paths/graph.h"

/* All the shortest paths between two places, taken together. */
typedef struct {
    uint32_t hops;      /* NV_NONE if there is no path */
    double rate_gbs;    /* over all shortest paths together */
    int64_t latency_ps; /* of the links and the devices between them */
    uint32_t cpus;      /* that one of the paths crosses, between two devices that do not forward */
} nv_span;

typedef struct nv_legs nv_legs;

/* `graph` outlives the result. */
nv_legs *nv_legs_create(const nv_graph *graph);
void nv_legs_free(nv_legs *legs);
const nv_graph *nv_legs_graph(const nv_legs *legs);

/* Call when a link of `tier` has become usable or unusable. */
void nv_legs_forget(nv_legs *legs, nv_tier tier);

/* Crosses only devices that forward. The first call for a destination searches; later ones look up. */
nv_span nv_legs_measure(nv_legs *legs, nv_view view, nv_tier tier, nv_place from, nv_place to);

/* Whether one leg joins the two places. */
static inline bool nv_legs_join(nv_legs *legs, nv_view view, nv_tier tier, nv_place from, nv_place to)
{
    return nv_legs_measure(legs, view, tier, from, to).hops != NV_NONE;
}

/* An edge, in one view. */
typedef struct {
    uint32_t peer; /* NV_NONE, with no links, if there is no such edge */
    nv_link_kind kind;
    uint32_t links;
    double out_gbs;
} nv_first_edge;

/* The first edge of one shortest path between two different devices. */
nv_first_edge nv_legs_step(nv_legs *legs, nv_view view, nv_tier tier, uint32_t from, uint32_t to);

/* The NVLinks that one leg offers between two different GPUs: their own, or those into their switches. */
uint32_t nv_legs_count_nvlinks(nv_legs *legs, nv_view view, uint32_t from, uint32_t to);

/* The legs that `paths` is built on, and owns. For use within topology/. */
nv_legs *nv_paths_legs(nv_paths *paths);

#endif
