/* The rows that a sweep's page explains. A point's file keeps no links and no events, so they are simulated
 * again, which gives the same numbers. */
#ifndef NV_STUDY_SWEEP_DETAILS_H
#define NV_STUDY_SWEEP_DETAILS_H

#include "study/sweep/page.h"
#include "study/sweep/sweep.h"

enum {
    NV_SWEEP_MAX_DETAILS = 24
};

/* Each collective at its largest size and first seed, for as many points as fit, evenly spread. A sweep of
 * another kind than run has none. Free `details` whatever the outcome. */
bool nv_sweep_find_details(const nv_sweep *sweep, nv_progress progress, nv_sweep_details *details,
                           nv_error *error);
void nv_sweep_details_free(nv_sweep_details *details);

#endif
