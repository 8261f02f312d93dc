/* Gathers the rows of results into curves over message size, and charts them. */
#include "report/chart/curves.h"

#include "report/chart/svg.h"
#include "report/fields.h"

#include <math.h>
#include <string.h>

static nv_curve *curve_for(nv_curves *curves, uint32_t result, const char *collective)
{
    for (uint32_t i = curves->count; i-- > 0 && curves->items[i].result == result;)
        if (strcmp(curves->items[i].collective, collective) == 0)
            return &curves->items[i];
    NV_PUSH(*curves, (nv_curve){.collective = collective, .result = result});
    return &curves->items[curves->count - 1];
}

static nv_curve_point read_sample(const cJSON *row, uint32_t number)
{
    bool failed = strcmp(nv_string(row, "status"), "failed") == 0;
    return (nv_curve_point){
        .size_bytes = fmax(nv_number(row, "size_bytes"), 0),
        .busbw_gbs = failed ? NAN : nv_number(row, "busbw_gbs"),
        .time_us = failed ? NAN : nv_number(row, "time_us"),
        .time_low_us = nv_number(row, "time_low_us"),
        .time_high_us = nv_number(row, "time_high_us"),
        .row = number,
        .note = nv_format("%s, %s; bottleneck: %s", nv_string(row, "algo"), nv_string(row, "proto"),
                          nv_string(row, "bottleneck")),
    };
}

static int by_size(const void *left, const void *right)
{
    const nv_curve_point *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->size_bytes, b->size_bytes), NV_COMPARE(a->row, b->row));
}

nv_curves nv_curves_read(const nv_named_result *results, uint32_t count)
{
    nv_curves curves = {0};
    uint32_t number = 0;
    for (uint32_t i = 0; i < count; i++) {
        const cJSON *rows = nv_member(results[i].document, "results");
        for (const cJSON *row = rows ? rows->child : NULL; row; row = row->next) {
            nv_curve *curve = curve_for(&curves, i, nv_string(row, "collective"));
            nv_curve_point sample = read_sample(row, number++);
            NV_PUSH(curve->samples, sample);
            curve->line_gbs = fmax(curve->line_gbs, nv_number(row, "line_gbs"));
        }
    }
    for (uint32_t i = 0; i < curves.count; i++) {
        nv_curve *curve = &curves.items[i];
        const char *name = results[curve->result].name;
        curve->name = name ? nv_format("%s %s", name, curve->collective) : nv_strdup(curve->collective);
        qsort(curve->samples.items, curve->samples.count, sizeof(nv_curve_point), by_size);
    }
    return curves;
}

void nv_curves_free(nv_curves *curves)
{
    for (uint32_t i = 0; i < curves->count; i++) {
        for (uint32_t j = 0; j < curves->items[i].samples.count; j++)
            free(curves->items[i].samples.items[j].note);
        free(curves->items[i].samples.items);
        free(curves->items[i].name);
    }
    free(curves->items);
    *curves = (nv_curves){0};
}

double nv_curve_peak_gbs(const nv_curve *curve)
{
    double peak_gbs = NAN;
    for (uint32_t i = 0; i < curve->samples.count; i++)
        peak_gbs = fmax(peak_gbs, curve->samples.items[i].busbw_gbs);
    return peak_gbs;
}

const nv_curve_point *nv_curve_quickest(const nv_curve *curve)
{
    const nv_curve_point *quickest = curve->samples.items;
    for (uint32_t i = 1; i < curve->samples.count; i++) {
        const nv_curve_point *sample = &curve->samples.items[i];
        bool moved_nothing = quickest->size_bytes == 0 && !isnan(sample->time_us);
        if (isnan(quickest->time_us) || moved_nothing || sample->time_us < quickest->time_us)
            quickest = sample;
    }
    return quickest;
}

/* The first document's curve of the same collective, or NULL. */
static const nv_curve *reference_for(const nv_curves *curves, const nv_curve *curve)
{
    for (uint32_t i = 0; i < curves->count && curves->items[i].result == 0; i++)
        if (strcmp(curves->items[i].collective, curve->collective) == 0)
            return &curves->items[i];
    return NULL;
}

static nv_point *make_points(const nv_curve *curve, nv_curves_view view, uint32_t choices)
{
    nv_point *points = NV_NEW(nv_point, curve->samples.count);
    for (uint32_t i = 0; i < curve->samples.count; i++) {
        const nv_curve_point *sample = &curve->samples.items[i];
        points[i] = (nv_point){.x = sample->size_bytes,
                               .y = view == NV_CURVES_BANDWIDTH ? sample->busbw_gbs : sample->time_us,
                               .note = sample->note,
                               .choice = sample->row < choices ? sample->row + 1 : 0};
        double moved = sample->busbw_gbs * sample->time_us;
        if (view != NV_CURVES_RATIO && sample->time_low_us > 0) {
            points[i].low = view == NV_CURVES_TIME ? sample->time_low_us : moved / sample->time_high_us;
            points[i].high = view == NV_CURVES_TIME ? sample->time_high_us : moved / sample->time_low_us;
        }
    }
    return points;
}

/* Turns times into speeds against the reference's, and returns how many points are left. */
static uint32_t divide_into(const nv_curve *reference, nv_point *points, uint32_t count)
{
    uint32_t kept = 0;
    for (uint32_t i = 0, j = 0; reference && i < count; i++) {
        while (j + 1 < reference->samples.count && reference->samples.items[j].size_bytes < points[i].x)
            j++;
        if (reference->samples.items[j].size_bytes == points[i].x) {
            points[i].y = reference->samples.items[j].time_us / points[i].y;
            points[kept++] = points[i];
        }
    }
    return kept;
}

void nv_line_rates_add(nv_line_rates *rates, double line_gbs)
{
    if (!(line_gbs > 0) || rates->names.count > NV_MAX_LINE_RATES)
        return;
    nv_strings_format_once(&rates->names, "line rate %s", nv_svg_number(line_gbs, "GB/s").text);
    if (rates->names.count > NV_MAX_LINE_RATES) {
        rates->count = 0;
    } else if (rates->names.count > rates->count) {
        rates->levels[rates->count] = (nv_level){rates->names.items[rates->count], line_gbs};
        rates->count++;
    }
}

/* When results are overlaid, each has a colour, and the second of its two collectives is dashed. With more
 * collectives, each curve has a colour. */
static void choose_style(const nv_curves *curves, uint32_t index, nv_series *series)
{
    const nv_curve *curve = &curves->items[index];
    bool overlay = curves->items[curves->count - 1].result > 0;
    bool crowded = false;
    for (uint32_t i = 2; i < curves->count; i++)
        crowded = crowded || curves->items[i].result == curves->items[i - 2].result;
    series->colour = overlay && !crowded ? curve->result + 1 : index + 1;
    if (overlay && !crowded && index > 0 && curves->items[index - 1].result == curve->result)
        series->stroke = NV_STROKE_DASHED;
}

void nv_draw_curves(const nv_curves *curves, nv_curves_view view, uint32_t choices, nv_text *svg)
{
    static const nv_line_chart frames[] = {
        [NV_CURVES_BANDWIDTH] = {.title = "Bus bandwidth", .y = {.label = "busbw", .unit = "GB/s"}},
        [NV_CURVES_TIME] = {.title = "Latency", .y = {.label = "Time", .unit = "µs", .scale = NV_SCALE_LOG}},
        [NV_CURVES_RATIO] = {.title = "Speed against the first result", .y = {.label = "Speed-up"}},
    };
    nv_series *all = NV_NEW(nv_series, curves->count);
    nv_line_rates rates = {.levels = {{NULL, 1}}, .count = view == NV_CURVES_RATIO};
    for (uint32_t i = 0; i < curves->count && view == NV_CURVES_BANDWIDTH; i++)
        nv_line_rates_add(&rates, curves->items[i].line_gbs);
    nv_line_chart chart = frames[view];
    chart.x = (nv_axis){.label = "Message size", .scale = NV_SCALE_BYTES};
    chart.series = all;
    chart.levels = rates.levels;
    chart.level_count = rates.count;
    for (uint32_t i = 0; i < curves->count; i++) {
        const nv_curve *curve = &curves->items[i];
        if (view == NV_CURVES_RATIO && curve->result == 0)
            continue;
        nv_point *points = make_points(curve, view, choices);
        nv_series *series = &all[chart.series_count++];
        *series = (nv_series){.name = curve->name, .points = points, .count = curve->samples.count};
        if (view == NV_CURVES_RATIO)
            series->count = divide_into(reference_for(curves, curve), points, series->count);
        choose_style(curves, i, series);
    }
    nv_draw_lines(&chart, svg);
    for (uint32_t i = 0; i < chart.series_count; i++)
        free((void *)all[i].points);
    free(all);
    nv_strings_free(&rates.names);
}
