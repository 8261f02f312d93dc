/* A machine's actors: the state of its lanes, links, ports and services, and the signals between them. Any
 * actor may read any state, but only the owner writes it: lane.c, link.c, port.c, manager.c, monitor.c and
 * injector.c each hold one kind of owner.
 *
 * Links are brought up by class. Healthy links that are built alike share one nv_link_parts, which actors
 * train once. A link has parts of its own from the start if a fault names it or the monitor watches it, and
 * otherwise from the first signal that it gets in the timed part. */
#ifndef NV_SIM_ACTORS_ACTORS_H
#define NV_SIM_ACTORS_ACTORS_H

#include "base/random.h"
#include "sim/actors/agenda.h"
#include "sim/actors/event_log.h"
#include "sim/faults/fault.h"
#include "workload/skipping.h"

typedef enum {
    NV_ROLE_LANE,
    NV_ROLE_LINK,
    NV_ROLE_PORT, /* only switches have them */
    NV_ROLE_MANAGER,
    NV_ROLE_MONITOR,
    NV_ROLE_INJECTOR,
    NV_ROLE_COUNT,
} nv_role_kind;

/* Signals, by the role that takes them. For a lane, link or port, the element is the link. */
typedef enum {
    NV_LANE_ASSESS,      /* a fault on it began, changed or ended */
    NV_LANE_RECALIBRATE, /* about: the link's attempt */
    NV_LANE_RETRAIN,     /* about: the link's attempt */
    NV_LANE_LOCK,        /* about: the link's attempt */

    NV_LINK_POWER_ON,
    NV_LINK_ASSESS, /* a lane, a port or a fault changed */
    NV_LINK_REPAIRED,
    NV_LINK_FLAP_OUT,  /* about: an index into the link's sites */
    NV_LINK_FLAP_BACK, /* about: an index into the link's sites */
    NV_LINK_ESCALATE,  /* it reached its retry limit; about: whether it made progress since the last time */
    NV_LINK_DRAIN,
    NV_LINK_ISOLATE,
    NV_LINK_RETIRE, /* isolation of a link that the health monitor gave up */
    NV_LINK_READMIT,

    NV_PORT_ASSESS,
    NV_PORT_START,
    NV_PORT_CREDITED,
    NV_PORT_DRAIN,
    NV_PORT_ISOLATE,

    NV_MANAGER_SILENCE,  /* about: a link that fell silent one detection time ago */
    NV_MANAGER_WORN,     /* about: a link that the health monitor gave up */
    NV_MANAGER_DRAINING, /* about: a link that is up, and takes no new packets */
    NV_MANAGER_READY,    /* about: an isolated link that has retrained */
    NV_MANAGER_APPLY,    /* a drain has ended */

    NV_MONITOR_WATCH, /* about: the link */
    NV_MONITOR_START,
    NV_MONITOR_READ,

    NV_INJECTOR_PREPARE,
    NV_INJECTOR_START,
    NV_INJECTOR_BEGIN,  /* about: the fault */
    NV_INJECTOR_WORSEN, /* about: the fault */
    NV_INJECTOR_END,    /* about: the fault */
} nv_signal_kind;

typedef enum {
    NV_LANE_TRAINING,
    NV_LANE_LOCKED,
    NV_LANE_NOISY,
    NV_LANE_DEAD,
} nv_lane_state;

typedef struct {
    nv_random random;
    double ber;
    uint32_t attempt; /* of the link, for which it last trained */
    uint32_t burst;   /* the worst burst fault on it, or NV_NONE */
    nv_lane_state state;
} nv_lane_actor;

typedef enum {
    NV_LINK_STATE_DOWN,
    NV_LINK_STATE_TRAINING,
    NV_LINK_STATE_RECOVERING,
    NV_LINK_STATE_ACTIVE,
    NV_LINK_STATE_REDUCED,
} nv_link_state;

/* One fault on a link or one of its lanes, as the link keeps it. */
typedef struct {
    uint32_t fault;
    uint32_t lane; /* NV_NONE for all */
    uint32_t flaps;
    bool flapped_out;
} nv_site_state;

typedef struct {
    nv_link_state state;
    nv_random random;
    NV_ARRAY(nv_site_state) sites;
    uint64_t lanes_in_use;      /* a bit for each lane */
    uint32_t width;             /* how many those are */
    uint32_t attempt;           /* counts its trainings and recalibrations */
    uint32_t futile_recoveries; /* since it last made progress */
    const char *down_cause;     /* while it is down */
    const char *held_cause;     /* why it stays down until a repair, or NULL */
    bool draining, isolated;
    bool lanes_moved; /* this attempt works around a dead lane */
    bool dynamic;     /* faults or errors may change it during the timed part */
    bool in_outage;   /* silent after a flap, from which it will come back */
    bool watched;     /* the health monitor has been told of it */

    /* Its record over the timed part. */
    nv_recovery_layer layer; /* the highest that it needed */
    uint32_t recoveries, failed_recoveries, times_down;
    int64_t service_since_ps;
    int64_t silent_ps, isolated_ps; /* up to `service_since_ps` */
} nv_link_actor;

typedef enum {
    NV_PORT_ISOLATED,
    NV_PORT_STARTING, /* exchanging credits */
    NV_PORT_FORWARDING,
    NV_PORT_DRAINING,
    NV_PORT_DEAD,
} nv_port_state;

/* The state of the actors that make up one link. */
typedef struct {
    uint32_t trained_link; /* the link whose actors bring it up */
    uint32_t lane_count;   /* spares included */
    nv_link_actor link;
    nv_port_state ports[2]; /* by end */
    nv_lane_actor lanes[];
} nv_link_parts;

typedef struct {
    bool active, begun;
    uint32_t step; /* of its worsening */
    double rate;
} nv_fault_state;

typedef enum {
    NV_ROUTED,
    NV_ROUTED_DRAINING,
    NV_ROUTED_RETIRING, /* draining at the health monitor's request */
    NV_ROUTED_OUT,
} nv_routing_state;

typedef struct {
    uint8_t *routing;   /* an nv_routing_state for each link */
    nv_indices pending; /* links to take out or back at the next change of routes */
    nv_indices lost_gpus;
    uint32_t route_changes;
} nv_manager_actor;

typedef struct {
    uint32_t link;
    double bits, errors; /* at the start of the present reading */
} nv_watch;

typedef struct {
    NV_ARRAY(nv_watch) watches;
    bool reading_due;
    uint32_t quiet_readings;
    uint64_t events_read; /* the network's, at the last reading: counters move only with them */
} nv_monitor_actor;

typedef struct {
    const nv_topology *topology;
    nv_recovery recovery;
    const nv_faults *faults;
    uint64_t seed;
    nv_agenda *agenda;
    nv_paths *paths;
    nv_network *network; /* NULL while no traffic runs */
    bool timed;          /* false while the links are first brought up */
    nv_event_log log;

    /* By nv_condition_number. Those of a class must not change once trained, and are NULL if all its links
     * have their own. */
    NV_ARRAY(nv_link_parts *) parts;
    nv_manager_actor manager;
    nv_monitor_actor monitor;

    /* The fault injector's. */
    nv_fault_state *fault_states;
    uint32_t *device_faults; /* how many keep each device down */
    double *gpu_speeds;      /* by device: the share of its normal rate; NULL unless a fault is a gpu_slow */

    /* What the link actors have made of their links, and those of them that the scheduler has yet to read. */
    nv_link_conditions conditions;
    nv_indices changed_links;
    nv_disturbances disturbances; /* counted by the links and the injector; changes of routes are left out */
} nv_actors;

/* SimGrid must have started. The topology and the faults outlive the actors. */
nv_actors *nv_actors_create(const nv_topology *topology, const nv_faults *faults, uint64_t seed);
void nv_actors_free(nv_actors *actors);

/* In the scheduler actor: trains the links, and settles the faults that were there before the start. */
void nv_actors_bring_up(nv_actors *actors);
/* In the scheduler actor, after bring-up: begins the timed part, at time 0. */
void nv_actors_start(nv_actors *actors);

/* Signals a lane or a port of `link`; `part` is the lane's number or the port's end. Before the timed part,
 * any wait lasts a nanosecond: its length could not be observed, and SimGrid's clock is most precise near 0.
 */
void nv_actors_post_part(nv_actors *actors, int64_t delay_ps, nv_signal_kind what, uint32_t link,
                         uint32_t part, uint32_t about);

/* Signals a link, or with an `element` of 0 the manager, the monitor or the injector. */
static inline void nv_actors_post(nv_actors *actors, int64_t delay_ps, nv_signal_kind what, uint32_t element,
                                  uint32_t about)
{
    nv_actors_post_part(actors, delay_ps, what, element, 0, about);
}

/* Signals, at once, the ports at those ends of `link` that have one. */
void nv_actors_tell_ports(nv_actors *actors, uint32_t link, nv_signal_kind what);

static inline int64_t nv_actors_now_ps(const nv_actors *actors)
{
    return nv_agenda_now_ps(actors->agenda);
}

/* Add an entry to the event log at the present time. */
nv_log_entry *nv_actors_log(nv_actors *actors, nv_topic topic, const char *what);
nv_log_entry *nv_actors_log_link(nv_actors *actors, uint32_t link, const char *what);

static inline nv_link_parts *nv_link_parts_of(const nv_actors *actors, uint32_t link)
{
    return actors->parts.items[nv_condition_number(&actors->conditions, link)];
}

static inline nv_link_service nv_service_of(const nv_actors *actors, uint32_t link)
{
    return nv_condition_of(&actors->conditions, link)->service;
}

/* A link's state, for those who do not own it. */
static inline const nv_link_actor *nv_link_actor_of(const nv_actors *actors, uint32_t link)
{
    return &nv_link_parts_of(actors, link)->link;
}

static inline bool nv_link_uses_lane(const nv_link_actor *link, uint32_t lane)
{
    return (link->lanes_in_use >> lane & 1) != 0;
}

static inline bool nv_link_has_port(const nv_actors *actors, uint32_t link, uint32_t end)
{
    return nv_device_is_switch(
        nv_device_at(actors->topology, nv_link_at(actors->topology, link).ends[end]).kind);
}

static inline bool nv_link_is_up(const nv_link_actor *link)
{
    return link->state == NV_LINK_STATE_ACTIVE || link->state == NV_LINK_STATE_REDUCED;
}

static inline double nv_burst_mean_ber(nv_burst burst)
{
    return burst.ber > 0 ? burst.ber * burst.length_bits / (burst.length_bits + burst.gap_bits) : 0;
}

/* Whether every lane in use has locked for the link's present attempt. */
bool nv_link_lanes_locked(const nv_actors *actors, uint32_t link);

/* Whether the health monitor reads a link with this mean error rate. One far below its threshold could not
 * reach it, and is spared the readings. */
bool nv_monitor_watches(const nv_actors *actors, double mean_ber);

/* Each role's nv_role.handle. `self` is the nv_actors. */
bool nv_lane_handle(void *self, const nv_signal *signal);
bool nv_link_handle(void *self, const nv_signal *signal);
bool nv_port_handle(void *self, const nv_signal *signal);
bool nv_manager_handle(void *self, const nv_signal *signal);
bool nv_monitor_handle(void *self, const nv_signal *signal);
bool nv_injector_handle(void *self, const nv_signal *signal);

#endif
