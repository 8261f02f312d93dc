/* The curves of real nccl-tests logs, each with the run that repeats it on a simulated machine. */
#ifndef NV_STUDY_MEASURED_MEASURED_H
#define NV_STUDY_MEASURED_MEASURED_H

#include "study/run/run.h"

typedef struct {
    const char *log;
    nv_collective_kind collective;
    nv_indices gpus; /* GPU numbers by rank */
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
    nv_strings logs;

    NV_ARRAY(nv_measured_curve) curves;
    NV_ARRAY(nv_measured_point) points; /* in the logs' order */
    uint32_t unread_rows;               /* could not be read */
    uint32_t skipped_rows;              /* were read, but are of a run that cannot be repeated */
    nv_strings warnings;                /* among them, the places of all those rows */
} nv_measured;

extern const nv_option_group nv_log_operands; /* LOG... */
extern const nv_option_group nv_log_options;

/* Loads the machine and the logs, each of which must give a curve. `study` begins an nv_measured. They fit
 * nv_command.prepare and .release. */
bool nv_measured_load(nv_study *study, nv_error *error);
void nv_measured_free(nv_study *study);

/* Adds "config", the counts of rows left out and "warnings" to a report. */
void nv_measured_add_sources(const nv_measured *measured, cJSON *report);

/* Adds "all_reduce on 8 GPUs, ring". */
void nv_curve_describe(const nv_measured_curve *curve, nv_text *text);

/* Whether the machine can run the curve at all. */
bool nv_curve_check(const nv_measured *measured, const nv_measured_curve *curve, nv_error *error);

/* A change to the machine, on top of the user's own. */
typedef struct {
    nv_strings settings, faults;
} nv_change;

void nv_change_free(nv_change *change);

typedef struct {
    double time_us;
    nv_algo algo;
    nv_proto proto;
    nv_fidelity fidelity;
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
