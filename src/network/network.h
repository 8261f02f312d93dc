/* A network that carries messages in simulated time. The packet scheduler (packet/) and the flow back end
 * (flow/) both implement this interface: workloads send through it, and the actors steer it. */
#ifndef NV_NETWORK_NETWORK_H
#define NV_NETWORK_NETWORK_H

#include "base/clock.h"
#include "network/conditions.h"
#include "network/counters.h"
#include "topology/paths/path.h"

/* What makes the packets, which sets their size. */
typedef enum {
    NV_ENGINE_COPY,    /* a copy engine or NIC */
    NV_ENGINE_SM,      /* a GPU's cores */
    NV_ENGINE_REQUEST, /* the requests with which a GPU's cores read that many bytes: headers only */
    NV_ENGINE_COUNT,
} nv_engine;

typedef struct {
    uint64_t size_bytes; /* at least 1 */
    double rate_gbs;     /* the sender's own top rate, or 0 for none */
    uint64_t tag;        /* given back to the listener */
    bool tell_sent;      /* whether to give NV_NOTICE_SENT */
    bool unordered;      /* its delivery need not wait for that of earlier messages */
} nv_message;

typedef enum {
    NV_NOTICE_SENT,      /* the last byte has left the sender */
    NV_NOTICE_DELIVERED, /* the last byte has arrived; after any SENT, and in sending order on a connection */
    NV_NOTICE_TIMER,
} nv_notice;

/* Called from inside `run`. It may connect, send, set timers, skip and stop. */
typedef struct {
    void (*notify)(void *self, nv_notice notice, uint64_t tag, int64_t now_ps);
    void *self;
} nv_listener;

typedef enum {
    NV_PAUSE_HORIZON,     /* reached `until_ps` */
    NV_PAUSE_IDLE,        /* nothing can move until an actor changes something */
    NV_PAUSE_STOPPED,     /* the listener called `stop` */
    NV_PAUSE_RETRY_LIMIT, /* `link` gave up on a packet, and carries nothing until set_link brings it up */
    NV_PAUSE_FAILED,      /* the error says why */
} nv_pause_reason;

typedef struct {
    nv_pause_reason reason;
    int64_t at_ps; /* never past `until_ps`, nor before an earlier pause */
    uint32_t link;
} nv_pause;

/* An estimate of a run's work, summed over its messages. It sets the grain, never a result. */
typedef struct {
    double message_hops; /* links crossed */
    double byte_hops;    /* bytes times links crossed */
} nv_load;

/* What trains smooth over. */
typedef enum {
    NV_DOUBT_BACK_PRESSURE, /* at worst: it often has no effect, and only shorter trains can tell */
    NV_DOUBT_TIGHT_BUFFERS,
    NV_DOUBT_SLOW_LINK,
    NV_DOUBT_ERRORS,
    NV_DOUBT_COUNT,
} nv_doubt_cause;

/* How far each of those may have put a run's time from that of packets, as a share of it. */
typedef struct {
    double shares[NV_DOUBT_COUNT];
    double stretch;              /* the most times that a buffer was larger than the real one */
    double abandoned_train_hops; /* the budget of a run that stopped by nv_fine_trains.may_abandon, or 0 */
} nv_doubt;

enum {
    NV_TRAFFIC_CLASSES = 4 /* that nv_path_request.traffic_class may name */
};

/* The bytes that wait for one direction of one link, over those that are in use. */
typedef struct {
    double mean_bytes, max_bytes;
} nv_queues;

/* A network's counters at the start of a stretch of time. Release with free(). */
typedef struct nv_network_sample nv_network_sample;

/* How far such a stretch may stand for what is to come. */
typedef struct {
    double times;         /* its own length */
    bool averages_errors; /* it has met enough errors to stand for more; otherwise it reaches to the next */
    bool spoiled;         /* not at all, however long it grows: begin another */
} nv_sample_reach;

typedef struct nv_network nv_network;

/* Times count from the network's creation, and include time that was skipped. */
typedef struct {
    /* For traffic. A connection joins two different places. */
    bool (*connect)(nv_network *, const nv_path_request *, nv_engine, uint32_t *connection, nv_error *);
    void (*send)(nv_network *, uint32_t connection, const nv_message *);
    void (*set_timer)(nv_network *, int64_t delay_ps, uint64_t tag);
    void (*stop)(nv_network *);
    nv_queues (*read_queues)(nv_network *); /* NULL for flows, which have none */

    /* Optional. Part of the load begins, or has ended. Trains then suit the parts that run, and not those to
     * come. */
    void (*expect)(nv_network *, nv_load part, bool begins);

    /* Skipping a steady state. `mark` notes the time and the counters. `skip` adds what has happened since
     * the mark up to `repeats` more times, and delays all that is pending to match; it returns the repeats
     * made, which is fewer or 0 if an actor is due first or the grain or the error rate forbids it. */
    void (*mark)(nv_network *);
    uint64_t (*skip)(nv_network *, uint64_t repeats);

    /* Optional: skipping at mean rates. A sample lasts from `begin_sample`, which gives NULL if the grain
     * never skips, to the present. Between calls of `run`, `repeat_sample` adds `times` its traffic to the
     * counters, with errors drawn afresh, and delays all that is pending by `length_ps`. It returns false if
     * a link reached its retry limit meanwhile, which its next packet will raise. */
    nv_network_sample *(*begin_sample)(nv_network *);
    nv_sample_reach (*judge_sample)(nv_network *, const nv_network_sample *);
    bool (*repeat_sample)(nv_network *, const nv_network_sample *, double times, int64_t length_ps);

    /* For actors, between calls of `run`. `reroute` follows links into or out of the routes, after
     * nv_paths_set_usable; it fails with NV_JOB_FAILED if that cuts a connection. */
    nv_pause (*run)(nv_network *, int64_t until_ps, nv_error *);
    void (*set_link)(nv_network *, uint32_t link, const nv_link_condition *, int64_t now_ps);
    bool (*reroute)(nv_network *, int64_t now_ps, nv_error *);
    void (*read_counters)(nv_network *, uint32_t link, uint32_t direction, nv_link_counters *);

    /* After the last delivery: every byte arrived exactly once, and every credit is back. */
    bool (*audit)(nv_network *, nv_error *);
    /* Optional. After the last delivery; all zero for packets. */
    nv_doubt (*doubt)(nv_network *);
    /* Adds a few lines on which packets wait for which link. */
    void (*describe_stall)(nv_network *, nv_text *);
    void (*destroy)(nv_network *);
} nv_network_ops;

struct nv_network {
    const nv_network_ops *ops;
    nv_listener listener;
    uint64_t events; /* handled so far */
};

typedef enum {
    NV_FIDELITY_AUTO,
    NV_FIDELITY_PACKET,
    NV_FIDELITY_TRAIN,
    NV_FIDELITY_FLOW
} nv_fidelity;

/* What `auto` means for this load: packets if they fit a budget of events, otherwise trains. */
nv_fidelity nv_choose_fidelity(nv_load load);

/* How many trains a buffer is usually stretched to hold. */
#define NV_WINDOW_TRAINS 48.0

/* Trains other than the usual ones, which are all zero here. */
typedef struct {
    double shortening;    /* they are this many times shorter; below 1, longer */
    double window_trains; /* how many of them a buffer is stretched to hold */
    uint64_t event_limit; /* the run fails once it has taken more */
    bool may_abandon;     /* a long run fails early if back-pressure puts it in grave doubt */
} nv_fine_trains;

typedef struct {
    nv_paths *paths;                      /* outlives the network */
    const nv_link_conditions *conditions; /* copied */
    nv_fidelity fidelity;                 /* not NV_FIDELITY_AUTO */
    nv_load load;
    nv_fine_trains fine;
    uint64_t seed;
    const struct nv_bundling *bundling; /* for trains to use, and outlives them; NULL for them to find it */
} nv_network_config;

/* Set the listener before the first `run`, and release with `destroy`. NV_FIDELITY_FLOW needs a running
 * SimGrid simulation: see flow/flow.h. */
nv_network *nv_network_create(const nv_network_config *config);

#endif
