/* A switch's chance of marking, and a sender's rate cuts and recovery. */
#include "network/packet/flow_control/dcqcn.h"

#include <math.h>

/* The paper's gain and number of fast-recovery steps. Its own steps are for 40 Gb/s, so the additive and the
 * hyper step are the shares of line rate that the HPCC simulator uses. The floor is assumed. */
static const double GAIN = 1.0 / 256;
static const uint32_t FAST_RISES = 5;
static const double ADDITIVE_SHARE = 0.0002;
static const double HYPER_SHARE = 0.002;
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

double nv_dcqcn_rate_gbs(nv_dcqcn *dcqcn, int64_t now_ps)
{
    while (dcqcn->rate_gbs > 0 && now_ps - dcqcn->changed_ps >= dcqcn->spec->interval_ps) {
        dcqcn->changed_ps += dcqcn->spec->interval_ps;
        dcqcn->alpha *= 1 - GAIN;
        if (++dcqcn->rises > FAST_RISES)
            dcqcn->target_gbs +=
                (dcqcn->rises > FAST_RISES + 1 ? HYPER_SHARE : ADDITIVE_SHARE) * dcqcn->line_gbs;
        dcqcn->rate_gbs = (dcqcn->rate_gbs + dcqcn->target_gbs) / 2;
        if (dcqcn->rate_gbs >= dcqcn->line_gbs)
            dcqcn->rate_gbs = 0;
    }
    return dcqcn->rate_gbs;
}

void nv_dcqcn_cut(nv_dcqcn *dcqcn, const nv_ecn_spec *spec, double line_gbs, int64_t now_ps)
{
    if (!dcqcn->spec)
        *dcqcn = (nv_dcqcn){.spec = spec, .line_gbs = line_gbs, .alpha = 1};
    else if (now_ps - dcqcn->cut_ps < spec->interval_ps)
        return;
    double rate_gbs = nv_dcqcn_rate_gbs(dcqcn, now_ps);
    dcqcn->target_gbs = rate_gbs > 0 ? rate_gbs : line_gbs;
    dcqcn->rate_gbs = fmax(dcqcn->target_gbs * (1 - dcqcn->alpha / 2), FLOOR_SHARE * line_gbs);
    dcqcn->alpha += GAIN * (1 - dcqcn->alpha);
    dcqcn->changed_ps = dcqcn->cut_ps = now_ps;
    dcqcn->rises = 0;
}
