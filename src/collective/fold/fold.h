/* Folding: simulating identical parts of a job once. Thread blocks that take the same steps over identical
 * routes form a class, and one of them runs for all. There are three ways to load the links as the whole job
 * would:
 *
 * - sampling.c opens the real connections that cross one link of each class of links;
 * - rotation.c, for an All-to-All, opens those of a few ranks, on a machine narrowed in proportion;
 * - pairs.c, for an All-to-All on a less regular machine, opens those of a few hosts and uplinks.
 *
 * Where none is safe or worth while, nothing is folded. */
#ifndef NV_COLLECTIVE_FOLD_FOLD_H
#define NV_COLLECTIVE_FOLD_FOLD_H

#include "collective/fold/folded_program.h"
#include "network/bundle.h"

/* All the collectives that will share a network. Each plan's ranks start together. */
typedef struct {
    nv_plan *const *plans;
    uint32_t plan_count;
    /* Mixes into each plan's colour, a hash, whatever decides when it runs, given the others' colours. Plans
     * that still have one colour after repeated calls must run at the same times if they last equally long.
     */
    void (*colour_by_timing)(void *self, uint64_t *colours);
    void *self;
    const nv_connections *connections; /* the pool that they will use, still empty */
    const nv_network_config *network;  /* with the load of the whole job */
} nv_fold_request;

typedef struct nv_fold {
    uint32_t *plan_twins; /* by plan: the first of its class, which alone need run */
    /* By 2 * link + direction: the entry whose counters it shares, which may be itself; NV_NONE if unused. */
    uint32_t *link_twins;
    /* NULL, or as `link_twins`: if not 0, the direction has its twin's counters times this. */
    float *link_scales;
    nv_bundling bundling; /* for a network of trains */
    double doubt; /* if not 0, the share by which congestion may put its time from that of the whole job */
    uint64_t connections, simulated_connections;
    NV_ARRAY(nv_folded_program *) programs;
} nv_fold;

/* Gives each plan that is its own twin a folded program. Returns NULL, and changes nothing, if the job is not
 * folded. The result must outlive the plans' executions. Loads stay those of the whole job, and so does the
 * grain. */
nv_fold *nv_fold_create(const nv_fold_request *request);
void nv_fold_free(nv_fold *fold);

#endif
