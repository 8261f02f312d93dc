/* Counts messages by source and by batch of time, and works a reading out from the counts. */
#include "workload/synthetic/meter.h"

#include "base/statistics.h"

#include <math.h>

enum {
    BATCHES = 10
};

/* The shortfall that counts as saturation: of all sources together, and of any one. */
static const double TOTAL_SHORTFALL = 0.005;
static const double SOURCE_SHORTFALL = 0.03;

typedef struct {
    double created, delivered;
} message_counts;

typedef struct {
    double delivered_ps; /* the messages delivered, as time at their sources' line rates */
    double latency_sum_ps, latency_count;
} batch;

struct nv_meter {
    uint32_t gpu_count, class_count;
    const double *shares, *slots_ps;
    double burst;
    int64_t start_ps, duration_ps;
    message_counts *counts; /* by source */
    batch batches[BATCHES];
    nv_latencies *latencies; /* of all classes; then, if there are several, of each */
    nv_sample queue_bytes;
    double queue_max_bytes;
};

nv_meter *nv_meter_create(uint32_t gpu_count, uint32_t class_count, const double *shares,
                          const double *slots_ps, double burst)
{
    nv_meter meter = {gpu_count,
                      class_count,
                      shares,
                      slots_ps,
                      burst,
                      .counts = NV_NEW(message_counts, (size_t)gpu_count * class_count),
                      .latencies = NV_NEW(nv_latencies, 1 + class_count)};
    return nv_copy(&meter, 1, sizeof meter);
}

void nv_meter_free(nv_meter *meter)
{
    free(meter->counts);
    free(meter->latencies);
    free(meter);
}

void nv_meter_open(nv_meter *meter, int64_t start_ps, int64_t duration_ps)
{
    meter->start_ps = start_ps;
    meter->duration_ps = duration_ps;
}

static bool is_within(const nv_meter *meter, int64_t at_ps)
{
    return at_ps >= meter->start_ps && at_ps - meter->start_ps < meter->duration_ps;
}

static batch *batch_at(nv_meter *meter, int64_t at_ps)
{
    double share = (double)NV_MAX(at_ps - meter->start_ps, 0) / (double)meter->duration_ps;
    return &meter->batches[NV_MIN((uint32_t)(share * BATCHES), BATCHES - 1)];
}

void nv_meter_count_created(nv_meter *meter, uint32_t source, int64_t at_ps)
{
    meter->counts[source].created += is_within(meter, at_ps);
}

void nv_meter_count_delivered(nv_meter *meter, uint32_t source, int64_t at_ps)
{
    if (!is_within(meter, at_ps))
        return;
    meter->counts[source].delivered++;
    batch_at(meter, at_ps)->delivered_ps += meter->slots_ps[source / meter->class_count];
}

void nv_meter_add_latency(nv_meter *meter, uint32_t source, int64_t created_ps, int64_t delivered_ps)
{
    batch *own = batch_at(meter, created_ps);
    own->latency_sum_ps += (double)(delivered_ps - created_ps);
    own->latency_count++;
    nv_latencies_add(&meter->latencies[0], delivered_ps - created_ps);
    if (meter->class_count > 1)
        nv_latencies_add(&meter->latencies[1 + source % meter->class_count], delivered_ps - created_ps);
}

void nv_meter_add_queues(nv_meter *meter, nv_queues queues)
{
    nv_sample_add(&meter->queue_bytes, queues.mean_bytes);
    meter->queue_max_bytes = fmax(meter->queue_max_bytes, queues.max_bytes);
}

/* A source that keeps up has a backlog that changes over the window by less than the square root of its
 * message count. */
static bool falls_behind(const nv_meter *meter, message_counts counts, double shortfall, double roots)
{
    return counts.created - counts.delivered >
           shortfall * counts.created + roots * sqrt(counts.created * meter->burst);
}

static bool is_of_class(const nv_meter *meter, uint32_t source, uint32_t only_class)
{
    return only_class == NV_NONE || source % meter->class_count == only_class;
}

bool nv_meter_is_saturated(const nv_meter *meter, uint32_t only_class)
{
    message_counts total = {0};
    for (uint32_t source = 0; source < meter->gpu_count * meter->class_count; source++) {
        if (!is_of_class(meter, source, only_class))
            continue;
        if (falls_behind(meter, meter->counts[source], SOURCE_SHORTFALL, 2))
            return true;
        total.created += meter->counts[source].created;
        total.delivered += meter->counts[source].delivered;
    }
    return falls_behind(meter, total, TOTAL_SHORTFALL, 0.5);
}

/* As a share of the GPU's line rate. */
static double gpu_accepted(const nv_meter *meter, uint32_t gpu, uint32_t only_class)
{
    double delivered = 0;
    for (uint32_t source = gpu * meter->class_count; source < (gpu + 1) * meter->class_count; source++)
        delivered += is_of_class(meter, source, only_class) ? meter->counts[source].delivered : 0;
    return delivered * meter->slots_ps[gpu] / (double)meter->duration_ps;
}

static nv_class_reading read_class(const nv_meter *meter, uint32_t only_class, double share_sum)
{
    nv_class_reading reading = {
        .saturated = nv_meter_is_saturated(meter, only_class),
        .latency = nv_latencies_summarise(&meter->latencies[only_class == NV_NONE ? 0 : 1 + only_class])};
    for (uint32_t gpu = 0; gpu < meter->gpu_count; gpu++)
        reading.accepted += gpu_accepted(meter, gpu, only_class) / share_sum;
    return reading;
}

nv_load_reading nv_meter_read(const nv_meter *meter)
{
    nv_load_reading reading = {meter->start_ps, meter->duration_ps, .least_accepted = INFINITY,
                               .queue_mean_bytes = meter->queue_bytes.mean,
                               .queue_max_bytes = meter->queue_max_bytes};
    if (meter->duration_ps == 0)
        return reading;
    double share_sum = 0;
    nv_sample gpus = {0};
    for (uint32_t gpu = 0; gpu < meter->gpu_count; gpu++) {
        if (meter->shares[gpu] == 0)
            continue;
        double accepted = gpu_accepted(meter, gpu, NV_NONE) / meter->shares[gpu];
        share_sum += meter->shares[gpu];
        nv_sample_add(&gpus, accepted);
        reading.least_accepted = fmin(reading.least_accepted, accepted);
    }
    reading.fairness = gpus.mean * gpus.mean / (gpus.mean * gpus.mean + gpus.squares / (double)gpus.count);
    reading.all = read_class(meter, NV_NONE, share_sum);
    for (uint32_t i = 0; i < meter->class_count && meter->class_count > 1; i++)
        reading.classes[i] = read_class(meter, i, share_sum);

    nv_sample accepted = {0};
    nv_sample latency_ns = {0};
    for (const batch *own = meter->batches; own < meter->batches + BATCHES; own++) {
        nv_sample_add(&accepted, own->delivered_ps * BATCHES / (double)meter->duration_ps / share_sum);
        if (own->latency_count > 0)
            nv_sample_add(&latency_ns, own->latency_sum_ps / own->latency_count / NV_NS);
    }
    reading.accepted_ci95 = nv_sample_ci95(&accepted);
    reading.latency_ci95_ns = nv_sample_ci95(&latency_ns);
    return reading;
}
