/* How often components fail, and how long they take to repair. */
#ifndef NV_HARDWARE_RELIABILITY_H
#define NV_HARDWARE_RELIABILITY_H

#include "hardware/param.h"

#include <stdbool.h>

/* Each MTBF is that of one component, and 0 means that it never fails. */
typedef struct {
    double gpu_mtbf_s;
    double host_mtbf_s;     /* per node */
    double software_mtbf_s; /* per node */
    double nic_mtbf_s;
    double nvswitch_mtbf_s;
    double controller_mtbf_s; /* per NVLink domain that has switches */
    double network_switch_mtbf_s;
    double network_link_mtbf_s;

    double link_mtbf_s; /* this group is for NVLinks */
    double lane_mtbf_s;
    double burst_mtbf_s;
    double flap_mtbf_s;
    double burst_length_s; /* means */
    double flap_length_s;

    double node_repair_s;
    double link_repair_s;
    double switch_repair_s;

    bool controller_failover; /* off: a controller's crash ends the job */

    double link_warning_share; /* of lasting faults, those whose error counters rise first */
    double gpu_warning_share;
} nv_reliability_spec;

/* The parameters of the group "reliability". */
extern const nv_param_table nv_reliability_params;

#endif
