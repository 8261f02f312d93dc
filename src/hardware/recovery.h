/* The recovery layers: their parameters, which of them takes a fault, what that costs, and where the fault
 * goes if one is off. The actors (sim/actors) act these rules out signal by signal. `availability` takes the
 * outcome of a whole fault from the nv_recover_ functions, and a test holds the two together. */
#ifndef NV_HARDWARE_RECOVERY_H
#define NV_HARDWARE_RECOVERY_H

#include "hardware/link.h"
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
    double lock_jitter; /* a lane takes up to this share longer than the recalibration or retraining time */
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

/* From the cheapest up. */
typedef enum {
    NV_LAYER_NONE,
    NV_LAYER_FEC,
    NV_LAYER_PLR,
    NV_LAYER_ARQ,
    NV_LAYER_RECALIBRATION,
    NV_LAYER_RETRAINING,
    NV_LAYER_LANES,
    NV_LAYER_MONITOR,
    NV_LAYER_ISOLATION,
    NV_LAYER_FAILOVER,   /* of a domain's controller; only in `availability` */
    NV_LAYER_PREDICTION, /* `availability`'s monitor, which also swaps nodes */
    NV_LAYER_REBUILD,
    NV_LAYER_ROLLBACK, /* no layer absorbed the fault: a run fails, and a long job returns to a checkpoint */
    NV_LAYER_COUNT,
} nv_recovery_layer;

/* By layer. NV_LAYER_NONE's is empty. */
extern const char *const nv_layer_names[];

/* A machine's layers. A study switches one off here to see what it is worth. */
typedef struct {
    const nv_recovery_spec *spec;
    bool on[NV_LAYER_COUNT];
} nv_recovery;

/* With the layers that `spec` switches on. FEC, PLR, ARQ, failover and prediction are set elsewhere, and are
 * left off. `spec` outlives the result. */
nv_recovery nv_recovery_of(const nv_recovery_spec *spec);

/* `layer` if it is on, or else the first that is on of those that its faults fall back to. */
nv_recovery_layer nv_recovery_first_on(const nv_recovery *recovery, nv_recovery_layer layer);

/* The time that a layer takes to act, without jitter; 0 for those that have no time of their own. */
int64_t nv_recovery_time_ps(const nv_recovery *recovery, nv_recovery_layer layer);

/* The layer that a link tries first in order to come back. Recalibration needs the buffers and credits that
 * isolation gives up. */
static inline nv_recovery_layer nv_recovery_training(bool isolated)
{
    return isolated ? NV_LAYER_RETRAINING : NV_LAYER_RECALIBRATION;
}

/* A link's lanes with the spares that it may use, of which the spare policy gives it at least one. */
uint32_t nv_recovery_lanes(const nv_recovery *recovery, const nv_link_spec *link);

/* The width that the lane policy leaves a link with so many dead lanes; 0 if the link is down. */
uint32_t nv_recovery_width(const nv_recovery *recovery, const nv_link_spec *link, uint32_t dead_lanes);

/* What one fault comes to, on an otherwise healthy machine. */
typedef struct {
    nv_recovery_layer layer; /* that ends it */
    double pause_s;          /* for which the job stands still */
    double outage_s;         /* for which the part is out of the routes; INFINITY for until its repair */
    bool half_width;         /* until its repair */
    bool planned_stop;       /* the job writes a checkpoint and restarts, losing no work */
} nv_recovery_outcome;

/* A fault that goes straight to the layer `first`, and costs only that layer's time. */
nv_recovery_outcome nv_recover_at(const nv_recovery *recovery, nv_recovery_layer first);
/* Noise that damages every packet for `length_s`. */
nv_recovery_outcome nv_recover_noise(const nv_recovery *recovery, const nv_link_spec *link, double length_s);
/* A signal that is gone for `length_s`; 0 for a link that has reached its retry limit. */
nv_recovery_outcome nv_recover_signal_loss(const nv_recovery *recovery, double length_s);
/* The first dead lane of a link. */
nv_recovery_outcome nv_recover_dead_lane(const nv_recovery *recovery, const nv_link_spec *link);
/* A dead link or switch. One that NV_LAYER_PREDICTION saw coming is drained in time. */
nv_recovery_outcome nv_recover_dead_part(const nv_recovery *recovery, bool predicted);

#endif
