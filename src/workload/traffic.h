/* All that one simulation sends: any number of workloads that share a network. This is what sim/ sees of
 * them. workload.h says how to write one, and graph.h adds those that are made of collectives. */
#ifndef NV_WORKLOAD_TRAFFIC_H
#define NV_WORKLOAD_TRAFFIC_H

#include "collective/outcome.h"
#include "network/network.h"
#include "workload/skipping.h"
#include "workload/synthetic/meter.h"

typedef struct nv_traffic nv_traffic;
typedef struct nv_fold nv_fold;

/* Whether identical parts are simulated once. AUTO folds what is large enough to gain, and ON whatever can
 * be. */
typedef enum {
    NV_FOLD_AUTO,
    NV_FOLD_OFF,
    NV_FOLD_ON
} nv_fold_mode;

/* `paths` outlives the traffic. Up to `slice_limit` slices are kept. */
nv_traffic *nv_traffic_create(nv_paths *paths, nv_data_check check, uint32_t slice_limit);
void nv_traffic_free(nv_traffic *traffic);

/* `gpu_speeds` is by device: the share of its normal rate at which each runs thread blocks. It outlives the
 * traffic, and may change during it. NULL, as at first, means full speed. */
void nv_traffic_follow_speeds(nv_traffic *traffic, const double *gpu_speeds);

/* Whether steady states are skipped. */
typedef enum {
    NV_SKIP_AUTO,
    NV_SKIP_OFF
} nv_skip_mode;

void nv_traffic_set_skip_mode(nv_traffic *traffic, nv_skip_mode mode);

/* What its workloads expect to send, by which the grain is chosen. */
nv_load nv_traffic_load(const nv_traffic *traffic);

/* The hops of messages that are expected to be simulated among trains, since they cannot be skipped. */
double nv_traffic_unskipped_hops(const nv_traffic *traffic);

/* Before the network is made: folds the traffic if the mode asks for that and it can, and fits `network` to
 * what is left. Returns the fold, which the traffic owns, or NULL. */
const nv_fold *nv_traffic_fold(nv_traffic *traffic, nv_fold_mode mode, nv_network_config *network);

/* Becomes the network's listener and starts each workload. It stops the network when the last of them has
 * finished, or when one fails. */
void nv_traffic_start(nv_traffic *traffic, nv_network *network);
/* Once it has started. It may stop the network too, for a skip. */
nv_skipping *nv_traffic_skipping(const nv_traffic *traffic);
bool nv_traffic_finished(const nv_traffic *traffic);
/* Why a workload could not go on, or NULL. */
const nv_error *nv_traffic_failure(const nv_traffic *traffic);
/* Adds a few lines on which rank waits for which. */
void nv_traffic_describe_stall(const nv_traffic *traffic, nv_text *text);
/* Whether losing the device would stop a workload. */
bool nv_traffic_uses_device(const nv_traffic *traffic, uint32_t device);

/* Adds each workload's outcomes, in the order they were added, the slices that were kept, and warnings such
 * as a fall back to PCIe. Times count from the start of the traffic. */
void nv_traffic_report(const nv_traffic *traffic, nv_outcomes *outcomes, nv_slices *slices,
                       nv_strings *warnings);
/* After nv_traffic_report: hands over what its open-loop workloads measured. */
nv_load_readings nv_traffic_take_readings(nv_traffic *traffic);

#endif
