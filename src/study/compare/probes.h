/* The few rows of a comparison on which causes are tried. */
#ifndef NV_STUDY_COMPARE_PROBES_H
#define NV_STUDY_COMPARE_PROBES_H

#include "study/compare/compare.h"

enum {
    NV_MAX_PROBES = 12,
};

typedef struct {
    uint32_t point;
    double weight; /* they add up to 1 */
    double target; /* ln(measured / simulated), less what healthy hosts show */
} nv_probe_row;

typedef struct {
    /* In the order to try them in. The first shows most of the slowest curve's gap, and the dearest to
     * simulate come last. */
    nv_probe_row items[NV_MAX_PROBES];
    uint32_t count;
    /* The main probe of another curve that lags far less than the first, and so may point to a milder cause;
     * or NV_NONE. */
    uint32_t milder;
    double gap; /* the weighted mean of the targets' sizes: the misfit of a healthy machine */
} nv_probe_rows;

/* The comparison's worst curve must lag. */
nv_probe_rows nv_choose_probes(const nv_comparison *comparison);

/* The point that shows a curve's bandwidth, and is no larger than that takes; NV_NONE if all are small. */
uint32_t nv_ample_row(const nv_measured *measured, uint32_t curve);

#endif
