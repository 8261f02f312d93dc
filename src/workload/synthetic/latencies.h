/* A distribution of latencies in bounded memory. Means and extremes are exact, and percentiles are within
 * 0.05%. */
#ifndef NV_WORKLOAD_SYNTHETIC_LATENCIES_H
#define NV_WORKLOAD_SYNTHETIC_LATENCIES_H

#include <stdint.h>

enum {
    NV_LATENCY_OCTAVES = 63,
    NV_OCTAVE_BITS = 10,
    NV_LATENCY_BINS = 40, /* of a summary */
};

/* Empty when zeroed. */
typedef struct {
    uint64_t count;
    double sum_ps;
    int64_t least_ps, most_ps;
    uint32_t bins[NV_LATENCY_OCTAVES << NV_OCTAVE_BITS];
} nv_latencies;

/* Times are NAN if `count` is 0. */
typedef struct {
    uint64_t count;
    double mean_ns, least_ns, p50_ns, p99_ns, p999_ns, most_ns;
    uint64_t histogram[NV_LATENCY_BINS]; /* between the edges of nv_latency_edge_ns */
} nv_latency_summary;

void nv_latencies_add(nv_latencies *latencies, int64_t latency_ps);
nv_latency_summary nv_latencies_summarise(const nv_latencies *latencies);

/* Where a bin of the histogram begins. Edges rise in equal ratios from the least latency to the most. */
double nv_latency_edge_ns(const nv_latency_summary *summary, uint32_t bin);

#endif
