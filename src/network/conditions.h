/* The state of each link, as the network is told it. Links that are built alike share one entry until
 * something happens to one of them. */
#ifndef NV_NETWORK_CONDITIONS_H
#define NV_NETWORK_CONDITIONS_H

#include "base/map.h"
#include "topology/topology.h"

/* Gilbert-Elliott bursts: a link is in a burst for `length_bits` at a time, `gap_bits` apart, on average. */
typedef struct {
    double ber; /* inside a burst; 0 for no bursts */
    double length_bits, gap_bits;
} nv_burst;

typedef enum {
    NV_LINK_SILENT, /* not trained, recovering or dead: its packets wait in its buffers */
    NV_LINK_UP,
    NV_LINK_ISOLATED, /* out of the routes: its packets go back to their senders */
    NV_LINK_DRAINING, /* out of the routes, but it still sends what is queued or has no other way on */
} nv_link_service;

static inline bool nv_link_carries(nv_link_service service)
{
    return service == NV_LINK_UP || service == NV_LINK_DRAINING;
}

/* What a link's actors have made of it. Zeroed, it carries nothing. */
typedef struct {
    nv_link_service service;
    uint32_t lanes;
    double rate_lost; /* the share of those lanes' rate */
    double ber;       /* the mean over its live lanes */
    nv_burst burst;
    bool may_change; /* an actor may change it during the run, unprompted, so it is never bundled */
} nv_link_condition;

typedef struct {
    const nv_link_spec *spec;
    nv_link_condition condition;
} nv_condition_entry;

/* A class is the links that have the same spec, and switches at the same ends. */
typedef struct {
    const nv_topology *topology;
    NV_ARRAY(nv_condition_entry) entries; /* one for each class, and then those of single links */
    uint32_t class_count;
    uint32_t *classes; /* by stored link */
    nv_map own_entries;
} nv_link_conditions;

/* All zeroed. `topology` outlives the result. */
nv_link_conditions nv_link_conditions_create(const nv_topology *topology);
nv_link_conditions nv_link_conditions_copy(const nv_link_conditions *conditions);
void nv_link_conditions_free(nv_link_conditions *conditions);

static inline uint32_t nv_condition_number(const nv_link_conditions *conditions, uint32_t link)
{
    uint32_t own = conditions->own_entries.count > 0 ? nv_map_get(&conditions->own_entries, link) : NV_NONE;
    return own != NV_NONE ? own
                          : conditions->classes[nv_locate_link(&conditions->topology->parts, link).stored];
}

static inline bool nv_shares_condition(const nv_link_conditions *conditions, uint32_t link)
{
    return nv_condition_number(conditions, link) < conditions->class_count;
}

static inline const nv_link_condition *nv_condition_of(const nv_link_conditions *conditions, uint32_t link)
{
    return &conditions->entries.items[nv_condition_number(conditions, link)].condition;
}

/* Gives the link a copy of its class's entry, unless it has its own. That may move the other entries. */
nv_link_condition *nv_own_condition(nv_link_conditions *conditions, uint32_t link);

#endif
