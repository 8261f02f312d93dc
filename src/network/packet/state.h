/* The packet scheduler's state, shared by its parts and by nothing outside network/packet/.
 *
 * Output queues are first in, first out, so a packet's departure time is known the moment that it joins one.
 * The scheduler books the departure then, along with the credit return that it causes, and so needs one event
 * a hop. A packet is stored in a queue only if that time is unknown: its link is down, or the credits that it
 * needs are held by packets that are not booked either. */
#ifndef NV_NETWORK_PACKET_STATE_H
#define NV_NETWORK_PACKET_STATE_H

#include "base/limits.h"
#include "base/pool.h"
#include "network/errors/arq.h"
#include "network/packet/fabric.h"
#include "network/packet/flow_control/dcqcn.h"
#include "network/packet/flow_control/window.h"
#include "network/packet/port/packet_ring.h"
#include "network/packet/wheel.h"
#include "network/routes.h"

enum {
    NV_DEFERRED_RETURNS = 32
};

/* The part of an output port that every packet touches, kept small and apart for the cache's sake. The port
 * reserves credits for a run of equal packets that will meet no error. Those are sent from here alone, and
 * the port's credits and counters catch up when the fast path is closed. */
typedef struct {
    int64_t free_ps;      /* when all that is booked has been sent; valid in the physical channel only */
    uint32_t shares_with; /* the physical channel, or NV_NONE if this is it */
    uint32_t reserved;    /* how many more packets may go */
    uint32_t size_code, credit_bytes, serialize_ps, latency_ps; /* of each */
} nv_fast_path;

/* The credits that a channel's far end is gathering. */
typedef struct {
    int64_t left_ps;      /* when the last of their packets leaves it */
    uint32_t limit_bytes; /* beyond which they go back; 0 while the port is short of credit or has a queue */
    uint32_t room_bytes;  /* what is left of that */
} nv_credit_batch;

/* Credits on their way back that have yet to be entered in their port's window: see credits.h. */
typedef struct {
    uint32_t count;
    uint32_t channels[NV_DEFERRED_RETURNS];
    nv_credit_return returns[NV_DEFERRED_RETURNS]; /* each at the time that it sets out */
} nv_deferred_returns;

/* Round robin among the channels of a route step. */
typedef struct {
    int64_t last_start_ps;        /* when the packet that it placed last starts */
    uint32_t cursor;              /* the hop to try next */
    uint32_t foreseen_cursor;     /* for prefetch.h: the cursor after the packets that it has looked at */
    uint32_t channels, hop_count; /* as in each of its steps */
} nv_arbiter;

/* What forwarding needs of an nv_route_step, beside its arbiter. A large machine has many steps in use, and
 * at this size they stay in the cache. */
typedef struct {
    uint32_t arbiter, next_steps;
} nv_forwarding_entry;

/* What a packet or train of one size costs on one port. */
typedef struct {
    uint32_t size_code; /* 0 if the rest is stale */
    uint32_t credit_bytes;
    nv_framing framing;
    int64_t serialize_ps; /* at the line rate of the whole bundle */
    int64_t occupy_ps;    /* how long it holds the bundle: longer, if a small buffer slows a train */
    int64_t span_ps;      /* from its first bit to its last */
} nv_send_cost;

typedef struct {
    uint64_t packets, payload_bytes;
    double wire_bytes;
    int64_t busy_ps, stall_ps;
} nv_packet_totals;

/* The sending end of one channel. What a credit return touches comes first, to share a cache line. */
typedef struct {
    nv_window credits;
    int64_t return_delay_ps;    /* `credit_delay_ps`, stretched for trains as the window is */
    uint32_t full_batch_bytes;  /* the limit of a batch while credits are plentiful */
    uint32_t unbatched_returns; /* still to come one by one, because the port lately ran short */

    /* For doubt.h: what trains did in the far end's buffer. */
    double waiting_byte_ps;
    int64_t longest_wait_ps;
    uint32_t next_channel; /* by which the last one left it, or NV_NONE */
    bool fans_out;         /* they have left by different channels */

    nv_packet_ring queue; /* of those that cannot be booked yet */
    int64_t queue_bytes;
    int64_t blocked_since_ps; /* of its head */
    int64_t wake_ps;          /* of the next NV_EVENT_CREDITS, or NV_NEVER */

    int64_t window_bytes; /* the far end's buffer, stretched for trains */
    uint32_t reserved;    /* packets that the fast path was opened for; 0 while it is closed */
    nv_link_service service;
    bool may_fail;       /* with packets on it, which are therefore checked when they arrive */
    bool at_retry_limit; /* it sends no more, and NV_EVENT_RETRY_LIMIT is on its way */
    bool marks_ecn;
    bool stripes;   /* its routing gives it an equal share of packets, however busy it is */
    uint32_t epoch; /* the times that the link has lost what was on it, modulo NV_EPOCHS */
    uint32_t width; /* links in the bundle */
    const nv_link_spec *spec;
    double rate_gbs;         /* of one link */
    int64_t latency_ps;      /* across the link and the device at its end */
    int64_t credit_delay_ps; /* from a packet leaving that device to its credits being back */

    nv_send_cost cost; /* of the size that was asked for last */
    nv_packet_totals totals;
    nv_arq arq;
    double owed_bytes;              /* of striped trains: its share so far, less what it was given */
    nv_packet_totals marked_totals; /* at the last nv_skip_mark */
    uint64_t marked_random_events;  /* at the last nv_skip_mark */
    nv_link_counters counters;      /* without what `totals` holds */
} nv_output_port;

/* A message, from when it is offered until the listener is told of its delivery. */
typedef struct {
    uint64_t undelivered_bytes;
    int64_t delivered_ps; /* the latest arrival that is booked */
    uint64_t unsent_bytes;
    uint64_t at_source_bytes; /* unsent, or queued for their first link */
    int64_t offered_ps, sent_ps;
    double pace_ps_per_byte;
    uint64_t tag;
    uint32_t connection;
    uint32_t next;     /* on its connection */
    bool holds_sender; /* its sender asked to be told when it has left */
    bool tell_sent;    /* and has yet to be */
    bool unordered;
    bool arrived;
} nv_message_state;

typedef enum {
    NV_CONNECTION_IDLE,  /* it has nothing to send */
    NV_CONNECTION_READY, /* in its source's queue */
    NV_CONNECTION_PACED  /* waiting for its NV_EVENT_PACING */
} nv_injection_state;

typedef struct {
    nv_injection_state state;
    nv_engine engine;
    uint32_t step;         /* the first of its route */
    uint32_t packet_bytes; /* the largest on its route; other links carry it as a burst of theirs */
    uint32_t first, sending,
        last;            /* messages: the oldest undelivered, the oldest with bytes to send, the newest */
    uint32_t next_ready; /* in its source's queue */
    uint32_t hops;
    uint32_t train_limit_bytes;
    uint32_t first_way_on;      /* of its nv_route */
    double due_ps;              /* when its pace lets it send more */
    double wire_bytes_per_byte; /* of data, on its first link */
    double path_gbs;
    int64_t source_latency_ps, path_ps;
    nv_dcqcn dcqcn;
    nv_path_request request;

    /* For doubt.h. */
    uint32_t message_count;
    int64_t last_sent_ps;
    double hidden_ps; /* of the gaps between its messages, while stretched buffers kept its links busy */
} nv_packet_connection;

/* The injection port of the connections that start by the same channels. Like any other input of its device,
 * it has those channels' rate and a buffer as large as theirs. */
typedef struct {
    int64_t turn_ps;                  /* of its next NV_EVENT_TURN, or NV_NEVER */
    uint32_t first_ready, last_ready; /* its queue of connections */
    int64_t free_ps;                  /* when its last turn is over */
    double rate_gbs;                  /* 0 until its first turn */
    int64_t window_bytes;
    nv_window credits;
} nv_source;

/* What grain.c has chosen the length of trains from. */
typedef struct {
    nv_fine_trains fine;
    nv_load load;           /* of the parts that run, or all of it if the traffic names no parts */
    uint32_t parts;         /* that run */
    uint32_t choices;       /* so far */
    bool load_changed;      /* since the last choice */
    uint64_t due_events;    /* the network's count at which a changed load is worth a new choice */
    double train_hops;      /* the budget of the last choice */
    uint64_t review_events; /* the count at which it next asks whether to abandon the run */
    bool abandoned;
    /* Sums over the first `connections_counted`. */
    uint32_t connections_counted;
    double hops, train_ps_per_byte;
} nv_grain;

typedef struct nv_switching nv_switching;

typedef struct {
    nv_network network; /* first, so that one converts to the other */
    const nv_topology *topology;
    nv_link_conditions conditions;
    nv_bundling bundling;
    bool owns_bundling;
    nv_routes routes;
    nv_error_models error_models;
    uint64_t seed;
    nv_random ecn_random;

    bool trains;
    nv_load load;
    nv_grain grain;
    double train_ps; /* how long a train holds its narrowest link; 0 until the first is sent */

    NV_ARRAY(nv_fast_path) fast_paths;        /* by channel */
    NV_ARRAY(nv_credit_batch) batches;        /* by channel */
    NV_ARRAY(nv_output_port) ports;           /* by channel */
    NV_ARRAY(nv_forwarding_entry) forwarding; /* by step */
    NV_ARRAY(nv_arbiter) arbiters;
    NV_ARRAY(nv_source) sources; /* by arbiter */
    NV_ARRAY(nv_packet_connection) connections;
    NV_POOL(nv_message_state) messages;
    nv_deferred_returns deferred;
    nv_switching *switching; /* see switching/switching.h; usually NULL */

    /* All times in the scheduler leave out `skipped_ps`, except `paused_ps`, which is on the caller's clock.
     */
    int64_t now_ps, until_ps, skipped_ps, paused_ps;
    int64_t marked_ps, changed_ps; /* the last mark, and the last change to a link */
    bool pausing;
    nv_pause pause;
    nv_error failure;
    nv_wheel wheel;
} nv_fabric;

_Static_assert(NV_MAX_RUN_DAYS *NV_DAY <= NV_WHEEL_LIMIT_PS / 2, "the wheel holds a run, with room to spare");

/* Fails the run for lasting too long, and returns the present. */
int64_t nv_fabric_beyond_clock(nv_fabric *fabric);

/* `at_ps` if the wheel can hold it; otherwise the run fails. */
static inline int64_t nv_fabric_time(nv_fabric *fabric, int64_t at_ps)
{
    return at_ps < NV_MAX_RUN_DAYS * NV_DAY ? at_ps : nv_fabric_beyond_clock(fabric);
}

static inline void nv_fabric_notify(nv_fabric *fabric, nv_notice notice, uint64_t tag)
{
    fabric->network.listener.notify(fabric->network.listener.self, notice, tag,
                                    fabric->now_ps + fabric->skipped_ps);
}

/* The first of the channels that share this one's lanes. Most are their own, and the hot path need not wait
 * for a predicted branch as it would for a loaded index. */
static inline uint32_t nv_physical_channel(const nv_fabric *fabric, uint32_t channel)
{
    uint32_t other = fabric->fast_paths.items[channel].shares_with;
    return __builtin_expect_with_probability(other == NV_NONE, 1, 0.999) ? channel : other;
}

/* The port by which one of a step's hops leaves. */
static inline nv_output_port *nv_port_of_hop(const nv_fabric *fabric, const nv_route_step *step, uint32_t hop)
{
    return &fabric->ports.items[nv_hop_of(&fabric->routes, step, hop).channel];
}

/* The caller may fill in the rest of the event that it returns. */
static inline nv_event *nv_schedule(nv_fabric *fabric, int64_t at_ps, nv_event_kind kind, uint32_t index)
{
    at_ps = nv_fabric_time(fabric, at_ps);
    nv_event *event = nv_wheel_add(&fabric->wheel, at_ps);
    *event = (nv_event){.at_ps = at_ps, .subject = nv_subject(kind, index)};
    return event;
}

#endif
