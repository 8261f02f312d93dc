/* The mean pace of a collective whose windows are never quite alike, because of other traffic, errors or a
 * flapping link. It is estimated by batch means, with a confidence interval. */
#ifndef NV_COLLECTIVE_PACE_H
#define NV_COLLECTIVE_PACE_H

#include "collective/critical_path.h"

#include <stdbool.h>

/* Where a collective was at the end of a window. Distances are in periods: the loops, or the runs of steps,
 * after which its pattern repeats. All sums include what was skipped. */
typedef struct {
    int64_t at_ps;
    int64_t outage_ps; /* of that time, how much a flapping link was out */
    double position;   /* of its slowest thread block */
    double mean;       /* of all its thread blocks' positions */
    double lead;       /* of the mean thread block over the slowest of its own pipeline */
    nv_critical_path path;
    int64_t work_ps; /* of the busiest thread block */
} nv_milestone;

/* Empty when zeroed. Release with free(pace.milestones.items). */
typedef struct {
    NV_ARRAY(nv_milestone) milestones;
    uint64_t windows;  /* so far */
    uint32_t halvings; /* of the milestones, which keeps them few */
} nv_milestones;

typedef struct {
    nv_milestone from, to; /* the stretch that was measured */
    double period_ps;      /* while no link is out */
    double outage_loss;    /* the share of an outage's time that is lost, from 0 to 1 */
    uint64_t windows;      /* that were simulated, the warm-up included */
    /* The 95% margins of the slowest and the mean thread block's paces, as shares. Infinite if unknown. */
    double margin, mean_margin;
    /* How much further the mean thread block went than the slowest of all, and than the slowest of its own
     * pipeline, as shares. */
    double drift, lead_drift;
} nv_pace_estimate;

void nv_milestones_clear(nv_milestones *pace);
void nv_milestones_add(nv_milestones *pace, const nv_milestone *milestone);

/* The first quarter of the windows is left out, as a warm-up. With `fit_outages`, `outage_loss` is fitted to
 * the windows by least squares; otherwise it is 0. */
nv_pace_estimate nv_pace_measure(const nv_milestones *pace, bool fit_outages);

#endif
