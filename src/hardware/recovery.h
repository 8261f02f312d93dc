/* The recovery layers above a link's own retry: their policies and times. */
#ifndef NV_HARDWARE_RECOVERY_H
#define NV_HARDWARE_RECOVERY_H

#include "hardware/param.h"

#include <stdbool.h>
#include <stdint.h>

/* What a link does about a dead lane. */
typedef enum {
    NV_LANE_POLICY_DOWN,
    NV_LANE_POLICY_HALF,  /* halves its width until the live lanes suffice */
    NV_LANE_POLICY_SPARE, /* moves to a spare lane, and goes down when none is left */
} nv_lane_policy;

/* What a job does about a lost GPU or a cut fabric. */
typedef enum {
    NV_LOSS_POLICY_FAIL,
    NV_LOSS_POLICY_REBUILD,
} nv_loss_policy;

typedef struct {
    nv_lane_policy lane_policy;

    bool recalibration; /* a link that is still in the routes recovers while its buffers hold the packets */
    int64_t recalibration_ps;
    bool retraining; /* a link that cannot recalibrate, or was isolated, trains from the start */
    int64_t retrain_ps;
    double lock_jitter;      /* a lane takes up to this share longer than those two times */
    uint32_t recovery_limit; /* recoveries without progress that leave a link down */
    uint32_t flap_limit;     /* flaps after which a link is held down until the flapping ends */

    bool isolation; /* the fabric manager routes around what is dead */
    int64_t detect_ps;
    int64_t drain_ps;

    nv_loss_policy loss_policy;
    int64_t rebuild_ps;

    bool monitor;
    bool monitor_drain; /* takes a link out of service before it fails */
    double monitor_ber;
    int64_t monitor_interval_ps;
} nv_recovery_spec;

/* The parameters of the group "recovery". */
extern const nv_param_table nv_recovery_params;

/* The spare lanes that a link may use: those it is built with, and under the spare policy at least one. */
static inline uint32_t nv_recovery_spare_lanes(const nv_recovery_spec *recovery, uint32_t built_spares)
{
    if (recovery->lane_policy != NV_LANE_POLICY_SPARE)
        return 0;
    return built_spares > 0 ? built_spares : 1;
}

#endif
