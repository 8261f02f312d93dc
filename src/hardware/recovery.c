/* The table of parameters of the group "recovery". */
#include "hardware/recovery.h"

#include "base/clock.h"
#include "base/memory.h"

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
