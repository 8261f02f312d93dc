/* Routing rules: how a device chooses among its links that lead equally well to a destination. A rule is
 * asked when a route is built; only one with detours is also asked for each packet. To add one, define
 * nv_routing_NAME in a file of this folder and add its row to NV_ROUTING_RULES in hardware/link.h. */
#ifndef NV_NETWORK_ROUTING_RULE_H
#define NV_NETWORK_ROUTING_RULE_H

#include "topology/paths/path.h"

/* A link that takes a packet one hop closer to the end of its leg. */
typedef struct {
    uint32_t link;
    uint32_t from, to; /* devices */
    bool ends_leg;
} nv_candidate;

typedef struct {
    nv_paths *paths;
    nv_leg leg;
    uint64_t flow_hash;             /* of the connection; only a `per_connection` rule may use it */
    const nv_candidate *candidates; /* by far device, then by link */
    uint32_t count;                 /* at least 2 */
} nv_routing_query;

/* What a packet at a fork knows of one way to its destination. */
typedef struct {
    double queue_packets; /* ahead of it on the first link */
    uint32_t hops;
} nv_route_cost;

/* Whether a rule routes across the GPUs of a mesh. Otherwise they relay by one path
 * (topology/paths/relays.h). */
typedef enum {
    NV_MESH_NEVER,
    NV_MESH_IF_GPUS_FORWARD,
    NV_MESH_ALWAYS,
} nv_mesh_routing;

typedef struct nv_routing_rule {
    /* Returns the index of the one candidate that the route takes. If NULL, the route keeps them all and the
     * arbiter chooses for each packet; that loads identical links evenly, so they may be bundled. */
    uint32_t (*choose)(const nv_routing_query *query);
    bool per_connection;       /* connections to one destination may get different routes */
    bool keeps_parallel_links; /* to the device that `choose` picks */
    bool stripes; /* the links that are kept take equal shares, and none is passed over for being busy */
    nv_mesh_routing mesh;
    /* Whether a packet goes by the waypoint that was drawn for it (detours.h); NULL for shortest paths only.
     */
    bool (*takes_detour)(nv_route_cost minimal, nv_route_cost detour);
    /* Fails with the cause if the links of this kind cannot follow the rule; NULL if any can. */
    bool (*fits)(const nv_topology *topology, nv_link_kind kind, nv_error *error);
} nv_routing_rule;

#define NV_DECLARE_RULE(NAME, name) extern const nv_routing_rule nv_routing_##name;
NV_ROUTING_RULES(NV_DECLARE_RULE)

static inline const nv_routing_rule *nv_routing_rule_of(const nv_link_spec *spec)
{
#define NV_RULE_ADDRESS(NAME, name) &nv_routing_##name,
    static const nv_routing_rule *const rules[] = {NV_ROUTING_RULES(NV_RULE_ADDRESS)};
    return rules[spec->routing];
}

#endif
