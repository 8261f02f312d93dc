/* The result of one simulation. */
#ifndef NV_SIM_ROW_H
#define NV_SIM_ROW_H

#include "sim/hotspot.h"
#include "workload/traffic.h"

/* One direction of one link. */
typedef struct {
    uint32_t link, direction;
    nv_link_counters counters;
    uint32_t unlisted_twins; /* while a folded row is built: other directions that have the same counters */
    /* The rest is the whole link's, and the same in both directions. */
    uint32_t recoveries, failed_recoveries, times_down;
    int64_t silent_ps;   /* in the routes, but carrying nothing */
    int64_t isolated_ps; /* out of the routes */
} nv_link_usage;

/* All the links of one kind. */
typedef struct {
    uint32_t directions_used;
    uint64_t payload_bytes; /* summed over every hop */
    uint64_t busy_ps;
    nv_link_usage busiest;
} nv_kind_usage;

/* Each topic of the event log has room of its own, so that thousands of lanes cannot crowd out a lost GPU. */
typedef enum {
    NV_TOPIC_PART, /* lanes and ports */
    NV_TOPIC_LINK,
    NV_TOPIC_FAULT,
    NV_TOPIC_JOB,
    NV_TOPIC_SUMMARY,
    NV_TOPIC_COUNT,
} nv_topic;

/* A line of the event log: a fault, or a change of state in an actor. */
typedef struct {
    int64_t at_ps; /* negative for what happened before the timed part */
    nv_topic topic;
    char element[64]; /* "gpu0/link3" */
    char what[32];    /* "link_down", "recovering" */
    char layer[16];   /* that absorbed a fault: "fec", "arq", "isolation"; or empty */
    int64_t cost_ps;  /* for which the element carried nothing, or only resends; it ended at `at_ps` */
    char detail[96];  /* "1 of 2 lanes" */
} nv_log_entry;

/* Why a simulated job could not finish. */
typedef struct {
    char cause[1024]; /* "gpu3 was lost at 102 ms" */
    char advice[96];  /* a setting with which the job would go on, or empty */
} nv_job_failure;

/* The failure as users see it: NV_JOB_FAILED, with "CAUSE; ADVICE". */
nv_error nv_job_failure_error(const nv_job_failure *failure);

typedef struct {
    bool failed;
    nv_job_failure failure; /* if `failed` */
    int64_t time_ps;
    nv_fidelity fidelity;
    double simulated_share; /* of its connections: less than 1 if it was folded */
    double fold_doubt;      /* nv_fold.doubt */
    nv_doubt doubt;         /* of its trains, as far as finer ones have not settled it */
    nv_link_counters total;
    uint64_t scheduler_events, actor_wakeups;
    nv_kind_usage kinds[NV_LINK_KIND_COUNT];
    nv_hotspot hotspot;
    uint64_t log_dropped; /* entries that the log had no room for */

    nv_outcomes outcomes;          /* by operation */
    NV_ARRAY(nv_link_usage) links; /* busiest first: a few, or on request all that were used or hit */
    NV_ARRAY(nv_log_entry) log;    /* in order of time */
    nv_slices slices;
    nv_load_readings readings; /* of open-loop traffic */
    nv_indices lost_gpus;      /* devices that the traffic was rebuilt without */
    nv_strings warnings;
} nv_row;

void nv_row_free(nv_row *row);

/* A row whose time may be further than this from that of packets is run again, or gets a warning. */
#define NV_TOLERATED_DOUBT 0.03

/* The cause with the largest share. */
nv_doubt_cause nv_doubt_worst(const nv_doubt *doubt);
/* If the doubt about a collective is more than is tolerated, adds a warning of its size and cause. */
void nv_doubt_warn(const nv_doubt *doubt, const nv_collective *collective, nv_strings *warnings);

/* The row's `links` by 2 * link + direction, with NULL for the rest. Release with free(). */
const nv_link_usage **nv_row_usages(const nv_topology *topology, const nv_row *row);

/* A row as bytes, for the way from a worker process to its caller. */
void nv_row_pack(const nv_row *row, nv_text *bytes);
/* Takes what nv_row_pack wrote in this program. The caller frees the row. */
void nv_row_unpack(const char *bytes, nv_row *row);

/* In nv_fidelity's order, and NULL-terminated. */
extern const char *const nv_fidelity_names[];
/* In nv_fold_mode's order, and NULL-terminated. */
extern const char *const nv_fold_mode_names[];

/* The row must have its time and its log, and in `links`, in any order, every link that was used or was out
 * of service, but for those that `twins` (as in nv_fold, or NULL) gives another's counters. */
nv_hotspot nv_hotspot_find(const nv_topology *topology, const nv_row *row, const uint32_t *twins);

#endif
