/* Routing rules: how a device chooses among its links that lead equally well to a destination. A rule is
 * asked when a route is built, never for a packet. To add one, define nv_routing_NAME in a file of this
 * folder and add its row to NV_ROUTING_RULES in hardware/link.h. */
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

typedef struct {
    /* Returns the index of the one candidate that the route takes. If NULL, the route keeps them all and the
     * arbiter chooses for each packet; that loads like links alike, so they may be bundled. */
    uint32_t (*choose)(const nv_routing_query *query);
    bool per_connection; /* connections to one destination may get different routes */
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
