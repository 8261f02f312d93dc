#include "study/availability/ladder.h"

#include "base/clock.h"

#include <math.h>

static double seconds(int64_t time_ps)
{
    return (double)time_ps / NV_SECOND;
}

unsigned nv_machine_defences(const nv_topology *topology, bool predictive)
{
    const nv_recovery_spec *recovery = &topology->recovery;
    bool on[NV_DEFENCE_COUNT] = {
        [NV_DEFENCE_RECALIBRATION] = recovery->recalibration,
        [NV_DEFENCE_RETRAINING] = recovery->retraining,
        [NV_DEFENCE_LANES] = recovery->lane_policy != NV_LANE_POLICY_DOWN,
        [NV_DEFENCE_ISOLATION] = recovery->isolation,
        [NV_DEFENCE_FAILOVER] = topology->reliability.controller_failover,
        [NV_DEFENCE_PREDICTION] = predictive || (recovery->monitor && recovery->monitor_drain),
        [NV_DEFENCE_REBUILD] = recovery->loss_policy == NV_LOSS_POLICY_REBUILD,
    };
    for (uint32_t link = 0; link < topology->link_count; link++) {
        const nv_link_spec *spec = topology->links[link].spec;
        on[NV_DEFENCE_FEC] |= spec->kind == NV_LINK_NVLINK && spec->fec.n > 0;
        on[NV_DEFENCE_ARQ] |= spec->kind == NV_LINK_NVLINK && spec->arq;
    }
    unsigned defences = 0;
    for (unsigned defence = 0; defence < NV_DEFENCE_COUNT; defence++)
        defences |= on[defence] ? NV_DEFENCE_BIT(defence) : 0;
    return defences;
}

nv_verdict nv_climb_dead_part(const nv_ladder *ladder, bool foretold)
{
    const nv_recovery_spec *recovery = ladder->recovery;
    if (!nv_ladder_has(ladder, NV_DEFENCE_ISOLATION))
        return (nv_verdict){NV_ROLLBACK, .outage_s = INFINITY};
    if (foretold)
        return (nv_verdict){NV_DEFENCE_PREDICTION, seconds(recovery->drain_ps), .outage_s = INFINITY};
    return (nv_verdict){NV_DEFENCE_ISOLATION, seconds(recovery->detect_ps + recovery->drain_ps),
                        .outage_s = INFINITY};
}

nv_verdict nv_climb_signal_loss(const nv_ladder *ladder, double length_s)
{
    const nv_recovery_spec *recovery = ladder->recovery;
    double noticed_s = nv_ladder_has(ladder, NV_DEFENCE_ISOLATION) ? seconds(recovery->detect_ps) : INFINITY;
    double recalibrated_s = length_s + seconds(recovery->recalibration_ps);
    double retrained_s = length_s + seconds(recovery->retrain_ps);
    if (recovery->recovery_limit == 0)
        return nv_climb_dead_part(ladder, false);
    if (nv_ladder_has(ladder, NV_DEFENCE_RECALIBRATION) && length_s < noticed_s)
        return (nv_verdict){NV_DEFENCE_RECALIBRATION, .pause_s = recalibrated_s};
    if (!nv_ladder_has(ladder, NV_DEFENCE_RETRAINING))
        return nv_climb_dead_part(ladder, false);
    if (retrained_s < noticed_s)
        return (nv_verdict){NV_DEFENCE_RETRAINING, .pause_s = retrained_s};
    return (nv_verdict){NV_DEFENCE_RETRAINING, noticed_s + seconds(recovery->drain_ps),
                        .outage_s = retrained_s};
}

nv_verdict nv_climb_noise(const nv_ladder *ladder, const nv_link_spec *spec, double length_s)
{
    double retry_s = seconds(spec->ack_timeout_ps);
    if (nv_ladder_has(ladder, NV_DEFENCE_ARQ) && spec->arq && length_s < spec->retry_limit * retry_s)
        return (nv_verdict){NV_DEFENCE_ARQ, .pause_s = length_s + retry_s};
    return nv_climb_signal_loss(ladder, length_s);
}

nv_verdict nv_climb_dead_lane(const nv_ladder *ladder, const nv_link_spec *spec, bool first)
{
    bool halves = ladder->recovery->lane_policy == NV_LANE_POLICY_HALF;
    nv_verdict verdict = nv_climb_signal_loss(ladder, 0);
    if (!nv_ladder_has(ladder, NV_DEFENCE_LANES) || !first || (halves && spec->lanes < 2) ||
        isinf(verdict.outage_s))
        return nv_climb_dead_part(ladder, false);
    return (nv_verdict){NV_DEFENCE_LANES, verdict.pause_s, .half_width = halves};
}
