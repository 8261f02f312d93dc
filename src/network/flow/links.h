/* A wire is one direction of a bundle of links, as flows see it: a rate for payload, once headers, credits
 * and the mean cost of errors have taken their part. */
#ifndef NV_NETWORK_FLOW_LINKS_H
#define NV_NETWORK_FLOW_LINKS_H

#include "network/bundle.h"
#include "network/errors/arq.h"
#include "simgrid/flow_model.h"

/* What a wire has carried for one engine. */
typedef struct {
    double packets, payload_bytes, wire_bytes;
} nv_wire_load;

typedef struct {
    double payload_gbs;  /* 0 unless the link is up */
    double window_share; /* of the line rate, that credits and the replay buffer allow */
    nv_arq_means errors;
    nv_wire_load load, marked_load; /* since the link last changed */
} nv_wire_engine;

typedef struct {
    uint32_t bundle, direction;
    uint32_t model_link; /* shared by both directions of a half-duplex link */
    double model_gbs;    /* that link's rate */
    nv_odds odds;
    nv_wire_engine engines[NV_ENGINE_COUNT];
    nv_link_counters settled; /* of the whole bundle, up to the last change */
} nv_wire;

typedef struct {
    const nv_topology *topology;
    nv_flow_model *model;
    nv_bundling bundling;
    nv_link_condition *conditions; /* by bundle */
    uint32_t *wire_of;             /* by bundle and direction; NV_NONE until a route takes it */
    NV_ARRAY(nv_wire) wires;
} nv_wires;

void nv_wires_init(nv_wires *wires, const nv_topology *topology, const nv_link_condition *conditions,
                   nv_flow_model *model);
void nv_wires_free(nv_wires *wires);

/* An index into `wires`, which may move. */
uint32_t nv_wires_open(nv_wires *wires, uint32_t bundle, uint32_t direction);

/* No flow may be running. */
void nv_wires_change(nv_wires *wires, uint32_t link, const nv_link_condition *condition);

static inline uint32_t nv_wire_link(const nv_wires *wires, const nv_wire *wire)
{
    return wires->bundling.bundles.items[wire->bundle].link;
}

/* Refuses, by name, to carry `size_bytes` more if the result would depend on more than mean costs. */
bool nv_wires_admit(const nv_wires *wires, uint32_t wire, nv_engine engine, double size_bytes,
                    nv_error *error);

/* Books `share` of a message. */
void nv_wires_carry(nv_wires *wires, uint32_t wire, nv_engine engine, uint64_t size_bytes, double share);

/* The second books again, `repeats` times, all that was carried since the first. */
void nv_wires_mark(nv_wires *wires);
void nv_wires_repeat(nv_wires *wires, uint64_t repeats);

/* Error counts are expected values, rounded. */
void nv_wires_read(const nv_wires *wires, uint32_t link, uint32_t direction, nv_link_counters *counters);

#endif
