#include "network/packet/flow_control/dcqcn.h"

#include <math.h>

/* The paper's gain and number of fast-recovery steps. The shares of line rate are assumed: its own steps
 * are for 40 Gb/s. */
static const double GAIN = 1.0 / 256;
static const uint32_t FAST_RISES = 5;
static const double RISE_SHARE = 0.01;
static const double FLOOR_SHARE = 0.001;

double nv_ecn_mark_chance(const nv_ecn_spec *spec, double queue_bytes, uint64_t packets)
{
    if (queue_bytes <= (double)spec->min_bytes)
        return 0;
    if (queue_bytes >= (double)spec->max_bytes)
        return 1;
    double depth = (queue_bytes - (double)spec->min_bytes) / (double)(spec->max_bytes - spec->min_bytes);
    return 1 - pow(1 - depth * spec->max_probability, (double)packets);
}

double nv_dcqcn_rate_gbs(nv_dcqcn *control, int64_t now_ps)
{
    while (control->rate_gbs > 0 && now_ps - control->changed_ps >= control->spec->interval_ps) {
        control->changed_ps += control->spec->interval_ps;
        control->alpha *= 1 - GAIN;
        if (++control->rises > FAST_RISES)
            control->target_gbs += RISE_SHARE * control->line_gbs;
        control->rate_gbs = (control->rate_gbs + control->target_gbs) / 2;
        if (control->rate_gbs >= control->line_gbs)
            control->rate_gbs = 0;
    }
    return control->rate_gbs;
}

void nv_dcqcn_cut(nv_dcqcn *control, const nv_ecn_spec *spec, double line_gbs, int64_t now_ps)
{
    if (!control->spec)
        *control = (nv_dcqcn){.spec = spec, .line_gbs = line_gbs, .alpha = 1};
    else if (now_ps - control->cut_ps < spec->interval_ps)
        return;
    double rate_gbs = nv_dcqcn_rate_gbs(control, now_ps);
    control->target_gbs = rate_gbs > 0 ? rate_gbs : line_gbs;
    control->rate_gbs = fmax(control->target_gbs * (1 - control->alpha / 2), FLOOR_SHARE * line_gbs);
    control->alpha += GAIN * (1 - control->alpha);
    control->changed_ps = control->cut_ps = now_ps;
    control->rises = 0;
}
