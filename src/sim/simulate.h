/* Runs a batch of independent simulations on one machine. SimGrid allows one platform per process and takes
 * over signals, so it lives in worker processes and the caller's is left untouched. */
#ifndef NV_SIM_SIMULATE_H
#define NV_SIM_SIMULATE_H

#include "base/progress.h"
#include "sim/row.h"

typedef struct {
    nv_fidelity fidelity;
    bool refines_trains; /* with NV_FIDELITY_TRAIN: a row in doubt goes finer, as under NV_FIDELITY_AUTO */
    nv_fold_mode fold;
    nv_skip_mode skip;
    nv_strings faults; /* each KIND[,on=TARGET][,at=TIME]... */
    uint64_t seed;
    uint32_t jobs; /* worker processes, or 0 for one per core; rows do not depend on it */
    nv_data_check check;
    bool all_links;       /* keep every used link in nv_row.links */
    uint32_t slice_limit; /* for a trace */
} nv_sim_options;

typedef struct {
    uint32_t count;
    void *self;
    /* In a worker: adds simulation `index`'s operations. When the policy is to rebuild on the survivors, it
     * is called again with the GPU devices lost so far. */
    bool (*build)(void *self, uint32_t index, const nv_indices *lost_gpus, nv_traffic *traffic,
                  nv_error *error);
    /* In the caller, in order of index. It owns the row. A job that could not finish is a row with `failed`
     * set. Returning false ends the batch with that error. */
    bool (*take_row)(void *self, uint32_t index, nv_row *row, nv_error *error);
    nv_progress progress; /* reported in the caller, as rows are taken */
    /* The last row's warnings name the faults that touched nothing in use in any row. With this they
     * also name such settings, which needs a topology that was loaded. */
    bool warn_of_idle_settings;
    /* For a batch that is one of several. By fault: unless this is NULL, it is set for each fault that
     * touched something in use, and no warning names the others. */
    bool *faults_felt;
} nv_batch;

/* Checks the faults and the options against the machine, without simulating. */
bool nv_simulate_check(const nv_topology *topology, const nv_sim_options *options, nv_error *error);

/* Runs the batch. False means bad input, an internal fault, or that `take_row` refused a row. */
bool nv_simulate(const nv_topology *topology, const nv_sim_options *options, const nv_batch *batch,
                 nv_error *error);

#endif
