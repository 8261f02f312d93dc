/* The causes of a slow machine that are tried. Curves cannot tell one GPU, NIC or node from another, so each
 * is planted on the first that the slowest run uses, or on the first of two nodes. */
#ifndef NV_STUDY_COMPARE_CAUSES_H
#define NV_STUDY_COMPARE_CAUSES_H

#include "study/compare/compare.h"

/* What a cause's simulation says of the real machine's times. */
typedef enum {
    NV_REACH_EXACT,
    NV_REACH_AT_LEAST,   /* it falls back on a way through hosts, which may be far slower than simulated */
    NV_REACH_SOME_SIZES, /* it is a choice that NCCL makes size by size */
} nv_cause_reach;

/* One way in which a family of causes may strike. */
typedef struct {
    nv_cause cause;
    uint32_t family; /* of which one candidate at most is reported */
    double prior;    /* how common it is, against the others */
    /* The share of some capacity that it leaves, which falls from each candidate of a family to the next,
     * until they begin again in another place; 0 if they have no such order. */
    double share;
    bool is_uneven; /* it leaves some paths narrower than others, which can cost All-to-All more than its
                       share */
    nv_cause_reach reach;
    bool is_ruled_out; /* by the runs on other hosts */
} nv_candidate_cause;

typedef NV_ARRAY(nv_candidate_cause) nv_candidate_causes;

/* Those that could slow the lagging curves and that their logs do not rule out, family by family. The caller
 * frees each cause, and the array. */
nv_candidate_causes nv_list_candidates(const nv_comparison *comparison);

#endif
