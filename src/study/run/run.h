/* A run: collectives over a range of sizes on one machine, as `nvsim run` does them. */
#ifndef NV_STUDY_RUN_RUN_H
#define NV_STUDY_RUN_RUN_H

#include "base/limits.h"
#include "study/study.h"
#include "workload/synthetic/open_loop.h"

typedef NV_ARRAY(uint64_t) nv_sizes;

typedef enum {
    NV_BUFFERS_PLAIN,
    NV_BUFFERS_REGISTERED,
    NV_BUFFERS_SYMMETRIC
} nv_registration;

/* A run only borrows what this points to. */
typedef struct {
    nv_strings settings;     /* that the topology was loaded with, for the table's header */
    nv_strings side_effects; /* of those settings, likewise */
    nv_indices collectives;  /* each an nv_collective_kind */
    nv_sizes sizes_bytes;    /* as asked for, before rounding */
    nv_indices gpus;         /* GPU numbers by rank; empty for all */
    nv_algo algo;
    nv_proto proto;
    uint32_t root;
    uint32_t datatype, op;          /* indices into nv_datatype_names and nv_op_names */
    uint32_t iterations;            /* collectives run back to back; a row's time is their mean */
    uint32_t graph_launches;        /* -G: above 0, operations are launched from a CUDA graph */
    uint32_t registration;          /* -R: an nv_registration */
    char *algo_file;                /* MSCCL XML, or NULL */
    const nv_msccl *msccl;          /* what it holds */
    char *from, *to;                /* p2p: device names, or NULL for the first two GPUs */
    bool read;                      /* p2p */
    char *matrix;                   /* alltoall: a file of weights, or NULL */
    double skew;                    /* alltoall */
    const nv_open_loop *background; /* or NULL */
    nv_sim_options sim;
} nv_run_config;

/* Both end with NULL. */
extern const char *const nv_datatype_names[];
extern const char *const nv_op_names[];

uint32_t nv_datatype_bytes(uint32_t datatype);
/* Whether NCCL can leave this reduction to an NVSwitch. */
bool nv_switch_can_reduce(uint32_t datatype, uint32_t op);

/* One collective at one size. Times and bandwidths are 0 if sim.failed. */
typedef struct {
    nv_collective collective; /* as asked for */
    uint32_t rank_count;      /* at the end: fewer than asked for if GPUs were lost */
    uint64_t size_bytes;      /* really moved */
    double time_us, algbw_gbs, busbw_gbs;
    double slowest_us; /* `time_us` is the mean over a split's groups, and this the slowest one's */
    uint32_t iterations;
    bool has_background;
    nv_outcome outcome; /* of the last to end, but `wrong` is summed over them all */
    nv_row sim;
} nv_run_row;

typedef struct {
    const nv_run_config *config;
    const nv_topology *topology;
    NV_ARRAY(nv_run_row) rows; /* finished so far: each collective in turn, with its sizes in order */
    uint32_t planned_rows;
    nv_strings warnings;   /* of the options and of all rows, each once; the topology keeps its own */
    uint32_t *gpu_devices; /* by rank */
    uint32_t rank_count;
    /* NCCL_TESTS_SPLIT makes equal groups, each of which runs every collective. Otherwise there is one. */
    uint32_t group_count;
    uint32_t *groups;        /* by rank: its group, as nccl-tests numbers them */
    uint32_t *group_devices; /* those of each group in turn */
    double even_share;       /* of alltoallv */
    uint32_t p2p_devices[2];
    double *shares;
} nv_run;

typedef struct {
    void *self;
    /* Called as each row finishes, in order, or NULL. Returning false ends the run with that error.
     * Afterwards the row drops its slices and all but its busiest links, to bound memory. */
    bool (*row_done)(void *self, const nv_run *run, const nv_run_row *row, nv_error *error);
    nv_progress progress;
} nv_run_observer;

/* Checks everything that can be checked without simulating. `config` and `topology` outlive the run. */
nv_run *nv_run_create(const nv_run_config *config, const nv_topology *topology, nv_error *error);

/* The collective that row number `index` asks for, on the first group. */
nv_collective nv_run_collective(const nv_run *run, uint32_t index);

/* Simulates every row. A job that could not finish ends the run as NV_JOB_FAILED,
 * and its failed row is the last of those kept. */
bool nv_run_execute(nv_run *run, nv_run_observer observer, nv_error *error);

void nv_run_free(nv_run *run);

#endif
