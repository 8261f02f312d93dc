/* The curves of real nccl-tests logs, each with the run that repeats it on a simulated machine. */
#ifndef NV_STUDY_MEASURED_MEASURED_H
#define NV_STUDY_MEASURED_MEASURED_H

#include "study/measured/nccl_facts.h"
#include "study/run/trust/trust.h"

typedef struct {
    const char *log;
    nv_collective_kind collective;
    nv_indices gpus;                      /* GPU numbers by rank */
    uint32_t rank_count;                  /* of one group: fewer than the GPUs if the run was split */
    nv_strings hosts;                     /* their names by node; empty if the log's devices were not used */
    bool has_other_hosts, has_other_gpus; /* than the machine */
    bool is_unaligned;   /* some ranks' parts of its largest buffer start at no multiple of 16 bytes */
    bool has_failed;     /* it crashed, or found wrong values */
    nv_nccl_facts facts; /* whose settings come ahead of the user's */
    uint32_t graph_launches, registration, datatype, op; /* as in nv_run_config */
    nv_algo algo;
    nv_proto proto;
    uint32_t root;
    uint32_t gpus_per_thread; /* 0 if unsaid */
    char reduction[32];       /* "half max", or empty for the usual float sum */
} nv_measured_curve;

typedef struct {
    uint32_t curve;
    uint32_t line;
    uint64_t size_bytes;
    double time_us;
} nv_measured_point;

typedef struct {
    const char *file;
    uint32_t line;
    uint32_t gpu;    /* its number in the machine */
    char *link;      /* "gpu10/link3" */
    char *gpu_place; /* on the real machine: "node7, GPU 2" */
    char *place;     /* "node7, GPU 2, link 3" */
    bool inactive;
    bool is_gpu_off;   /* all its GPU's links are inactive */
    double slow_share; /* its speed over that of its like, if it is slow; else 0 */
    double errors, recoveries;
    double ber;    /* before FEC */
    bool is_timed; /* the rate rests on counted_over_s, for want of a count of bytes */
} nv_link_errors;

/* A GPU of which every link was read as inactive, or with its speed. */
typedef struct {
    uint32_t gpu;
    const char *host; /* NULL unless a log names it */
} nv_stated_gpu;

/* The first member of the struct of a command that reads logs. */
typedef struct {
    nv_study study;
    /* What nv_log_options fills. The collective and the GPUs settle what a log leaves open, the algorithm and
     * the protocol override it, and the sizes choose among its rows. */
    nv_indices collectives, gpus;
    uint32_t gpu_count;
    nv_algo algo;
    nv_proto proto;
    uint64_t min_bytes, max_bytes;
    double counted_over_s;
    nv_strings logs;

    NV_ARRAY(nv_measured_curve) curves;
    NV_ARRAY(nv_measured_point) points; /* in the logs' order */
    NV_ARRAY(nv_link_errors) link_errors;
    NV_ARRAY(nv_stated_gpu) stated_gpus;
    uint32_t links_read, hosts_read; /* whose counters or states were given */
    uint32_t unread_rows;            /* could not be read */
    uint32_t skipped_rows;           /* were read, but are of a run that cannot be repeated */
    nv_strings failures;             /* as in nv_nccl_log, of each log that has one */
    nv_strings warnings;             /* among them, the places of all those rows */
} nv_measured;

extern const nv_option_group nv_log_operands; /* LOG... */
extern const nv_option_group nv_log_options;

/* Loads the machine and the logs, each of which must give a curve or readings of links. `study` begins an
 * nv_measured. They fit nv_command.prepare and .release. */
bool nv_measured_load(nv_study *study, nv_error *error);
void nv_measured_free(nv_study *study);

/* Adds "config", the counts of rows left out and "warnings" to a report. */
void nv_measured_add_sources(const nv_measured *measured, cJSON *report);

/* Adds "all_reduce on 8 GPUs, ring". */
void nv_curve_describe(const nv_measured_curve *curve, nv_text *text);

/* Whether two curves are of the same test, run in the same way, on whichever hosts. */
bool nv_curves_are_alike(const nv_measured_curve *curve, const nv_measured_curve *other);

/* Whether the machine can run the curve at all. Sets its rank_count, and passes on what its settings draw in
 * warnings. */
bool nv_curve_check(nv_measured *measured, nv_measured_curve *curve, nv_error *error);

/* A change to the machine, on top of the user's own. */
typedef struct {
    nv_strings settings, faults; /* settings include variables */
    bool is_untuned;             /* the logs' own tuning is left out */
    bool is_rough;               /* `auto` makes one pass of trains, and never goes finer */
} nv_change;

void nv_change_free(nv_change *change);

typedef struct {
    double time_us;
    double time_low_us, time_high_us; /* as in nv_trust */
    nv_evidence evidence;
    nv_algo algo;
    nv_proto proto;
    nv_fidelity fidelity;
    double grain_doubt;  /* the share by which finer trains or packets might lengthen the time */
    uint32_t link_kinds; /* a bit for each nv_link_kind that carried data */
} nv_simulated_point;

/* Simulates the listed points, which ascend, into `simulated`, which has room for as many. `change` and
 * `warnings` may be NULL. */
bool nv_measured_simulate(const nv_measured *measured, const nv_change *change, const nv_indices *points,
                          nv_simulated_point *simulated, nv_strings *warnings, nv_progress progress,
                          nv_error *error);

/* Positive when the simulation is the slower. */
static inline double nv_error_pct(double simulated_us, double measured_us)
{
    return 100 * (simulated_us / measured_us - 1);
}

#endif
