/* How far a row can be trusted: what was measured near it, and where a real machine's time should fall. */
#ifndef NV_STUDY_RUN_TRUST_TRUST_H
#define NV_STUDY_RUN_TRUST_TRUST_H

#include "study/run/run.h"

typedef enum {
    NV_EVIDENCE_MEASURED,  /* curves of this kind of machine, collective and scale were fitted */
    NV_EVIDENCE_NEAR,      /* each of its ingredients was measured, but not all together */
    NV_EVIDENCE_PREDICTED, /* one of them never was */
} nv_evidence;

/* In the enum's order, and NULL-terminated. */
extern const char *const nv_evidence_names[];

/* The kind of machine that a row ran on, in the terms by which measured curves are matched to it. */
typedef struct {
    const char *tier;      /* the slowest that it crossed: "nvlink", "host" or "network" */
    char generation[40];   /* "hopper, nvlink 4" */
    char build[40];        /* "450 GB/s, switched" */
    const char *transport; /* "verbs"; empty off the network */
} nv_machine_kind;

typedef struct {
    nv_evidence evidence;
    double time_low_us, time_high_us; /* a real machine's time is between them four times in five */
    nv_machine_kind machine;
    char unmeasured[240]; /* the ingredients that nothing measured, as a phrase; or empty */
} nv_trust;

/* For a row that did not fail. Its faults count as unmeasured. */
nv_trust nv_row_trust(const nv_topology *topology, const nv_run_row *row);

/* The parameter behind the row's bottleneck, if its value is an assumption. Both are empty otherwise. */
typedef struct {
    char path[48];
    char note[240]; /* its value and the reason for it */
} nv_assumption;

nv_assumption nv_deciding_assumption(const nv_topology *topology, const nv_run_row *row);

#endif
