/* A comparison as JSON, as text and as a page. */
#include "study/compare/compare.h"

#include "report/chart/chart.h"
#include "report/escape.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "study/compare/report_verdict.h"

static double busbw_gbs(const nv_measured_curve *curve, uint64_t size_bytes, double time_us)
{
    if (time_us <= 0)
        return 0;
    return (double)size_bytes / time_us / 1e3 *
           nv_collective_bus_factor(curve->collective, curve->rank_count);
}

static cJSON *row_json(const nv_comparison *comparison, uint32_t index)
{
    const nv_measured_point *point = &comparison->measured->points.items[index];
    const nv_measured_curve *curve = &comparison->measured->curves.items[point->curve];
    const nv_simulated_point *simulated = &comparison->simulated[index];
    cJSON *row = cJSON_CreateObject();
    cJSON_AddStringToObject(row, "collective", nv_collective_names[curve->collective]);
    cJSON_AddNumberToObject(row, "gpus", curve->rank_count);
    cJSON_AddNumberToObject(row, "size_bytes", (double)point->size_bytes);
    cJSON_AddNumberToObject(row, "measured_us", point->time_us);
    nv_report_add_rounded(row, "time_us", simulated->time_us, 6);
    nv_report_add_rounded(row, "error_pct", nv_error_pct(simulated->time_us, point->time_us), 3);
    nv_report_add_rounded(row, "measured_busbw_gbs", busbw_gbs(curve, point->size_bytes, point->time_us), 4);
    nv_report_add_rounded(row, "busbw_gbs", busbw_gbs(curve, point->size_bytes, simulated->time_us), 4);
    cJSON_AddStringToObject(row, "algo", nv_algo_names[simulated->algo]);
    cJSON_AddStringToObject(row, "proto", nv_proto_names[simulated->proto]);
    cJSON_AddStringToObject(row, "fidelity", nv_fidelity_names[simulated->fidelity]);
    cJSON_AddStringToObject(row, "log", curve->log);
    cJSON_AddNumberToObject(row, "line", point->line);
    nv_report_add_rounded(row, "time_low_us", simulated->time_low_us, 6);
    nv_report_add_rounded(row, "time_high_us", simulated->time_high_us, 6);
    cJSON_AddStringToObject(row, "evidence", nv_evidence_names[simulated->evidence]);
    return row;
}

static void add_bands(const nv_comparison *comparison, cJSON *bands)
{
    for (const nv_size_band *band = nv_size_bands; band < nv_size_bands + NV_BAND_COUNT; band++) {
        nv_error_summary summary = nv_comparison_summary(comparison, band);
        if (summary.rows == 0)
            continue;
        cJSON *row = nv_add_row(bands);
        cJSON_AddStringToObject(row, "sizes", band->name);
        cJSON_AddNumberToObject(row, "rows", summary.rows);
        nv_report_add_rounded(row, "mean_abs_error_pct", summary.mean_abs_pct, 2);
        nv_report_add_rounded(row, "mean_error_pct", summary.mean_pct, 2);
        nv_report_add_rounded(row, "worst_error_pct", summary.worst_pct, 2);
    }
}

cJSON *nv_comparison_json(const nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    cJSON *report = nv_report_create("nvsim-compare");
    nv_add_verdict_json(comparison, report);
    nv_measured_add_sources(measured, report);
    cJSON *rows = cJSON_AddArrayToObject(report, "results");
    for (uint32_t point = 0; point < measured->points.count; point++)
        cJSON_AddItemToArray(rows, row_json(comparison, point));
    add_bands(comparison, cJSON_AddArrayToObject(report, "summary"));
    return report;
}

/* Takes the rows of one curve off the front of `*rows`, as references. */
static cJSON *take_rows(const nv_measured *measured, uint32_t curve, uint32_t *point, cJSON **rows)
{
    cJSON *taken = cJSON_CreateArray();
    for (; *point < measured->points.count && measured->points.items[*point].curve == curve; ++*point) {
        cJSON_AddItemReferenceToArray(taken, *rows);
        *rows = (*rows)->next;
    }
    return taken;
}

static void add_heading(const nv_measured_curve *curve, uint32_t line, nv_text *text)
{
    nv_curve_describe(curve, text);
    nv_text_add(text, " (");
    nv_add_printable(text, curve->log);
    nv_text_add(text, ":%u)", line);
}

static void add_rows_left_out(const nv_measured *measured, nv_text *text)
{
    if (measured->unread_rows + measured->skipped_rows > 0)
        nv_text_add(text, "\nRows left out: %u that could not be read, %u that cannot be simulated.\n",
                    measured->unread_rows, measured->skipped_rows);
}

void nv_comparison_table(const nv_comparison *comparison, const cJSON *report, nv_text *text)
{
    static const nv_column columns[] = {{"size_bytes", "size (B)", 0},
                                        {"measured_us", "measured (us)", 2},
                                        {"time_us", "simulated (us)", 2},
                                        {"error_pct", "error (%)", 1},
                                        {"measured_busbw_gbs", "measured busbw", 2},
                                        {"busbw_gbs", "simulated busbw", 2},
                                        {"algo", "algo", 0},
                                        {"proto", "proto", 0},
                                        {0}};
    static const nv_column band_columns[] = {{"sizes", "sizes", 0},
                                             {"rows", "rows", 0},
                                             {"mean_abs_error_pct", "mean |error| (%)", 1},
                                             {"mean_error_pct", "mean error (%)", 1},
                                             {"worst_error_pct", "worst (%)", 1},
                                             {0}};
    const nv_measured *measured = comparison->measured;
    nv_write_verdict(report, text);
    cJSON *rest = nv_member(report, "results")->child;
    for (uint32_t curve = 0, point = 0; curve < measured->curves.count; curve++) {
        nv_text_add(text, "\n");
        add_heading(&measured->curves.items[curve], measured->points.items[point].line, text);
        nv_text_add(text, "\n");
        cJSON *rows = take_rows(measured, curve, &point, &rest);
        nv_write_table(text, rows, columns);
        cJSON_Delete(rows);
    }
    nv_write_section(text, nv_member(report, "summary"), band_columns);
    add_rows_left_out(measured, text);
}

/* With `has_band`, each point carries its interval. */
static nv_point *points_of(const cJSON *rows, const char *key, bool has_band)
{
    nv_point *points = NV_NEW(nv_point, (size_t)cJSON_GetArraySize(rows));
    uint32_t count = 0;
    for (const cJSON *row = rows->child; row; row = row->next) {
        double value = nv_number(row, key), time_us = nv_number(row, "time_us");
        points[count] = (nv_point){.x = nv_number(row, "size_bytes"), .y = value};
        if (has_band && time_us > 0) { /* the interval is symmetric in ratio, so it serves both */
            points[count].low = value * nv_number(row, "time_low_us") / time_us;
            points[count].high = value * nv_number(row, "time_high_us") / time_us;
        }
        count++;
    }
    nv_sort_points(points, count);
    return points;
}

static void draw_pair(const cJSON *rows, const char *measured_key, const char *simulated_key, nv_axis axis,
                      nv_text *html)
{
    uint32_t count = (uint32_t)cJSON_GetArraySize(rows);
    nv_point *real = points_of(rows, measured_key, false), *simulated = points_of(rows, simulated_key, true);
    const nv_series series[] = {{"simulated", simulated, count, NV_STROKE_SOLID, 1},
                                {"measured", real, count, NV_STROKE_NONE, 2}};
    nv_draw_lines(&(nv_line_chart){.title = axis.label,
                                   .x = {.label = "Message size", .scale = NV_SCALE_BYTES},
                                   .y = axis,
                                   .series = series,
                                   .series_count = NV_COUNT(series)},
                  html);
    free(real);
    free(simulated);
}

static void add_curve_section(const nv_measured_curve *curve, const cJSON *rows, nv_text *html)
{
    static const char *const keys[] = {
        "size_bytes", "measured_us", "time_us", "error_pct", "measured_busbw_gbs",
        "busbw_gbs",  "algo",        "proto",   NULL};
    nv_text heading = {0};
    add_heading(curve, (uint32_t)nv_number(rows->child, "line"), &heading);
    nv_page_section(html, nv_text_get(&heading));
    nv_text_free(&heading);
    draw_pair(rows, "measured_busbw_gbs", "busbw_gbs", (nv_axis){.label = "Bus bandwidth", .unit = "GB/s"},
              html);
    draw_pair(rows, "measured_us", "time_us", (nv_axis){.label = "Time", .unit = "us", .scale = NV_SCALE_LOG},
              html);
    nv_page_table(html, rows, keys);
}

void nv_comparison_page(const nv_comparison *comparison, const cJSON *report, nv_text *html)
{
    const nv_measured *measured = comparison->measured;
    char *title = nv_format("%s: measured and simulated", measured->study.topology->name);
    nv_page_begin(html, title,
                  "Four healthy machines in five fall within the shaded bands. Error is simulated time over "
                  "measured time, less one.");
    free(title);
    nv_page_figure(html, "Verdict", "%s", nv_string(report, "verdict"));
    if (measured->curves.count > 0)
        nv_page_figure(html, "Time of large messages, worst run", "%+.1f%%",
                       nv_number(report, "slowdown_pct"));
    nv_page_warnings(html, &measured->warnings);
    nv_page_warnings(html, &comparison->warnings);
    nv_page_verdict(report, html);
    cJSON *rest = nv_member(report, "results")->child;
    for (uint32_t curve = 0, point = 0; curve < measured->curves.count; curve++) {
        cJSON *rows = take_rows(measured, curve, &point, &rest);
        add_curve_section(&measured->curves.items[curve], rows, html);
        cJSON_Delete(rows);
    }
    if (measured->curves.count > 0) {
        nv_page_section(html, "Errors by size");
        nv_page_table(html, nv_member(report, "summary"), NULL);
    }
    nv_page_end_with_config(html, report);
}
