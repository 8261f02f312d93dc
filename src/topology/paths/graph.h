/* A topology arranged for searching: one layer per tier, with parallel links merged into edges. Edges and
 * components are made when they are first asked for. The nv_graph_ functions ask the first of each kind of
 * island (twins.h) in place of the others, so a cluster has those of one node and of the network. */
#ifndef NV_TOPOLOGY_PATHS_GRAPH_H
#define NV_TOPOLOGY_PATHS_GRAPH_H

#include "base/map.h"
#include "topology/paths/path.h"

/* Which links a search may take. */
typedef enum {
    NV_VIEW_WHOLE,  /* all, as built */
    NV_VIEW_USABLE, /* all but those marked unusable */
    NV_VIEW_COUNT
} nv_view;

/* All the links of one tier between a device and `peer`. */
typedef struct {
    uint32_t peer;
    nv_link_kind kind;
    int64_t delay_ps; /* the shortest */
    uint32_t links[NV_VIEW_COUNT];
    double out_gbs[NV_VIEW_COUNT], in_gbs[NV_VIEW_COUNT];
} nv_edge;

typedef struct {
    nv_edge *items; /* NULL until they are made */
    uint32_t count;
} nv_edges;

/* A set of devices that one tier's links connect: an NVLink domain, a host or a network. */
typedef struct {
    nv_indices members; /* in order */
    uint32_t forwarders;
} nv_component;

typedef struct nv_graph nv_graph;

/* Its tables are by device. */
typedef struct {
    const nv_graph *graph;
    nv_tier tier;
    nv_edges *edges;
    nv_component **component; /* NULL until nv_layer_component has been asked of a member */
    uint32_t *slot;           /* from then on: its index among its component's forwarders, or NV_NONE */
    uint32_t unusable_count;  /* of links */
} nv_layer;

/* The NVSwitches of one level that serve the same GPUs. */
typedef struct {
    nv_indices switches; /* in order */
    uint32_t above;      /* as nv_graph.group */
} nv_switch_group;

struct nv_graph {
    const nv_topology *topology;
    nv_island_twins twins;
    nv_layer layers[NV_TIER_COUNT];
    bool *unusable;           /* by link */
    uint32_t unusable_count;  /* in all layers */
    uint32_t *unusable_links; /* by nv_islander.island: how many inside it are */
    NV_ARRAY(nv_switch_group) groups;
    uint32_t *group;     /* by twin, from 1 in `groups`, or 0: that of a switch, or the one above a GPU */
    uint32_t *last_edge; /* scratch, by device */
};

/* Every link starts usable. `topology` must outlive the graph, which must not move. */
void nv_graph_init(nv_graph *graph, const nv_topology *topology);
void nv_graph_free(nv_graph *graph);

/* Turns a link to the other state, in NV_VIEW_USABLE, and voids pointers to edges. Components and switch
 * groups stay those of the whole machine. */
void nv_graph_set_usable(nv_graph *graph, uint32_t link, bool usable);

/* ---- A device's own edges and component ---- */

void nv_layer_make_edges(const nv_layer *layer, uint32_t device);

/* In the order of their first links. */
static inline const nv_edges *nv_layer_edges(const nv_layer *layer, uint32_t device)
{
    if (!layer->edges[device].items)
        nv_layer_make_edges(layer, device);
    return &layer->edges[device];
}

#define NV_EACH_EDGE(edge, layer, device)                                                                    \
    for (const nv_edge *(edge) = nv_layer_edges(layer, device)->items,                                       \
                       *edge##_end = (edge) + (layer)->edges[device].count;                                  \
         (edge) < edge##_end; (edge)++)

const nv_component *nv_layer_component(const nv_layer *layer, uint32_t device);

/* ---- Places ---- */

/* A device, or the first switch of a group. */
static inline uint32_t nv_graph_first(const nv_graph *graph, nv_place place)
{
    return nv_place_first(graph->topology, place);
}

/* A switch group counts as an NVSwitch. */
static inline nv_device_kind nv_graph_kind(const nv_graph *graph, nv_place place)
{
    return nv_device_at(graph->topology, nv_graph_first(graph, place)).kind;
}

/* As nv_place_device and nv_place_above. */
uint32_t nv_graph_device(const nv_graph *graph, nv_place place, uint32_t index);
nv_place nv_graph_above(const nv_graph *graph, nv_place place);
/* The group that a device is in, or NV_NONE. */
nv_place nv_graph_group(const nv_graph *graph, uint32_t device);

/* By place: the groups of the whole machine, numbered in the order that a search from the GPUs meets them. */
nv_map nv_graph_number_groups(const nv_graph *graph);

/* ---- Asked of twins ---- */

static inline bool nv_graph_is_damaged(const nv_graph *graph, uint32_t device)
{
    return graph->unusable_count > 0 && graph->unusable_links[graph->twins.devices[device].island] > 0;
}

/* The place to ask about the links of `tier` at `place`, and the view to ask in: its twin as built, unless
 * the network or some damage makes a difference. */
static inline nv_place nv_graph_stand_in(const nv_graph *graph, nv_tier tier, nv_place place, nv_view *view)
{
    uint32_t first = nv_graph_first(graph, place);
    if (tier == NV_TIER_NETWORK || (*view == NV_VIEW_USABLE && nv_graph_is_damaged(graph, first)))
        return place;
    *view = NV_VIEW_WHOLE;
    return place - first + graph->twins.devices[first].twin;
}

/* A device of the same component as `device`, in order; NV_NONE past the last. */
uint32_t nv_graph_member(const nv_graph *graph, nv_tier tier, uint32_t device, uint32_t index);

#define NV_EACH_MEMBER(member, graph, tier, device)                                                          \
    for (uint32_t member##_index = 0, member;                                                                \
         ((member) = nv_graph_member(graph, tier, device, member##_index)) != NV_NONE; member##_index++)

/* A component is known by its first member. */
static inline uint32_t nv_graph_component(const nv_graph *graph, nv_tier tier, uint32_t device)
{
    return nv_graph_member(graph, tier, device, 0);
}

/* Whether the device has a link of the tier. */
bool nv_graph_has(const nv_graph *graph, nv_tier tier, uint32_t device);

/* The rate of all of a device's links of one tier, away from it. */
double nv_graph_out_gbs(const nv_graph *graph, nv_view view, nv_tier tier, uint32_t device);

/* A GPU's NVLinks: all of them, or those that end on NVSwitches. */
uint32_t nv_graph_count_nvlinks(const nv_graph *graph, nv_view view, uint32_t gpu, bool to_switches_only);

#endif
