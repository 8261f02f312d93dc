/* Measures open-loop traffic over a window of time: throughput, latency, fairness and queues. */
#ifndef NV_WORKLOAD_SYNTHETIC_METER_H
#define NV_WORKLOAD_SYNTHETIC_METER_H

#include "network/network.h"
#include "workload/synthetic/latencies.h"

typedef struct {
    double accepted; /* as a share of line rate, on the scale of the offered load */
    bool saturated;
    nv_latency_summary latency;
} nv_class_reading;

/* Plain data, which may be copied between processes. Intervals are half-widths at 95%, by batch means. */
typedef struct {
    int64_t warmup_ps, duration_ps; /* 0 if nothing was measured */
    nv_class_reading all, classes[NV_TRAFFIC_CLASSES];
    double accepted_ci95, latency_ci95_ns;
    double fairness;       /* Jain's index of what each GPU got through, against its share of the load */
    double least_accepted; /* of any GPU, on the same scale */
    double queue_mean_bytes, queue_max_bytes; /* waiting for one link: over the links in use, and the most */
} nv_load_reading;

typedef NV_ARRAY(nv_load_reading) nv_load_readings;

typedef struct nv_meter nv_meter;

/* Sources are numbered gpu * class_count + class. `shares`, by GPU, is as in nv_pattern and outlives the
 * meter. `slots_ps`, by GPU, is a message's time at line rate, and does too. Messages come in runs of about
 * `burst`. */
nv_meter *nv_meter_create(uint32_t gpu_count, uint32_t class_count, const double *shares,
                          const double *slots_ps, double burst);
void nv_meter_free(nv_meter *meter);

void nv_meter_open(nv_meter *meter, int64_t start_ps, int64_t duration_ps);

/* Each counts a message, if that moment is within the window. */
void nv_meter_count_created(nv_meter *meter, uint32_t source, int64_t at_ps);
void nv_meter_count_delivered(nv_meter *meter, uint32_t source, int64_t at_ps);

void nv_meter_add_latency(nv_meter *meter, uint32_t source, int64_t created_ps, int64_t delivered_ps);
void nv_meter_add_queues(nv_meter *meter, nv_queues queues);

/* Whether a source, or all together, fell further behind during the window than chance explains. `only_class`
 * is NV_NONE for all. */
bool nv_meter_is_saturated(const nv_meter *meter, uint32_t only_class);

nv_load_reading nv_meter_read(const nv_meter *meter);

#endif
