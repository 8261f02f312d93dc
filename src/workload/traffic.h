/* A graph of operations (collectives and delays) that runs on a network. Operations that are ready together
 * share its links. A collective's messages are made as they are needed. */
#ifndef NV_COLLECTIVE_TRAFFIC_H
#define NV_COLLECTIVE_TRAFFIC_H

#include "collective/collective.h"
#include "network/network.h"

typedef struct nv_traffic nv_traffic;

typedef enum {
    NV_CHECK_AUTO,
    NV_CHECK_OFF,
    NV_CHECK_ON
} nv_data_check;

/* What became of one operation. Plain data. */
typedef struct {
    int64_t start_ps, end_ps;
    nv_algo algo; /* as chosen; these and the rest are for collectives */
    nv_proto proto;
    uint32_t channels;
    nv_tier tier;       /* the worst that it used */
    int64_t wrong;      /* chunks left with the wrong contributions, or -1 if not checked */
    double data_share;  /* of the bytes sent, the share that is not the protocol's flags */
    double channel_gbs; /* the top rate at which one GPU's channels can send, together; 0 for no limit */
    int64_t latency_ps; /* the launch and step delays on the path that finished last */
    int64_t work_ps;    /* the most that one worker spent copying, reducing or feeding a NIC */
} nv_outcome;

/* A rank's time on one step, for traces. */
typedef struct {
    uint32_t operation;
    uint32_t device;
    uint32_t lane;  /* slices of one device and lane do not overlap */
    char label[20]; /* "recv_reduce_send" */
    int64_t start_ps, end_ps;
} nv_slice;

/* `paths` outlives the traffic. Up to `slice_limit` slices are kept. */
nv_traffic *nv_traffic_create(nv_paths *paths, nv_data_check check, uint32_t slice_limit);
void nv_traffic_free(nv_traffic *traffic);

/* Operations are numbered from 0, as added. The collective is copied. One that the hardware cannot run is
 * NV_BAD_INPUT, with the reason. */
bool nv_traffic_add_collective(nv_traffic *traffic, const nv_collective *collective, uint32_t *operation,
                               nv_error *error);
uint32_t nv_traffic_add_delay(nv_traffic *traffic, int64_t duration_ps);
/* `operation` starts only once `earlier` has ended. */
void nv_traffic_add_dependency(nv_traffic *traffic, uint32_t operation, uint32_t earlier);

nv_load nv_traffic_load(const nv_traffic *traffic);

/* Becomes the network's listener and starts what is ready. It stops the network when the last operation
 * ends, or when one fails to start. */
void nv_traffic_start(nv_traffic *traffic, nv_network *network);
bool nv_traffic_finished(const nv_traffic *traffic);
/* Why an operation could not start, or NULL. */
const nv_error *nv_traffic_failure(const nv_traffic *traffic);
/* Adds a few lines on which rank waits for which. */
void nv_traffic_describe_stall(const nv_traffic *traffic, nv_text *text);
bool nv_traffic_uses_device(const nv_traffic *traffic, uint32_t device);

const nv_outcome *nv_traffic_outcomes(const nv_traffic *traffic, uint32_t *count);
const nv_slice *nv_traffic_slices(const nv_traffic *traffic, uint32_t *count);
/* Such as a fall back to PCIe. */
const nv_strings *nv_traffic_warnings(const nv_traffic *traffic);

#endif
