/* A machine as its actors see it: the state of every lane, link and port, and the signals between them.
 * Any actor may read any state, but only the owner writes it. Each actor_*.c file is one owner. */
#ifndef NV_SIM_ACTORS_WORLD_H
#define NV_SIM_ACTORS_WORLD_H

#include "base/random.h"
#include "sim/actors/agenda.h"
#include "sim/actors/journal.h"
#include "sim/faults/fault.h"

typedef enum {
    NV_ROLE_LANE,
    NV_ROLE_LINK,
    NV_ROLE_PORT, /* numbered 2 * link + end; only switches have them */
    NV_ROLE_MANAGER,
    NV_ROLE_MONITOR,
    NV_ROLE_INJECTOR,
    NV_ROLE_COUNT,
} nv_role_kind;

/* Signals, by the role that takes them. A comment gives the meaning of `about`. */
typedef enum {
    NV_LANE_ASSESS,      /* a fault on it began, changed or ended */
    NV_LANE_RECALIBRATE, /* these three: the link's attempt */
    NV_LANE_RETRAIN,
    NV_LANE_LOCK,

    NV_LINK_POWER_ON,
    NV_LINK_ASSESS, /* a lane, a port or a fault changed */
    NV_LINK_REPAIRED,
    NV_LINK_FLAP_OUT, /* these two: the strike */
    NV_LINK_FLAP_BACK,
    NV_LINK_ESCALATE, /* whether the link has carried anything new since it last escalated */
    NV_LINK_ISOLATE,
    NV_LINK_RETIRE, /* as the last, for a link that the health monitor gave up */
    NV_LINK_READMIT,

    NV_PORT_ASSESS,
    NV_PORT_START,
    NV_PORT_CREDITED,
    NV_PORT_DRAIN,
    NV_PORT_ISOLATE,

    NV_MANAGER_SILENCE, /* these three: the link */
    NV_MANAGER_WORN,
    NV_MANAGER_READY,
    NV_MANAGER_APPLY,

    NV_MONITOR_WATCH, /* the link */
    NV_MONITOR_START,
    NV_MONITOR_READ,

    NV_INJECTOR_PREPARE,
    NV_INJECTOR_START,
    NV_INJECTOR_BEGIN, /* these three: the fault */
    NV_INJECTOR_WORSEN,
    NV_INJECTOR_END,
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
    uint32_t link;
    uint32_t attempt; /* of the link, for which it last trained */
    uint32_t burst;   /* the worst such fault on it, or NV_NONE */
    uint8_t state;    /* an nv_lane_state */
    bool in_use;      /* the link's to write */
} nv_lane_actor;

typedef enum {
    NV_LINK_STATE_DOWN,
    NV_LINK_STATE_TRAINING,
    NV_LINK_STATE_RECOVERING,
    NV_LINK_STATE_ACTIVE,
    NV_LINK_STATE_REDUCED,
} nv_link_state;

typedef struct {
    nv_link_state state;
    nv_random random;
    uint32_t first_lane, lane_count; /* spares included */
    uint32_t first_strike;
    uint32_t width;
    uint32_t attempt;       /* counts its trainings and recalibrations */
    uint32_t futile;        /* recoveries since it last made progress */
    const char *down_cause; /* while it is down */
    const char *held_cause; /* why it stays down until a repair, or NULL */
    bool isolated;
    bool lanes_moved; /* this attempt works around a dead lane */
    bool dynamic;     /* faults or errors may change it during the timed part */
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

/* One fault on one link or lane. A link's strikes are chained. */
typedef struct {
    uint32_t fault, lane, next;
    uint32_t flaps; /* these two are the link's to write */
    bool flapped_out;
} nv_strike;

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
    const nv_recovery_spec *recovery;
    const nv_faults *faults;
    nv_agenda *agenda;
    nv_paths *paths;
    nv_network *network; /* NULL while no traffic runs */
    bool timed;          /* false while the links are first brought up */
    nv_journal journal;

    nv_lane_actor *lanes;
    nv_link_actor *links;
    uint8_t *ports; /* each an nv_port_state */
    nv_manager_actor manager;
    nv_monitor_actor monitor;

    /* The fault injector's. */
    nv_fault_state *fault_states;
    NV_ARRAY(nv_strike) strikes;
    uint32_t *device_faults; /* how many keep each device down */

    /* What the link actors have made of their links, and those of them that the scheduler has yet to read. */
    nv_link_condition *conditions;
    nv_indices changed_links;
} nv_world;

/* SimGrid must have started. The topology and the faults outlive the world. */
nv_world *nv_world_create(const nv_topology *topology, const nv_faults *faults, uint64_t seed);
void nv_world_free(nv_world *world);

/* These two run in the scheduler actor. The first trains every link and settles the faults that were there
 * before the start. The second begins the timed part, at time 0. */
void nv_world_bring_up(nv_world *world);
void nv_world_start(nv_world *world);

/* Before the timed part, any wait lasts a nanosecond: its length could not be observed, and SimGrid's clock
 * is most precise near 0. */
void nv_world_post(nv_world *world, int64_t delay_ps, nv_signal_kind what, uint32_t element, uint32_t about);

static inline int64_t nv_world_now_ps(const nv_world *world)
{
    return nv_agenda_now_ps(world->agenda);
}

/* These add to the journal at the present time, and may return NULL. */
nv_log_entry *nv_world_log(nv_world *world, nv_topic topic, const char *what);
nv_log_entry *nv_world_log_link(nv_world *world, uint32_t link, const char *what);

/* Declares `strike` and visits those on a link whose fault is active. */
#define NV_EACH_ACTIVE_STRIKE(strike, world, link)                                                           \
    for (nv_strike * (strike) = nv_active_strike(world, (world)->links[link].first_strike); (strike);        \
         (strike) = nv_active_strike(world, (strike)->next))
nv_strike *nv_active_strike(const nv_world *world, uint32_t first);

static inline bool nv_link_has_port(const nv_world *world, uint32_t link, uint32_t end)
{
    return nv_device_is_switch(world->topology->devices[world->topology->links[link].ends[end]].kind);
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
bool nv_link_lanes_locked(const nv_world *world, uint32_t link);

/* The actors, as nv_role.handle. `self` is the world. */
bool nv_lane_handle(void *self, const nv_signal *signal);
bool nv_link_handle(void *self, const nv_signal *signal);
bool nv_port_handle(void *self, const nv_signal *signal);
bool nv_manager_handle(void *self, const nv_signal *signal);
bool nv_monitor_handle(void *self, const nv_signal *signal);
bool nv_injector_handle(void *self, const nv_signal *signal);

#endif
