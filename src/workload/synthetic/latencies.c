/* Counts latencies in bins that are equally fine in every octave, and reads percentiles from them. */
#include "workload/synthetic/latencies.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>

enum {
    OCTAVE_BINS = 1 << NV_OCTAVE_BITS
};

/* Below 2 * OCTAVE_BINS picoseconds, each has a bin of its own. */
static uint32_t bin_of(int64_t latency_ps)
{
    int shift = 63 - NV_OCTAVE_BITS - __builtin_clzll((uint64_t)latency_ps | OCTAVE_BINS);
    return (uint32_t)shift * OCTAVE_BINS + (uint32_t)(latency_ps >> shift);
}

static double middle_ps(uint32_t bin)
{
    uint32_t shift = NV_MAX(bin / OCTAVE_BINS, 1) - 1;
    return ldexp(bin - shift * OCTAVE_BINS + 0.5, (int)shift);
}

void nv_latencies_add(nv_latencies *latencies, int64_t latency_ps)
{
    latency_ps = NV_MAX(latency_ps, 1);
    latencies->least_ps = latencies->count++ == 0 ? latency_ps : NV_MIN(latencies->least_ps, latency_ps);
    latencies->most_ps = NV_MAX(latencies->most_ps, latency_ps);
    latencies->sum_ps += (double)latency_ps;
    latencies->bins[bin_of(latency_ps)]++;
}

double nv_latency_edge_ns(const nv_latency_summary *summary, uint32_t bin)
{
    return summary->least_ns * pow(summary->most_ns / summary->least_ns, (double)bin / NV_LATENCY_BINS);
}

nv_latency_summary nv_latencies_summarise(const nv_latencies *latencies)
{
    nv_latency_summary summary = {latencies->count, NAN, NAN, NAN, NAN, NAN, NAN, {0}};
    if (latencies->count == 0)
        return summary;
    double count = (double)latencies->count;
    summary.mean_ns = latencies->sum_ps / count / NV_NS;
    summary.least_ns = (double)latencies->least_ps / NV_NS;
    summary.most_ns = (double)latencies->most_ps / NV_NS;
    double below = 0;
    uint32_t coarse = 0;
    for (uint32_t bin = bin_of(latencies->least_ps); bin <= bin_of(latencies->most_ps); bin++) {
        double latency_ns = fmin(fmax(middle_ps(bin) / NV_NS, summary.least_ns), summary.most_ns);
        summary.p50_ns = below < 0.5 * count ? latency_ns : summary.p50_ns;
        summary.p99_ns = below < 0.99 * count ? latency_ns : summary.p99_ns;
        summary.p999_ns = below < 0.999 * count ? latency_ns : summary.p999_ns;
        below += latencies->bins[bin];
        while (latencies->bins[bin] > 0 && coarse + 1 < NV_LATENCY_BINS &&
               nv_latency_edge_ns(&summary, coarse + 1) < latency_ns)
            coarse++;
        summary.histogram[coarse] += latencies->bins[bin];
    }
    return summary;
}
