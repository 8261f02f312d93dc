/* The parameters of the group "recovery", and the rules of the recovery layers. */
#include "hardware/recovery.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>

#define AT(field) offsetof(nv_recovery_spec, field)
#define HOUR_PS (3600.0 * NV_SECOND)

static const char *const lane_policies[] = {"down", "half", "spare", NULL};
static const char *const loss_policies[] = {"fail", "rebuild", NULL};

static const nv_param params[] = {
    {"lane_policy", NV_PARAM_CHOICE, AT(lane_policy), 0, 0, "what a link does about a dead lane",
     lane_policies},
    {"recalibration", NV_PARAM_FLAG, AT(recalibration), 0, 1,
     "links recover in place while their buffers hold the packets", NULL},
    {"recalibration_time", NV_PARAM_TIME, AT(recalibration_ps), 0, HOUR_PS, "time to recalibrate a lane",
     NULL},
    {"retraining", NV_PARAM_FLAG, AT(retraining), 0, 1, "links that cannot recalibrate train from the start",
     NULL},
    {"retrain_time", NV_PARAM_TIME, AT(retrain_ps), 0, HOUR_PS, "time to retrain a lane", NULL},
    {"lock_jitter", NV_PARAM_NUMBER, AT(lock_jitter), 0, 1,
     "share by which a lane may overrun the recalibration or retraining time", NULL},
    {"recovery_limit", NV_PARAM_COUNT, AT(recovery_limit), 0, 1000,
     "recoveries without progress that leave a link down", NULL},
    {"flap_limit", NV_PARAM_COUNT, AT(flap_limit), 1, 1000,
     "flaps after which a link is held down until the flapping ends", NULL},
    {"isolation", NV_PARAM_FLAG, AT(isolation), 0, 1, "the fabric manager routes around what is dead", NULL},
    {"detect_time", NV_PARAM_TIME, AT(detect_ps), 0, HOUR_PS,
     "time for the fabric manager to notice a silent link", NULL},
    {"drain_time", NV_PARAM_TIME, AT(drain_ps), 0, HOUR_PS, "time to drain a link and load new routes", NULL},
    {"loss_policy", NV_PARAM_CHOICE, AT(loss_policy), 0, 0,
     "what a job does about a lost GPU or a cut fabric", loss_policies},
    {"rebuild_time", NV_PARAM_TIME, AT(rebuild_ps), 0, HOUR_PS, "time to rebuild a job on the survivors",
     NULL},
    {"monitor", NV_PARAM_FLAG, AT(monitor), 0, 1, "the health monitor watches error counters", NULL},
    {"monitor_drain", NV_PARAM_FLAG, AT(monitor_drain), 0, 1,
     "the health monitor drains a worsening link before it fails", NULL},
    {"monitor_ber", NV_PARAM_NUMBER, AT(monitor_ber), 1e-15, 0.5,
     "raw bit error rate at which the health monitor acts", NULL},
    {"monitor_interval", NV_PARAM_TIME, AT(monitor_interval_ps), NV_US, HOUR_PS,
     "time between the health monitor's readings", NULL},
};

const nv_param_table nv_recovery_params = {params, NV_COUNT(params)};

/* ---- The layers ---- */

const char *const nv_layer_names[] = {"",           "fec",     "plr",     "arq",       "recalibration",
                                      "retraining", "lanes",   "monitor", "isolation", "failover",
                                      "prediction", "rebuild", "rollback"};

/* Where a fault goes when a layer is off, or cannot absorb it. */
static const nv_recovery_layer fallbacks[NV_LAYER_COUNT] = {
    [NV_LAYER_FEC] = NV_LAYER_PLR,
    [NV_LAYER_PLR] = NV_LAYER_ARQ,
    [NV_LAYER_ARQ] = NV_LAYER_RECALIBRATION,
    [NV_LAYER_RECALIBRATION] = NV_LAYER_RETRAINING,
    [NV_LAYER_RETRAINING] = NV_LAYER_ISOLATION,
    [NV_LAYER_LANES] = NV_LAYER_ISOLATION,
    [NV_LAYER_MONITOR] = NV_LAYER_ISOLATION,
    [NV_LAYER_ISOLATION] = NV_LAYER_ROLLBACK,
    [NV_LAYER_FAILOVER] = NV_LAYER_ROLLBACK,
    [NV_LAYER_PREDICTION] = NV_LAYER_ROLLBACK,
    [NV_LAYER_REBUILD] = NV_LAYER_ROLLBACK,
};

nv_recovery nv_recovery_of(const nv_recovery_spec *spec)
{
    nv_recovery recovery = {.spec = spec};
    recovery.on[NV_LAYER_RECALIBRATION] = spec->recalibration;
    recovery.on[NV_LAYER_RETRAINING] = spec->retraining;
    recovery.on[NV_LAYER_LANES] = spec->lane_policy != NV_LANE_POLICY_DOWN;
    recovery.on[NV_LAYER_MONITOR] = spec->monitor && spec->monitor_drain;
    recovery.on[NV_LAYER_ISOLATION] = spec->isolation;
    recovery.on[NV_LAYER_REBUILD] = spec->loss_policy == NV_LOSS_POLICY_REBUILD;
    return recovery;
}

nv_recovery_layer nv_recovery_first_on(const nv_recovery *recovery, nv_recovery_layer layer)
{
    while (layer != NV_LAYER_ROLLBACK && !recovery->on[layer])
        layer = fallbacks[layer];
    return layer;
}

int64_t nv_recovery_time_ps(const nv_recovery *recovery, nv_recovery_layer layer)
{
    const nv_recovery_spec *spec = recovery->spec;
    const int64_t times_ps[NV_LAYER_COUNT] = {
        [NV_LAYER_RECALIBRATION] = spec->recalibration_ps,
        [NV_LAYER_RETRAINING] = spec->retrain_ps,
        [NV_LAYER_MONITOR] = spec->drain_ps,
        [NV_LAYER_ISOLATION] = spec->detect_ps + spec->drain_ps,
        [NV_LAYER_PREDICTION] = spec->drain_ps,
        [NV_LAYER_REBUILD] = spec->rebuild_ps,
    };
    return times_ps[layer];
}

uint32_t nv_recovery_lanes(const nv_recovery *recovery, const nv_link_spec *link)
{
    bool spares = recovery->on[NV_LAYER_LANES] && recovery->spec->lane_policy == NV_LANE_POLICY_SPARE;
    return link->lanes + (spares ? NV_MAX(link->spare_lanes, 1) : 0);
}

uint32_t nv_recovery_width(const nv_recovery *recovery, const nv_link_spec *link, uint32_t dead_lanes)
{
    bool halves = recovery->on[NV_LAYER_LANES] && recovery->spec->lane_policy == NV_LANE_POLICY_HALF;
    uint32_t width = link->lanes;
    while (width > 0 && width + dead_lanes > nv_recovery_lanes(recovery, link))
        width = halves ? width / 2 : 0;
    return width;
}

/* ---- What the layers make of one fault ---- */

static double seconds(int64_t time_ps)
{
    return (double)time_ps / NV_SECOND;
}

nv_recovery_outcome nv_recover_at(const nv_recovery *recovery, nv_recovery_layer first)
{
    nv_recovery_layer layer = nv_recovery_first_on(recovery, first);
    return (nv_recovery_outcome){layer, .pause_s = seconds(nv_recovery_time_ps(recovery, layer))};
}

nv_recovery_outcome nv_recover_dead_part(const nv_recovery *recovery, bool predicted)
{
    bool drains = predicted && recovery->on[NV_LAYER_ISOLATION];
    nv_recovery_outcome outcome = nv_recover_at(recovery, drains ? NV_LAYER_PREDICTION : NV_LAYER_ISOLATION);
    outcome.outage_s = INFINITY;
    return outcome;
}

nv_recovery_outcome nv_recover_signal_loss(const nv_recovery *recovery, double length_s)
{
    const nv_recovery_spec *spec = recovery->spec;
    double detected_s = recovery->on[NV_LAYER_ISOLATION] ? seconds(spec->detect_ps) : INFINITY;
    nv_recovery_outcome outcome = nv_recover_at(recovery, nv_recovery_training(length_s >= detected_s));
    if (outcome.layer > NV_LAYER_RETRAINING || spec->recovery_limit == 0)
        return nv_recover_dead_part(recovery, false);
    outcome.pause_s += length_s;
    if (outcome.layer == NV_LAYER_RETRAINING && outcome.pause_s >= detected_s) {
        outcome.outage_s = outcome.pause_s;
        outcome.pause_s = detected_s + seconds(spec->drain_ps);
    }
    return outcome;
}

nv_recovery_outcome nv_recover_noise(const nv_recovery *recovery, const nv_link_spec *link, double length_s)
{
    double retry_s = seconds(link->ack_timeout_ps);
    if (recovery->on[NV_LAYER_ARQ] && link->arq && length_s < link->retry_limit * retry_s)
        return (nv_recovery_outcome){NV_LAYER_ARQ, .pause_s = length_s + retry_s};
    return nv_recover_signal_loss(recovery, length_s);
}

nv_recovery_outcome nv_recover_dead_lane(const nv_recovery *recovery, const nv_link_spec *link)
{
    uint32_t width = nv_recovery_width(recovery, link, 1);
    nv_recovery_outcome training = nv_recover_signal_loss(recovery, 0);
    if (width == 0 || isinf(training.outage_s))
        return nv_recover_dead_part(recovery, false);
    return (nv_recovery_outcome){NV_LAYER_LANES, training.pause_s, .half_width = width < link->lanes};
}
