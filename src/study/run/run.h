/* A run: collectives over a range of sizes on one machine, as `nvsim run` does them. */
#ifndef NV_STUDY_RUN_RUN_H
#define NV_STUDY_RUN_RUN_H

#include "base/option/config.h"
#include "sim/simulate.h"

#define NV_RUN_MAX_SIZE_BYTES (UINT64_C(1) << 40)
enum {
    NV_RUN_MAX_ROWS = 10000,
    NV_MAX_JOBS = 4096,
};

/* It owns everything that it points to. */
typedef struct {
    char *topology; /* a path, or a shipped machine's name */
    nv_strings settings;
    NV_ARRAY(nv_collective_kind) collectives;
    NV_ARRAY(uint64_t) sizes_bytes; /* as asked for, before rounding */
    nv_indices gpus;                /* GPU numbers by rank; empty for all */
    nv_algo algo;
    nv_proto proto;
    uint32_t root;
    uint32_t datatype, op; /* indices into nv_datatype_names and nv_op_names */
    uint32_t iterations;   /* collectives run back to back; a row's time is their mean */
    char *from, *to;       /* p2p: device names, or NULL for the first two GPUs */
    bool read;             /* p2p */
    char *matrix;          /* alltoall: a file of weights, or NULL */
    double skew;           /* alltoall */
    nv_sim_options sim;
} nv_run_config;

/* All are NULL-terminated. */
extern const char *const nv_run_keys[];
extern const char *const nv_datatype_names[];
extern const char *const nv_op_names[];

uint32_t nv_datatype_bytes(uint32_t datatype);
/* Whether NCCL can leave this reduction to an NVSwitch. */
bool nv_switch_can_reduce(uint32_t datatype, uint32_t op);
bool nv_collective_reduces(nv_collective_kind kind);
bool nv_collective_has_root(nv_collective_kind kind);

/* The defaults, with no topology, collectives or sizes yet. */
nv_run_config nv_run_config_default(void);
/* Fills `run` from options or a saved "config". Keys not in nv_run_keys are ignored. Free it either way. */
bool nv_run_config_read(const nv_config *config, nv_run_config *run, nv_error *error);
/* What nv_run_config_read turns back into the same run. */
cJSON *nv_run_config_json(const nv_run_config *run);
void nv_run_config_free(nv_run_config *run);

/* The same for the keys "fidelity", "fault", "faults" (a file), "seed" and "jobs", which every command that
 * simulates shares. The caller frees options->faults. Writing adds all but "jobs" to `config`. */
bool nv_sim_options_read(const nv_config *config, nv_sim_options *options, nv_error *error);
void nv_sim_options_write(const nv_sim_options *options, cJSON *config);

/* The key "topology", which must be there; and that machine, loaded with the key "set" applied. */
bool nv_config_source(const nv_config *config, const char **source, nv_error *error);
nv_topology *nv_config_topology(const nv_config *config, nv_error *error);

/* One collective at one size. Times and bandwidths are 0 if sim.failed. */
typedef struct {
    nv_collective collective; /* as asked for */
    uint32_t rank_count;      /* at the end: fewer than asked for if GPUs were lost */
    uint64_t size_bytes;      /* really moved */
    double time_us, algbw_gbs, busbw_gbs;
    nv_outcome outcome; /* of the last iteration, but `wrong` is summed over them all */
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
    uint32_t p2p_devices[2];
    double *shares;
} nv_run;

typedef struct {
    void *self;
    /* Called as each row finishes, in order, or NULL. Returning false ends the run with that error.
     * Afterwards the row drops its slices and all but its busiest links, to bound memory. */
    bool (*row_done)(void *self, const nv_run *run, const nv_run_row *row, nv_error *error);
    void (*progress)(void *self, double done_share); /* or NULL */
} nv_run_observer;

/* Checks everything that can be checked without simulating. `config` and `topology` outlive the run;
 * config->topology and config->settings are not looked at. */
nv_run *nv_run_create(const nv_run_config *config, const nv_topology *topology, nv_error *error);

/* The collective that row number `index` asks for. */
nv_collective nv_run_collective(const nv_run *run, uint32_t index);

/* Simulates every row. `observer` may be NULL. A job that could not finish ends the run as NV_JOB_FAILED,
 * and its failed row is the last of those kept. */
bool nv_run_execute(nv_run *run, const nv_run_observer *observer, nv_error *error);

void nv_run_free(nv_run *run);

#endif
