/* The packet scheduler's state, shared by its parts and by nothing outside fabric/.
 *
 * Output queues are first in, first out, so a packet's departure is known the moment it joins one. The
 * scheduler books it then, along with the credit that it will give back, and needs just one event a hop.
 * A packet really waits in a list only while the credits it needs are held by packets that are not booked. */
#ifndef NV_NETWORK_PACKET_STATE_H
#define NV_NETWORK_PACKET_STATE_H

#include "network/errors/arq.h"
#include "network/packet/fabric.h"
#include "network/packet/flow_control/dcqcn.h"
#include "network/packet/flow_control/window.h"
#include "network/packet/wheel.h"
#include "network/routes.h"

/* The part of a channel's port that every packet touches. The port grants it a number of like packets that
 * are sure of credit and free of errors, and does its own books only when the grant runs out. */
typedef struct {
    int64_t free_ps; /* when all that is booked has been sent; kept in the gate named by `wire` */
    uint32_t wire;   /* the first gate of those that share this one's wire */
    uint32_t shape;
    uint32_t granted;
    uint32_t credit_bytes;
    uint32_t send_ps;
    uint32_t arrive_ps;
    /* The far end gives credits back in batches. */
    int64_t batch_ps;
    int64_t batch_room_bytes;
} nv_gate;

/* The arbiter of the steps that choose among the same channels. */
typedef struct {
    uint32_t cursor;  /* the hop to try next */
    int64_t level_ps; /* when the last packet that it placed starts */
} nv_exit;

/* What a packet or train of one shape costs on one port. */
typedef struct {
    uint32_t shape;
    uint32_t credit_bytes;
    nv_framing framing;
    int64_t wire_ps;   /* of the bundle's time */
    int64_t occupy_ps; /* the same, or more where a window holds a train back */
    int64_t span_ps;   /* from its first bit to its last */
} nv_cost;

typedef struct {
    uint64_t packets, payload_bytes;
    double wire_bytes;
    int64_t busy_ps, stall_ps;
} nv_packet_totals;

/* The sending end of one channel. What a batch of credits touches comes first, to share a cache line. */
typedef struct {
    nv_window credits;
    int64_t refund_delay_ps;   /* `credit_delay_ps`, stretched for trains as the window is */
    uint32_t batch_bytes;      /* the room that the gate's batch started with */
    uint32_t full_batch_bytes; /* what that is while no packet waits */
    uint32_t prompt_refunds;   /* still to come unbatched, since the sender last ran short */
    uint32_t first_waiting, last_waiting;

    int64_t window_bytes, waiting_bytes;
    int64_t waiting_ps; /* since when the first of them has waited for credit */
    int64_t wake_ps;    /* of the next NV_EVENT_CREDITS, or NV_NEVER */
    uint32_t granted;   /* to the gate, in all */
    nv_link_service service;
    bool watched;   /* the link can fail while packets are on it */
    bool halted;    /* it has given up, and the moment to say so is coming */
    bool marks;     /* with ECN */
    uint32_t epoch; /* counts the times that the link lost what was on it */
    uint32_t width;
    const nv_link_spec *spec;
    double rate_gbs;         /* of one link */
    int64_t arrive_ps;       /* across the link and the device at its end */
    int64_t credit_delay_ps; /* from a packet leaving that device to its credits being back */

    nv_cost cost;
    nv_packet_totals tally;
    nv_arq arq;
    nv_packet_totals marked_tally;
    uint64_t marked_troubles;
    nv_link_counters counters; /* but for the tally */
} nv_port;

typedef struct {
    nv_packet packet;
    uint32_t size_bytes; /* when it began to wait */
    uint32_t next;
} nv_waiter;

/* A message on its way. */
typedef struct {
    uint64_t undelivered_bytes;
    int64_t delivered_ps;
    uint64_t unsent_bytes;
    uint64_t staying_bytes; /* unsent, or waiting for their first link */
    int64_t offered_ps, sent_ps;
    double pace_ps_per_byte;
    uint64_t tag;
    uint32_t stream;
    uint32_t next; /* of its stream, or of the spare ones */
    bool tell_sent;
    bool arrived;
} nv_transit;

typedef enum {
    NV_STREAM_IDLE,
    NV_STREAM_READY,
    NV_STREAM_PACED
} nv_stream_state;

/* A connection. */
typedef struct {
    nv_stream_state state;
    nv_engine engine;
    uint32_t step;
    uint32_t packet_bytes;         /* the largest on its route; other links carry it as a burst of theirs */
    uint32_t first, sending, last; /* messages: undelivered, the first with bytes to send, the newest */
    uint32_t next_ready;
    uint32_t hops;
    uint32_t train_limit_bytes;
    double due_ps;     /* when its pace has produced all that it has sent */
    double wire_share; /* bytes on its first link per byte of data */
    double path_gbs;
    int64_t entry_ps, path_ps;
    nv_dcqcn control;
    nv_path_request request;
} nv_stream;

/* The streams that start by the same channels, and take turns on them. Like any other input of the device it
 * has their rate, and a buffer as large as theirs. */
typedef struct {
    int64_t turn_ps; /* of its next NV_EVENT_TURN, or NV_NEVER */
    uint32_t first_ready, last_ready;
    int64_t free_ps; /* when its last turn is over */
    double rate_gbs; /* 0 until it is measured */
    int64_t window_bytes;
    nv_window credits;
} nv_source;

typedef struct {
    nv_network network; /* first, so that one converts to the other */
    nv_paths *paths;
    const nv_topology *topology;
    nv_link_condition *conditions;
    nv_bundling bundling;
    nv_routes routes;
    NV_ARRAY(nv_odds *) odds;
    uint64_t seed;
    nv_random marking;

    bool trains;
    nv_load load;
    double train_ps; /* how long a train holds its narrowest link; 0 until the first is sent */

    NV_ARRAY(nv_gate) gates; /* by channel */
    NV_ARRAY(nv_port) ports;
    NV_ARRAY(nv_exit) exits;
    NV_ARRAY(nv_source) sources; /* by exit */
    NV_ARRAY(nv_stream) streams;
    NV_ARRAY(nv_transit) messages;
    NV_ARRAY(nv_waiter) waiters;
    uint32_t spare_message, spare_waiter;
    uint64_t open_messages;

    /* The scheduler's own clock leaves out the time that was skipped. */
    int64_t now_ps, until_ps, skipped_ps, paused_ps;
    int64_t marked_ps, changed_ps; /* the last mark, and the last change to a link */
    bool pausing;
    nv_pause pause;
    nv_error failure;
    nv_wheel wheel;
} nv_fabric;

/* Ends the run with NV_PAUSE_FAILED. The first failure is kept. */
void nv_fabric_fail(nv_fabric *fabric, const nv_error *error);

/* `at_ps`, or if that is beyond the clock, the present: the run then fails. */
int64_t nv_fabric_beyond_clock(nv_fabric *fabric);
static inline int64_t nv_fabric_time(nv_fabric *fabric, int64_t at_ps)
{
    return at_ps < NV_WHEEL_LIMIT_PS / 2 ? at_ps : nv_fabric_beyond_clock(fabric);
}

static inline void nv_fabric_notify(nv_fabric *fabric, nv_notice notice, uint64_t tag)
{
    fabric->network.listener.notify(fabric->network.listener.self, notice, tag,
                                    fabric->now_ps + fabric->skipped_ps);
}

static inline nv_event *nv_schedule(nv_fabric *fabric, int64_t at_ps, nv_event_kind kind, uint32_t index)
{
    at_ps = nv_fabric_time(fabric, at_ps);
    nv_event *event = nv_wheel_add(&fabric->wheel, at_ps);
    *event = (nv_event){.at_ps = at_ps, .subject = nv_subject(kind, index)};
    return event;
}

#endif
