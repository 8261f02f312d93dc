/* Keeps a collective's milestones, and fits its pace to them. */
#include "collective/pace.h"

#include "base/statistics.h"

#include <math.h>

enum {
    MOST_WINDOWS = 128, /* between the milestones that are kept */
    MOST_BATCHES = 8,
};

void nv_milestones_clear(nv_milestones *pace)
{
    pace->milestones.count = 0;
    pace->windows = 0;
    pace->halvings = 0;
}

void nv_milestones_add(nv_milestones *pace, const nv_milestone *milestone)
{
    if (pace->windows++ % (UINT64_C(1) << pace->halvings) != 0)
        return;
    NV_PUSH(pace->milestones, *milestone);
    if (pace->milestones.count <= MOST_WINDOWS)
        return;
    pace->milestones.count = MOST_WINDOWS / 2 + 1;
    for (size_t i = 0; i < pace->milestones.count; i++)
        pace->milestones.items[i] = pace->milestones.items[2 * i];
    pace->halvings++;
}

typedef struct {
    double periods, mean_periods, length_ps, outage_ps;
} stretch;

static stretch between(const nv_milestone *from, const nv_milestone *to)
{
    return (stretch){to->position - from->position, to->mean - from->mean, (double)(to->at_ps - from->at_ps),
                     (double)(to->outage_ps - from->outage_ps)};
}

/* How much longer a window is for each picosecond of outage that it has over the mean. */
static double fit_outage_loss(const nv_milestone *milestones, uint32_t windows)
{
    stretch whole = between(milestones, milestones + windows);
    double covariance = 0, variance = 0;
    for (uint32_t i = 0; i < windows; i++) {
        stretch window = between(&milestones[i], &milestones[i + 1]);
        double share = window.periods / whole.periods;
        double more_outage_ps = window.outage_ps - share * whole.outage_ps;
        covariance += more_outage_ps * (window.length_ps - share * whole.length_ps);
        variance += more_outage_ps * more_outage_ps;
    }
    return variance > 0 ? fmax(0, fmin(covariance / variance, 1)) : 0;
}

nv_pace_estimate nv_pace_measure(const nv_milestones *pace, bool fit_outages)
{
    nv_pace_estimate estimate = {.windows = pace->windows - 1, .margin = INFINITY, .mean_margin = INFINITY};
    if (pace->milestones.count < 3)
        return estimate;
    uint32_t warm_up = pace->milestones.count / 4;
    const nv_milestone *milestones = pace->milestones.items + warm_up;
    uint32_t windows = pace->milestones.count - 1 - warm_up;
    estimate.from = milestones[0];
    estimate.to = milestones[windows];
    estimate.outage_loss = fit_outages ? fit_outage_loss(milestones, windows) : 0;
    stretch whole = between(&estimate.from, &estimate.to);
    double useful_ps = whole.length_ps - estimate.outage_loss * whole.outage_ps;
    if (useful_ps <= 0)
        return estimate;
    estimate.period_ps = useful_ps / whole.periods;
    estimate.drift = fabs(whole.mean_periods / whole.periods - 1);
    estimate.lead_drift = fabs(estimate.to.lead - estimate.from.lead) / whole.periods;

    uint32_t batches = NV_MIN(windows, MOST_BATCHES);
    nv_sample residuals = {0}, mean_residuals = {0};
    for (uint32_t i = 0; i < batches; i++) {
        stretch batch = between(&milestones[i * windows / batches], &milestones[(i + 1) * windows / batches]);
        double time_share = (batch.length_ps - estimate.outage_loss * batch.outage_ps) / useful_ps;
        nv_sample_add(&residuals, (time_share - batch.periods / whole.periods) * batches);
        nv_sample_add(&mean_residuals, (time_share - batch.mean_periods / whole.mean_periods) * batches);
    }
    estimate.margin = nv_sample_ci95(&residuals);
    estimate.mean_margin = nv_sample_ci95(&mean_residuals);
    return estimate;
}
