/* The table of parameters of the group "reliability". */
#include "hardware/reliability.h"

#include "base/memory.h"

#define FIELD(field) offsetof(nv_reliability_spec, field)
#define SPAN(name, max_s, help)                                                                              \
    {                                                                                                        \
#name, NV_PARAM_LONG_TIME, FIELD(name##_s), 0, max_s, help, NULL                                     \
    }
#define MTBF(name, what) SPAN(name##_mtbf, 1e15, "mean time between " what "; 0 for never")
#define REPAIR(name, what) SPAN(name##_repair, 1e9, "time to replace " what)
#define SHARE(name, help)                                                                                    \
    {                                                                                                        \
#name, NV_PARAM_NUMBER, FIELD(name), 0, 1, help, NULL                                                \
    }

static const nv_param params[] = {
    MTBF(gpu, "failures of one GPU, its memory included"),
    MTBF(host, "failures of one node's other parts"),
    MTBF(software, "software crashes on one node"),
    MTBF(nic, "failures of one NIC"),
    MTBF(nvswitch, "failures of one NVSwitch chip"),
    MTBF(controller, "crashes of one NVLink domain's controller"),
    MTBF(network_switch, "failures of one InfiniBand or Ethernet switch"),
    MTBF(network_link, "failures of one InfiniBand or Ethernet cable"),
    MTBF(link, "lasting failures of one NVLink"),
    MTBF(lane, "lasting failures of one NVLink lane"),
    MTBF(burst, "bursts of noise on one NVLink"),
    MTBF(flap, "brief losses of signal on one NVLink"),
    SPAN(burst_length, 3600, "mean length of a burst of noise"),
    SPAN(flap_length, 3600, "mean length of a loss of signal"),
    REPAIR(node, "a failed node"),
    REPAIR(link, "a failed link or cable"),
    REPAIR(switch, "a failed switch"),
    {"controller_failover", NV_PARAM_FLAG, FIELD(controller_failover), 0, 1,
     "a standby takes over from a crashed controller while forwarding goes on", NULL},
    SHARE(link_warning_share, "share of lasting lane, link and cable faults that rising errors foretell"),
    SHARE(gpu_warning_share, "share of GPU failures that rising errors foretell"),
};

const nv_param_table nv_reliability_params = {params, NV_COUNT(params)};
