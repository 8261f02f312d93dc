/* ECN marking and DCQCN (Zhu et al., SIGCOMM 2015), the rate control of RoCEv2: a sender cuts its rate at
 * each congestion notice and climbs back while none comes. */
#ifndef NV_NETWORK_PACKET_FLOW_CONTROL_DCQCN_H
#define NV_NETWORK_PACKET_FLOW_CONTROL_DCQCN_H

#include "hardware/link.h"

/* At line rate when zeroed. */
typedef struct {
    const nv_ecn_spec *spec;
    double rate_gbs; /* 0 while it is not held back */
    double target_gbs, line_gbs;
    double alpha; /* how congested the path has been, from 0 to 1 */
    int64_t changed_ps, cut_ps;
    uint32_t rises;
} nv_dcqcn;

/* The chance that a switch marks any of `packets` that queued behind this many bytes. */
double nv_ecn_mark_chance(const nv_ecn_spec *spec, double queue_bytes, uint64_t packets);

/* A congestion notice has come. The rate is cut at most once in each of the spec's intervals. */
void nv_dcqcn_cut(nv_dcqcn *dcqcn, const nv_ecn_spec *spec, double line_gbs, int64_t now_ps);

/* The rate allowed now, or 0 for no limit. */
double nv_dcqcn_rate_gbs(nv_dcqcn *dcqcn, int64_t now_ps);

#endif
