/* Routes as a graph of steps. A packet at a step takes any one of its hops, crosses that hop's channel and
 * is at the hop's next step. Routes to the same destination share their steps.
 *
 * No route can deadlock. Devices have a fixed order, with endpoints lowest, and a route that turns upward
 * after going down moves to a lower-numbered virtual channel there, so no cycle of waiting can close. */
#ifndef NV_NETWORK_ROUTES_H
#define NV_NETWORK_ROUTES_H

#include "base/intern.h"
#include "network/bundle.h"

enum {
    NV_CLASS_CHANNELS = 1024 /* class c numbers its virtual channels from c times this */
};

/* One virtual channel of one direction of a bundle. */
typedef struct {
    uint32_t bundle;
    uint32_t direction;
    uint32_t virtual_channel;
    uint32_t sibling; /* the next channel of the same bundle, or NV_NONE */
} nv_channel;

typedef struct {
    uint32_t channel;
    uint32_t next_step; /* NV_NONE at the destination */
} nv_hop;

/* Read its hops with nv_hop_of. A device has the same channels toward many destinations, and like devices
 * have the same next steps, so each is a list that steps share. */
typedef struct {
    uint32_t channels;   /* where its list begins in nv_channel_lists */
    uint32_t next_steps; /* where its list begins in nv_routes.next_steps */
    uint32_t hop_count;
    uint32_t arbiter;  /* numbered from 0; steps that choose among the same channels share one */
    uint16_t turns[2]; /* the most down-to-up turns ahead, for a packet that came up [0] or down [1] */
} nv_route_step;

/* A way to or from a waypoint of a detour (routing/detours.h). */
typedef struct {
    uint32_t waypoint;
    uint32_t step; /* NV_NONE if there is no way, or no need of one */
    uint32_t hops;
} nv_way;

/* A step at which each packet is sent on to another: a fork or a waypoint. */
typedef struct {
    const struct nv_routing_rule *rule; /* of a fork; NULL at a waypoint */
    uint32_t waypoint;
    nv_way minimal;
    uint32_t first_way_out, way_out_count;
} nv_junction;

typedef struct {
    nv_indices waypoints[NV_TIER_COUNT + 1]; /* devices: by tier, and then those of a mesh */
    NV_ARRAY(nv_way) ways;
    NV_ARRAY(nv_junction) junctions;
    nv_map junction_of_step;
    nv_map known; /* what has been built since the routes last changed */
} nv_detours;

/* The arrays may move in nv_routes_find. */
typedef struct {
    nv_paths *paths;
    const nv_bundling *bundling;
    NV_ARRAY(nv_channel) channels;
    nv_indices next_steps;
    nv_map next_steps_by_hash;
    NV_ARRAY(nv_route_step) steps;
    uint32_t *first_channel; /* by bundle, or NV_NONE */
    uint64_t seed;
    nv_interner arbiters;           /* keyed by their channels */
    nv_interner legs;               /* keyed by all that decides a leg's steps */
    nv_map known_steps;             /* by leg and place */
    const uint32_t *heights;        /* nv_paths_heights: the fixed order */
    NV_ARRAY(uint32_t *) mesh_hops; /* to some GPUs, by device, over links between GPUs */
    nv_map mesh_hops_to;            /* by such a GPU: its place in `mesh_hops` */
    nv_detours detours;
} nv_routes;

/* One connection's route. */
typedef struct {
    nv_path path;
    uint32_t step;         /* the first */
    uint32_t first_way_on; /* in detours.ways, by waypoint; NV_NONE without detours */
    uint64_t flow_hash;    /* what ECMP hashes: the same for this connection and seed in every back end */
    /* The sender's own latency, and the whole. A switch group that sends paid its own on the way in. */
    int64_t source_latency_ps, latency_ps;
} nv_route;

/* The channels of each arbiter, end to end. */
static inline const uint32_t *nv_channel_lists(const nv_routes *routes)
{
    return (const void *)routes->arbiters.bytes.items;
}

/* `hop` is below the step's hop_count. */
static inline nv_hop nv_hop_of(const nv_routes *routes, const nv_route_step *step, uint32_t hop)
{
    return (nv_hop){nv_channel_lists(routes)[step->channels + hop],
                    routes->next_steps.items[step->next_steps + hop]};
}

/* nv_hop_of, for a step known by its index. */
static inline nv_hop nv_step_hop(const nv_routes *routes, uint32_t step, uint32_t hop)
{
    return nv_hop_of(routes, &routes->steps.items[step], hop);
}

/* The way that a hop crosses: 2 * its bundle + its direction. */
static inline uint32_t nv_way_of(const nv_routes *routes, nv_hop hop)
{
    const nv_channel *channel = &routes->channels.items[hop.channel];
    return 2 * channel->bundle + channel->direction;
}

/* `paths` and `bundling` outlive the routes. */
nv_routes nv_routes_create(nv_paths *paths, const nv_bundling *bundling, uint64_t seed);
void nv_routes_free(nv_routes *routes);

/* Routes connection number `connection`, between two different places, over the links that are usable now. It
 * fails as nv_paths_find does, or if the route needs more virtual channels than a link has. */
bool nv_routes_find(nv_routes *routes, const nv_path_request *request, uint32_t connection, nv_route *route,
                    nv_error *error);

/* The same, along `route->path`, which may be only some of the legs that nv_paths_find gave for the request.
 */
bool nv_routes_follow(nv_routes *routes, const nv_path_request *request, uint32_t connection, nv_route *route,
                      nv_error *error);

/* Call when the usable links have changed, so that later routes are built afresh.
 * Old steps stay valid, for the packets that are on them. */
void nv_routes_forget(nv_routes *routes);
/* Also drops the old steps, for a caller that has no use for them. The channels stay. */
void nv_routes_clear(nv_routes *routes);

#endif
