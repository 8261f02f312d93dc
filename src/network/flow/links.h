/* The links of the flow model. Each is one direction of a bundle, reduced to a rate for payload once headers,
 * credits and the mean cost of errors have taken their part. A `member` is a link of the topology. */
#ifndef NV_NETWORK_FLOW_LINKS_H
#define NV_NETWORK_FLOW_LINKS_H

#include "network/bundle.h"
#include "network/errors/arq.h"
#include "simgrid/flow_model.h"

/* What a link has carried for one engine. */
typedef struct {
    double packets, payload_bytes, wire_bytes;
} nv_flow_load;

typedef struct {
    double payload_gbs;  /* 0 unless the link is up */
    double window_share; /* of the line rate, that credits and the replay buffer allow */
    nv_arq_means errors;
    nv_flow_load load, marked_load; /* since the link last changed */
} nv_engine_flows;

typedef struct {
    uint32_t bundle, direction;
    uint32_t model_link; /* shared by both directions of a half-duplex link */
    double model_gbs;    /* that link's rate */
    const nv_error_model *error_model;
    nv_engine_flows engines[NV_ENGINE_COUNT];
    nv_link_counters past_counters; /* of the whole bundle, up to the last change */
} nv_flow_link;

typedef struct {
    const nv_topology *topology;
    nv_flow_model *model;
    nv_bundling bundling;
    nv_error_models error_models;
    nv_link_conditions conditions; /* a bundle's is its first member's */
    uint32_t *index_of;            /* by bundle and direction; NV_NONE until a route takes it */
    NV_ARRAY(nv_flow_link) all;
} nv_flow_links;

/* `conditions` is copied. Its topology and `model` outlive the links. */
void nv_flow_links_init(nv_flow_links *links, const nv_link_conditions *conditions, nv_flow_model *model);
void nv_flow_links_free(nv_flow_links *links);

/* Returns an index into `all`, which may move. */
uint32_t nv_flow_links_open(nv_flow_links *links, uint32_t bundle, uint32_t direction);

/* Call only while no flow is running. */
void nv_flow_links_change(nv_flow_links *links, uint32_t member, const nv_link_condition *condition);

/* The first member of its bundle. */
static inline uint32_t nv_flow_link_member(const nv_flow_links *links, const nv_flow_link *link)
{
    return links->bundling.bundles.items[link->bundle].link;
}

static inline const nv_link_condition *nv_flow_link_condition(const nv_flow_links *links,
                                                              const nv_flow_link *link)
{
    return nv_condition_of(&links->conditions, nv_flow_link_member(links, link));
}

/* Refuses, by name, to carry `size_bytes` more if the result would depend on more than mean costs. */
bool nv_flow_links_admit(const nv_flow_links *links, uint32_t link, nv_engine engine, double size_bytes,
                         nv_error *error);

/* Counts `share` of a message of `size_bytes` as carried. */
void nv_flow_links_carry(nv_flow_links *links, uint32_t link, nv_engine engine, uint64_t size_bytes,
                         double share);

/* nv_flow_links_repeat counts again, `repeats` times, all that was carried since nv_flow_links_mark. */
void nv_flow_links_mark(nv_flow_links *links);
void nv_flow_links_repeat(nv_flow_links *links, uint64_t repeats);

/* Error counts are expected values, rounded. */
void nv_flow_links_read(const nv_flow_links *links, uint32_t member, uint32_t direction,
                        nv_link_counters *counters);

#endif
