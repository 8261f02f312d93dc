/* Writes the points of a load curve as JSON rows, and those as a table and a page. */
#include "report/chart/svg.h"
#include "report/escape.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "study/load/load.h"

#include <math.h>

enum {
    SHARE_DECIMALS = 6,
    NS_DECIMALS = 2,
    MOST_DISTRIBUTIONS = 12, /* on a page */
};

/* ---- JSON ---- */

static void add_class(cJSON *row, double offered, const nv_class_reading *reading)
{
    nv_report_add_figure(row, "offered", offered);
    nv_report_add_rounded(row, "accepted", reading->accepted, SHARE_DECIMALS);
    cJSON_AddBoolToObject(row, "saturated", reading->saturated);
    nv_report_add_rounded(row, "latency_mean_ns", reading->latency.mean_ns, NS_DECIMALS);
    nv_report_add_rounded(row, "latency_min_ns", reading->latency.least_ns, NS_DECIMALS);
    nv_report_add_rounded(row, "latency_p50_ns", reading->latency.p50_ns, NS_DECIMALS);
    nv_report_add_rounded(row, "latency_p99_ns", reading->latency.p99_ns, NS_DECIMALS);
    nv_report_add_rounded(row, "latency_p999_ns", reading->latency.p999_ns, NS_DECIMALS);
    nv_report_add_rounded(row, "latency_max_ns", reading->latency.most_ns, NS_DECIMALS);
    cJSON_AddNumberToObject(row, "messages", (double)reading->latency.count);
}

static void add_histogram(cJSON *bins, const nv_latency_summary *latency)
{
    for (uint32_t i = 0; i < NV_LATENCY_BINS; i++) {
        if (latency->histogram[i] == 0)
            continue;
        cJSON *bin = nv_add_row(bins);
        nv_report_add_rounded(bin, "from_ns", nv_latency_edge_ns(latency, i), NS_DECIMALS);
        nv_report_add_rounded(bin, "to_ns", nv_latency_edge_ns(latency, i + 1), NS_DECIMALS);
        cJSON_AddNumberToObject(bin, "messages", (double)latency->histogram[i]);
    }
}

cJSON *nv_load_row_json(const nv_load_study *self, double offered, const nv_row *row)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "pattern", nv_pattern_names[self->pattern_spec.kind]);
    if (row->failed) {
        nv_report_add_figure(json, "offered", offered);
        cJSON_AddStringToObject(json, "status", "failed");
        cJSON_AddStringToObject(json, "error", row->failure.cause);
        return json;
    }
    const nv_load_reading *reading = row->readings.items;
    add_class(json, offered, &reading->all);
    nv_report_add_rounded(json, "accepted_ci95", reading->accepted_ci95, SHARE_DECIMALS);
    nv_report_add_rounded(json, "latency_ci95_ns", reading->latency_ci95_ns, NS_DECIMALS);
    nv_report_add_rounded(json, "fairness", reading->fairness, SHARE_DECIMALS);
    nv_report_add_rounded(json, "least_accepted", reading->least_accepted, SHARE_DECIMALS);
    nv_report_add_rounded(json, "queue_mean_bytes", reading->queue_mean_bytes, 0);
    nv_report_add_rounded(json, "queue_max_bytes", reading->queue_max_bytes, 0);
    cJSON_AddNumberToObject(json, "fec_corrected", (double)row->total.fec_corrected);
    cJSON_AddNumberToObject(json, "replays", (double)row->total.replays);
    nv_report_add_figure(json, "warmup_us", (double)reading->warmup_ps / NV_US);
    nv_report_add_figure(json, "duration_us", (double)reading->duration_ps / NV_US);
    cJSON_AddStringToObject(json, "fidelity", nv_fidelity_names[row->fidelity]);
    cJSON_AddStringToObject(json, "status", "ok");
    add_histogram(cJSON_AddArrayToObject(json, "histogram"), &reading->all.latency);
    cJSON *classes = self->class_shares.count > 1 ? cJSON_AddArrayToObject(json, "classes") : NULL;
    for (uint32_t i = 0; classes && i < self->class_shares.count; i++) {
        cJSON *own = nv_add_row(classes);
        cJSON_AddNumberToObject(own, "class", i);
        add_class(own, offered * self->class_shares.items[i], &reading->classes[i]);
    }
    return json;
}

/* ---- What the table and the page share ---- */

static const cJSON *first_row(const cJSON *document)
{
    return nv_member(document, "results")->child;
}

/* A new list: the classes of every row. */
static cJSON *class_rows(const cJSON *document)
{
    cJSON *rows = cJSON_CreateArray();
    for (const cJSON *row = first_row(document); row; row = row->next)
        for (const cJSON *own = nv_member(row, "classes") ? nv_member(row, "classes")->child : NULL; own;
             own = own->next) {
            cJSON *copy = cJSON_Duplicate(own, true);
            cJSON_AddNumberToObject(copy, "load", nv_number(row, "offered"));
            cJSON_AddItemToArray(rows, copy);
        }
    return rows;
}

static char *describe_traffic(const cJSON *document)
{
    return nv_format("%s traffic among %.0f GPUs, in %s messages with %s arrivals; a load of 1 is %s a GPU",
                     nv_string(document, "pattern"), nv_number(document, "gpus"),
                     nv_show_rough_size(nv_number(document, "message_bytes")).text,
                     nv_string(document, "arrivals"), nv_show_gbs(nv_number(document, "gpu_line_gbs")).text);
}

static bool is_saturated(const cJSON *row)
{
    return cJSON_IsTrue(nv_member(row, "saturated"));
}

static const char SATURATED_NOTE[] =
    "A saturated row has no steady latency: its figures grow with --duration.";

/* ---- The table ---- */

void nv_load_write_table(nv_text *table, const cJSON *document)
{
    static const nv_column columns[] = {{"offered", "offered", 4},
                                        {"accepted", "accepted", 4},
                                        {"latency_mean_ns", "mean ns", 1},
                                        {"latency_ci95_ns", "+-", 1},
                                        {"latency_p50_ns", "p50", 1},
                                        {"latency_p99_ns", "p99", 1},
                                        {"latency_p999_ns", "p99.9", 1},
                                        {"fairness", "fairness", 3},
                                        {"queue_mean_bytes", "queue B", 0},
                                        {"queue_max_bytes", "max B", 0},
                                        {"replays", "replays", 0},
                                        {"saturated", "saturated", 0},
                                        {0}};
    static const nv_column class_columns[] = {{"load", "load", 4},
                                              {"class", "class", 0},
                                              {"offered", "offered", 4},
                                              {"accepted", "accepted", 4},
                                              {"latency_mean_ns", "mean ns", 1},
                                              {"latency_p99_ns", "p99", 1},
                                              {"saturated", "saturated", 0},
                                              {0}};
    char *traffic = describe_traffic(document);
    nv_add_printable(table, nv_string(document, "machine"));
    nv_text_add(table, ": %s\n", traffic);
    free(traffic);
    nv_write_section(table, nv_member(document, "results"), columns);
    cJSON *classes = class_rows(document);
    nv_write_section(table, classes, class_columns);
    cJSON_Delete(classes);

    double saturation = nv_number(document, "saturation");
    bool any_saturated = false;
    for (const cJSON *row = first_row(document); row; row = row->next)
        any_saturated |= is_saturated(row);
    nv_text_add(table, "%s", any_saturated || saturation > 0 ? "\n" : "");
    if (saturation > 0)
        nv_text_add(table, "Saturates at %.3g of line rate, or %s a GPU.\n", saturation,
                    nv_show_gbs(saturation * nv_number(document, "gpu_line_gbs")).text);
    if (any_saturated)
        nv_text_add(table, "%s\n", SATURATED_NOTE);
}

/* ---- The page ---- */

typedef struct {
    const char *name, *key;
    const char *spread_key; /* or NULL */
} line;

typedef NV_ARRAY(nv_point) point_list;

/* A logarithmic axis would flatten values that span less than a decade. */
static void fit_scale(nv_axis *axis, const nv_series *series, uint32_t count, bool is_x)
{
    double low = INFINITY, high = 0;
    for (const nv_series *own = series; own < series + count; own++)
        for (uint32_t i = 0; i < own->count; i++) {
            low = fmin(low, is_x ? own->points[i].x : own->points[i].y);
            high = fmax(high, is_x ? own->points[i].x : own->points[i].y);
        }
    if (axis->scale == NV_SCALE_LOG && high < 10 * low)
        axis->scale = NV_SCALE_TIGHT;
}

static void draw_and_free(nv_line_chart chart, nv_series *series, uint32_t count, nv_text *html)
{
    fit_scale(&chart.x, series, count, true);
    fit_scale(&chart.y, series, count, false);
    chart.series = series;
    chart.series_count = count;
    nv_draw_lines(&chart, html);
    for (uint32_t i = 0; i < count; i++)
        free((void *)series[i].points);
}

/* `only_class` is NV_NONE for the whole load. */
static nv_series series_of(const cJSON *document, line line, uint32_t only_class)
{
    point_list points = {0};
    for (const cJSON *row = first_row(document); row; row = row->next) {
        const cJSON *own =
            only_class == NV_NONE ? row : cJSON_GetArrayItem(nv_member(row, "classes"), (int)only_class);
        NV_PUSH(points, (nv_point){.x = nv_number(row, "offered"),
                                   .y = nv_number(own, line.key),
                                   .spread = line.spread_key ? fmax(nv_number(own, line.spread_key), 0) : 0,
                                   .note = is_saturated(own) ? "saturated" : NULL});
    }
    nv_sort_points(points.items, points.count);
    return (nv_series){.name = line.name, .points = points.items, .count = points.count};
}

static void draw_curves(const cJSON *document, nv_text *html)
{
    static const struct {
        nv_line_chart frame;
        line lines[4];
    } charts[] = {
        {{"Latency", .y = {"Latency", "ns", NV_SCALE_LOG}},
         {{"mean", "latency_mean_ns", "latency_ci95_ns"},
          {"median", "latency_p50_ns", NULL},
          {"99%", "latency_p99_ns", NULL},
          {"99.9%", "latency_p999_ns", NULL}}},
        {{"Throughput", .y = {.label = "Accepted load"}},
         {{"mean of the GPUs", "accepted", "accepted_ci95"}, {"least of any GPU", "least_accepted", NULL}}},
        {{"Bytes that wait for one link", .y = {"Queue", "B", NV_SCALE_LOG}},
         {{"mean", "queue_mean_bytes", NULL}, {"most", "queue_max_bytes", NULL}}},
    };
    static const char *const class_names[NV_TRAFFIC_CLASSES] = {"class 0", "class 1", "class 2", "class 3"};
    nv_axis offered = {.label = "Offered load", .unit = "share of line rate"};
    nv_series series[NV_TRAFFIC_CLASSES];
    for (size_t i = 0; i < NV_COUNT(charts); i++) {
        uint32_t count = 0;
        for (; count < NV_COUNT(charts[i].lines) && charts[i].lines[count].key; count++)
            series[count] = series_of(document, charts[i].lines[count], NV_NONE);
        draw_and_free((nv_line_chart){charts[i].frame.title, .x = offered, .y = charts[i].frame.y}, series,
                      count, html);
    }
    uint32_t classes = (uint32_t)cJSON_GetArraySize(nv_member(first_row(document), "classes"));
    for (uint32_t i = 0; i < classes; i++)
        series[i] = series_of(document, (line){class_names[i], "latency_mean_ns", NULL}, i);
    if (classes > 0)
        draw_and_free((nv_line_chart){"Mean latency by class", .x = offered, .y = charts[0].frame.y}, series,
                      classes, html);
}

/* The share of messages that are slower than each latency, for the rows that have a steady one. */
static void draw_tails(const cJSON *document, nv_text *html)
{
    nv_series series[MOST_DISTRIBUTIONS];
    nv_strings names = {0};
    for (const cJSON *row = first_row(document); row && names.count < MOST_DISTRIBUTIONS; row = row->next) {
        if (!nv_member(row, "histogram") || (is_saturated(row) && (row->next || names.count > 0)))
            continue;
        point_list points = {0};
        double slower = nv_number(row, "messages");
        for (const cJSON *bin = nv_member(row, "histogram")->child; bin; bin = bin->next) {
            NV_PUSH(points,
                    (nv_point){.x = nv_number(bin, "from_ns"), .y = slower / nv_number(row, "messages")});
            slower -= nv_number(bin, "messages");
        }
        NV_PUSH(names, nv_format("load %g", nv_number(row, "offered")));
        series[names.count - 1] =
            (nv_series){.name = names.items[names.count - 1], .points = points.items, .count = points.count};
    }
    draw_and_free((nv_line_chart){"The tail", .x = {"Latency", "ns", NV_SCALE_LOG},
                                  .y = {"Share of messages at least this slow", NULL, NV_SCALE_LOG}},
                  series, names.count, html);
    nv_strings_free(&names);
}

void nv_load_write_page(nv_text *html, const cJSON *document, const nv_strings *warnings)
{
    static const char *const keys[] = {"offered",         "accepted",        "saturated",
                                       "latency_mean_ns", "latency_ci95_ns", "latency_p50_ns",
                                       "latency_p99_ns",  "latency_p999_ns", "fairness",
                                       "replays",         "status",          NULL};
    char *title = nv_format("%s under load", nv_string(document, "machine"));
    char *traffic = describe_traffic(document);
    nv_page_begin(html, title, traffic);
    free(title);
    free(traffic);
    nv_page_warnings(html, warnings);
    double least_ns = NAN;
    for (const cJSON *row = first_row(document); row; row = row->next) {
        least_ns = fmin(least_ns, nv_number(row, "latency_mean_ns"));
        if (nv_member(row, "error"))
            nv_page_warning(html, nv_string(row, "error"));
    }
    if (nv_number(document, "saturation") > 0)
        nv_page_figure(html, "Saturates at", "%.3g", nv_number(document, "saturation"));
    if (least_ns > 0)
        nv_page_figure(html, "Least mean latency", "%s", nv_svg_number(least_ns, "ns").text);

    nv_page_section(html, "Curves");
    draw_curves(document, html);
    draw_tails(document, html);
    nv_page_section(html, "Results");
    nv_page_table(html, nv_member(document, "results"), keys);
    nv_page_paragraph(html, "%s", SATURATED_NOTE);
    cJSON *classes = class_rows(document);
    nv_page_table(html, classes, NULL);
    cJSON_Delete(classes);
    nv_page_end_with_config(html, document);
}
