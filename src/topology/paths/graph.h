/* A topology arranged for searching: one layer per tier, with parallel links merged into edges. */
#ifndef NV_TOPOLOGY_PATHS_GRAPH_H
#define NV_TOPOLOGY_PATHS_GRAPH_H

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

/* A component is a set of devices that the tier's links connect: an NVLink domain, a host or a network. */
typedef struct {
    nv_edge *edges;
    uint32_t *first_edge;   /* by device, and one more */
    uint32_t *component;    /* by device */
    uint32_t *slot;         /* by device: its index among its component's forwarders, or NV_NONE */
    uint32_t *members;      /* devices, by component and then in order */
    uint32_t *first_member; /* by component, and one more */
    uint32_t *slot_count;   /* by component */
    uint32_t component_count;
    uint32_t unusable_count; /* of links */
} nv_layer;

typedef struct {
    const nv_topology *topology;
    nv_layer layers[NV_TIER_COUNT];
    bool *unusable;          /* by link */
    uint32_t unusable_count; /* in all layers */
    uint32_t *place_devices; /* by place and then in order */
    uint32_t *first_device;  /* by place, and one more */
    nv_indices above;        /* by place: the switch group one level up, or NV_NONE */
    nv_place *group;         /* by device: the switch group it is in, or NV_NONE */
} nv_graph;

/* Every link starts usable. `topology` must outlive the graph. */
void nv_graph_init(nv_graph *graph, const nv_topology *topology);
void nv_graph_free(nv_graph *graph);

/* Turns a link to the other state, in NV_VIEW_USABLE. Components and switch groups stay those of the whole
 * machine. */
void nv_graph_set_usable(nv_graph *graph, uint32_t link, bool usable);

/* A GPU's NVLinks: all of them, or those that end on NVSwitches. */
uint32_t nv_graph_count_nvlinks(const nv_graph *graph, nv_view view, uint32_t gpu, bool to_switches_only);

/* The rate of all of a device's links in one layer, away from it. */
double nv_layer_out_gbs(const nv_layer *layer, nv_view view, uint32_t device);

/* Loops over a device's edges, in the order of their first links. */
#define NV_EACH_EDGE(edge, layer, device)                                                                    \
    for (const nv_edge *(edge) = (layer)->edges + (layer)->first_edge[device];                               \
         (edge) < (layer)->edges + (layer)->first_edge[(device) + 1]; (edge)++)

/* Whether the device has a link in the layer. */
static inline bool nv_layer_has(const nv_layer *layer, uint32_t device)
{
    return layer->first_edge[device + 1] > layer->first_edge[device];
}

/* The devices in the same component as `device`, itself included. */
static inline const uint32_t *nv_layer_members(const nv_layer *layer, uint32_t device, uint32_t *count)
{
    const uint32_t *first = &layer->first_member[layer->component[device]];
    *count = first[1] - first[0];
    return layer->members + first[0];
}

/* Loops over pointers to the same. */
#define NV_EACH_MEMBER(member, layer, device)                                                                \
    for (const uint32_t *(member) = (layer)->members + (layer)->first_member[(layer)->component[device]];    \
         (member) < (layer)->members + (layer)->first_member[(layer)->component[device] + 1]; (member)++)

/* A device, or the first switch of a group. */
static inline uint32_t nv_graph_first(const nv_graph *graph, nv_place place)
{
    return graph->place_devices[graph->first_device[place]];
}

/* The devices of a place: one device, or the switches of a group. */
static inline const uint32_t *nv_graph_place(const nv_graph *graph, nv_place place, uint32_t *count)
{
    const uint32_t *first = &graph->first_device[place];
    *count = first[1] - first[0];
    return graph->place_devices + first[0];
}

/* A switch group counts as an NVSwitch. */
static inline nv_device_kind nv_graph_kind(const nv_graph *graph, nv_place place)
{
    return place < graph->topology->device_count ? nv_device_at(graph->topology, place).kind
                                                 : NV_DEVICE_NVSWITCH;
}

#endif
