/* What running a collective leaves behind. All of it is plain data, which may be copied between processes. */
#ifndef NV_COLLECTIVE_OUTCOME_H
#define NV_COLLECTIVE_OUTCOME_H

#include "collective/collective.h"
#include "collective/critical_path.h"
#include "topology/paths/path.h"

/* Whether to check the data. AUTO does unless that would forbid skipping the steps of a long ring. */
typedef enum {
    NV_CHECK_AUTO,
    NV_CHECK_OFF,
    NV_CHECK_ON
} nv_data_check;

/* What became of one operation. */
typedef struct {
    int64_t start_ps, end_ps;
    uint32_t job; /* the number of its workload */
    nv_algo algo; /* as chosen; these and the rest are for collectives */
    nv_proto proto;
    uint32_t channels;
    nv_tier tier;       /* the worst that it used */
    int64_t wrong;      /* chunks left with the wrong contributions, or -1 if not checked */
    double data_share;  /* of the bytes sent, the share that is not the protocol's flags */
    double channel_gbs; /* the top rate at which one GPU's channels can send, together; 0 for no limit */
    int64_t work_ps;    /* the most that one thread block spent copying, reducing or feeding a NIC */
    int64_t overlap_ps; /* of its time, the part that a like call just before it would hide */
    bool nic_bounces;   /* it was held to the rate of the path to the NICs through host memory */
    nv_critical_path critical_path;
} nv_outcome;

typedef NV_ARRAY(nv_outcome) nv_outcomes;

/* A rank's time on one step, for traces. */
typedef struct {
    uint32_t job, operation;
    uint32_t device;
    uint32_t lane;  /* slices of one device and lane do not overlap */
    char label[20]; /* "recv_reduce_send" */
    int64_t start_ps, end_ps;
} nv_slice;

typedef NV_ARRAY(nv_slice) nv_slices;

#endif
