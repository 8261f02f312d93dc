/* Simulates every measured point, and sums up the errors by range of size. */
#include "study/compare/compare.h"

#include "base/units.h"

#include <math.h>

#define MIB (UINT64_C(1) << 20)

const nv_size_band nv_size_bands[NV_BAND_COUNT] = {
    {"under 1 MiB", 1, MIB - 1},
    {"1 to 64 MiB", MIB, 64 * MIB - 1},
    {"64 MiB and up", 64 * MIB, UINT64_MAX},
    [NV_BAND_ALL] = {"all sizes", 1, UINT64_MAX},
};

static void warn_of_one_launching_thread(nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    for (uint32_t i = 0; i < measured->points.count; i++) {
        const nv_measured_point *point = &measured->points.items[i];
        const nv_measured_curve *curve = &measured->curves.items[point->curve];
        if (curve->gpus_per_thread < 2 || point->size_bytes == 0 || point->size_bytes > 1024 ||
            point->time_us < 1.5 * comparison->simulated[i].time_us)
            continue;
        nv_strings_format_once(&comparison->warnings,
                               "%s: one thread launched %u GPUs in turn, so the small sizes may measure "
                               "that thread; one process for each GPU avoids it",
                               curve->log, curve->gpus_per_thread);
    }
}

bool nv_compare(const nv_measured *measured, nv_progress progress, nv_comparison *comparison, nv_error *error)
{
    *comparison = (nv_comparison){.measured = measured,
                                  .simulated = NV_NEW(nv_simulated_point, measured->points.count)};
    nv_indices points = {0};
    for (uint32_t point = 0; point < measured->points.count; point++)
        NV_PUSH(points, point);
    bool ok = nv_measured_simulate(measured, NULL, &points, comparison->simulated, &comparison->warnings,
                                   progress, error);
    free(points.items);
    if (!ok)
        return false;
    warn_of_one_launching_thread(comparison);
    nv_judge(comparison);
    return true;
}

void nv_comparison_free(nv_comparison *comparison)
{
    for (uint32_t i = 0; i < comparison->causes.count; i++)
        nv_cause_free(&comparison->causes.items[i]);
    free(comparison->causes.items);
    free(comparison->simulated);
    free(comparison->curves);
    nv_strings_free(&comparison->suspects);
    nv_strings_free(&comparison->culprits);
    nv_strings_free(&comparison->findings);
    nv_strings_free(&comparison->warnings);
}

static double error_pct_of(const nv_comparison *comparison, uint32_t point)
{
    return nv_error_pct(comparison->simulated[point].time_us,
                        comparison->measured->points.items[point].time_us);
}

nv_error_summary nv_comparison_summary(const nv_comparison *comparison, const nv_size_band *band)
{
    nv_error_summary summary = {0};
    for (uint32_t point = 0; point < comparison->measured->points.count; point++) {
        uint64_t size_bytes = comparison->measured->points.items[point].size_bytes;
        if (size_bytes < band->min_bytes || size_bytes > band->max_bytes)
            continue;
        double error_pct = error_pct_of(comparison, point);
        summary.rows++;
        summary.mean_pct += (error_pct - summary.mean_pct) / summary.rows;
        summary.mean_abs_pct += (fabs(error_pct) - summary.mean_abs_pct) / summary.rows;
        if (fabs(error_pct) >= fabs(summary.worst_pct)) {
            summary.worst_pct = error_pct;
            summary.worst_point = point;
        }
    }
    return summary;
}

bool nv_comparison_check(const nv_comparison *comparison, double tolerance, nv_error *error)
{
    const nv_measured *measured = comparison->measured;
    uint32_t beyond = 0;
    for (uint32_t point = 0; point < measured->points.count; point++)
        beyond += measured->points.items[point].size_bytes > 0 &&
                  fabs(error_pct_of(comparison, point)) > 100 * tolerance;
    if (beyond == 0)
        return true;
    nv_error_summary all = nv_comparison_summary(comparison, &nv_size_bands[NV_BAND_ALL]);
    const nv_measured_point *worst = &measured->points.items[all.worst_point];
    const nv_measured_curve *curve = &measured->curves.items[worst->curve];
    return nv_fail(error, NV_OUT_OF_TOLERANCE,
                   "%u of %u rows are off by more than %g%%; the worst is %s of %s (%s:%u), at %+.1f%%",
                   beyond, all.rows, 100 * tolerance, nv_collective_names[curve->collective],
                   nv_show_size(worst->size_bytes).text, curve->log, worst->line, all.worst_pct);
}
