/* One leg of a route as it is being built. Only routes.c and routing/detours.c use this. */
#ifndef NV_NETWORK_ROUTING_LEG_H
#define NV_NETWORK_ROUTING_LEG_H

#include "network/routes.h"

typedef struct {
    nv_routes *routes;
    const nv_topology *topology;
    nv_leg leg;
    uint32_t next_leg_step; /* the first step of the following leg, or NV_NONE */
    bool crosses_gpus;      /* it keeps to the links between GPUs, and those on the way forward */
    bool has_detours;       /* each half of a detour gets half of the virtual channels */
    uint32_t traffic_class;
    uint64_t flow_hash;
    uint32_t too_narrow; /* a link short of virtual channels, or NV_NONE */

    uint32_t number;  /* in routes->legs: legs with the same number share their steps */
    nv_map own_steps; /* by place: those that depend on `flow_hash`, and so are not shared */
    bool used_hash;   /* whether the step being built is one of them */
} nv_leg_builder;

/* Returns the leg's first step, and sets its `number`. The leg's end must be within reach of `from`. */
uint32_t nv_leg_build(nv_leg_builder *builder, nv_place from);

/* The hops from a device to the leg's end, or NV_NONE. */
uint32_t nv_leg_distance(const nv_leg_builder *builder, uint32_t device);

/* The channel like `like` that the builder's class takes with this many turns ahead, or NV_NONE on a last
 * hop. */
uint32_t nv_leg_channel(const nv_leg_builder *builder, nv_channel like, uint32_t turns);

/* Copies `step.hop_count` hops, and returns the new step. */
uint32_t nv_routes_add_step(nv_routes *routes, nv_route_step step, const nv_hop *hops);

#endif
