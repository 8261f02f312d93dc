/* Faults as users write them, KIND[,on=TARGET][,at=TIME][,for=TIME][,rate=X]..., and their sites: the
 * links and lanes that they act on. */
#ifndef NV_SIM_FAULTS_FAULT_H
#define NV_SIM_FAULTS_FAULT_H

#include "base/limits.h"
#include "network/network.h"

enum {
    NV_WORSENING_STEPS = 32 /* in which an error rate climbs */
};

typedef enum {
    NV_FAULT_BER,
    NV_FAULT_BURST,
    NV_FAULT_LANE_DOWN,
    NV_FAULT_LINK_DOWN,
    NV_FAULT_LINK_FLAP,
    NV_FAULT_SWITCH_DOWN,
    NV_FAULT_GPU_DOWN,
    NV_FAULT_LINK_SLOW,
    NV_FAULT_GPU_SLOW,
} nv_fault_kind;

/* NULL-terminated. The kinds are in nv_fault_kind's order. */
extern const char *const nv_fault_kind_names[];
extern const char *const nv_fault_keys[]; /* "kind", and then the fields */

typedef struct {
    uint32_t link;
    uint32_t lane; /* NV_NONE for all */
} nv_fault_site;

typedef struct {
    char *spec; /* as written */
    nv_fault_kind kind;
    char *target; /* NULL for the kind's default, until its sites are found */
    bool timed;   /* otherwise it was there before the start */
    int64_t at_ps;
    int64_t for_ps; /* NV_NEVER if it stays */

    /* Bit errors per bit. For a flap, outages per second, or 0 for just one. For a slow link or GPU, the
     * share of its normal rate that is left. */
    double rate;
    double final_rate; /* ber: reached `over_ps` after the start, in equal ratios */
    int64_t over_ps;   /* 0 if the rate is fixed */
    nv_burst burst;
    int64_t outage_ps; /* link_flap */

    nv_indices devices;            /* switch_down, gpu_down and gpu_slow */
    NV_ARRAY(nv_fault_site) sites; /* for a fault of devices, their links */
} nv_fault;

typedef NV_ARRAY(nv_fault) nv_faults;

/* Failures here are NV_BAD_INPUT. Free the result either way. */

/* Reads the fields, which needs no machine. The caller adds the place to a failure. */
bool nv_fault_parse(const char *spec, nv_fault *fault, nv_error *error);
/* Finds what the target names. The caller adds the place to a failure. */
bool nv_fault_find_sites(nv_fault *fault, const nv_topology *topology, nv_error *error);
void nv_fault_free(nv_fault *fault);

/* Parses each spec, and finds its sites. */
bool nv_faults_read(const nv_strings *specs, const nv_topology *topology, nv_faults *faults, nv_error *error);
void nv_faults_free(nv_faults *faults);

/* Appends, as specs, the faults of a JSON file: a list of objects with "kind" and the same fields, or an
 * "nvsim-faults" object with such a list under "faults". */
bool nv_fault_file_read(const char *path, nv_strings *specs, nv_error *error);

/* Whether it may change a link during the timed part. */
static inline bool nv_fault_is_dynamic(const nv_fault *fault)
{
    return fault->timed || fault->for_ps < NV_NEVER || fault->over_ps > 0 ||
           fault->kind == NV_FAULT_LINK_FLAP;
}

static inline bool nv_fault_slows(nv_fault_kind kind)
{
    return kind == NV_FAULT_LINK_SLOW || kind == NV_FAULT_GPU_SLOW;
}

#endif
