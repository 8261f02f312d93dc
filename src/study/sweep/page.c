/* Draws a sweep's page and its main chart. */
#include "study/sweep/page.h"

#include "report/chart/svg.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "study/rows.h"
#include "study/sweep/layout.h"

#include <math.h>
#include <string.h>

enum {
    MAX_CURVES = 24,
    MAX_BARS = 60,
    MAX_GROUPS = 24,
    MAX_CAUSES = 3,
};

typedef struct {
    const char *mean_key, *interval_key;
    const char *title, *unit;
    bool logarithmic; /* where its values span decades */
} metric;

/* A sweep has two of these, by its kind. The first is the one that line rate bounds. */
static const metric metrics[] = {
    {"busbw_gbs_mean", "busbw_gbs_ci95", "Bus bandwidth", "GB/s", false},
    {"time_us_mean", "time_us_ci95", "Time", "µs", true},
    {"step_ms_mean", "step_ms_ci95", "Step time", "ms", false},
    {"exposed_comm_ms_mean", "exposed_comm_ms_ci95", "Exposed communication", "ms", false},
    {"latency_mean_ns_mean", "latency_mean_ns_ci95", "Mean latency", "ns", true},
    {"accepted_mean", "accepted_ci95", "Accepted load", NULL, false},
    {"codeword_error_rate_mean", "codeword_error_rate_ci95", "Codeword error rate", NULL, true},
    {"goodput_share_mean", "goodput_share_ci95", "Goodput", NULL, false},
    {"slowdown_mean", "slowdown_ci95", "Slowdown", NULL, false},
    {"goodput_mean", "goodput_ci95", "Goodput", NULL, false},
    {"rollbacks_mean", "rollbacks_ci95", "Rollbacks", NULL, false},
};

/* One chart: a metric, for one group of marks or (NULL) for all. */
typedef struct {
    const nv_sweep_layout *layout;
    const metric *metric;
    const char *group;
} panel;

static bool is_in(const panel *panel, const nv_sweep_mark *mark)
{
    return !panel->group || strcmp(panel->group, mark->group) == 0;
}

static char *mark_name(const panel *panel, const nv_sweep_mark *mark)
{
    if (panel->group)
        return nv_strdup(mark->name_in_group);
    bool mixed = panel->layout->collectives.count > 1;
    const char *collective = mixed || !*mark->name ? mark->collective : "";
    return nv_format("%s%s%s", collective, *collective && *mark->name ? ", " : "", mark->name);
}

static char *panel_title(const panel *panel, bool cut)
{
    const nv_strings *collectives = &panel->layout->collectives;
    const char *subject = collectives->count == 1 && !panel->group ? collectives->items[0] : panel->group;
    bool named = subject && *subject;
    nv_text title = {0};
    nv_text_add(&title, "%s%s%s", panel->metric->title, named ? ": " : "", named ? subject : "");
    if (panel->layout->size_bytes > 0)
        nv_text_add(&title, " at %s", nv_show_rough_size(panel->layout->size_bytes).text);
    nv_text_add(&title, "%s", cut ? " (only the first are drawn)" : "");
    return title.chars;
}

typedef struct {
    nv_strings names;
    NV_ARRAY(nv_point) points[MAX_CURVES];
    bool cut;
} curve_set;

static void collect_curves(const panel *panel, curve_set *curves)
{
    for (uint32_t i = 0; i < panel->layout->marks.count; i++) {
        const nv_sweep_mark *mark = &panel->layout->marks.items[i];
        if (!is_in(panel, mark))
            continue;
        char *name = mark_name(panel, mark);
        uint32_t curve = NV_MIN(nv_strings_find(&curves->names, name), curves->names.count);
        if (curve < MAX_CURVES) {
            nv_strings_add_once(&curves->names, name);
            NV_PUSH(curves->points[curve],
                    (nv_point){.x = mark->x,
                               .y = nv_number(mark->row, panel->metric->mean_key),
                               .spread = fmax(nv_number(mark->row, panel->metric->interval_key), 0)});
        }
        curves->cut = curves->cut || curve == MAX_CURVES;
        free(name);
    }
}

static void free_curves(curve_set *curves)
{
    for (uint32_t i = 0; i < curves->names.count; i++)
        free(curves->points[i].items);
    nv_strings_free(&curves->names);
}

static bool spans_decades(const curve_set *curves)
{
    double low = INFINITY;
    double high = 0;
    for (uint32_t i = 0; i < curves->names.count; i++)
        for (uint32_t j = 0; j < curves->points[i].count; j++) {
            low = fmin(low, curves->points[i].items[j].y);
            high = fmax(high, curves->points[i].items[j].y);
        }
    return low > 0 && high > 30 * low;
}

static void draw_curves(const panel *panel, nv_text *svg)
{
    curve_set curves = {0};
    collect_curves(panel, &curves);
    nv_series series[MAX_CURVES];
    for (uint32_t i = 0; i < curves.names.count; i++) {
        nv_sort_points(curves.points[i].items, curves.points[i].count);
        series[i] = (nv_series){.name = curves.names.count > 1 ? curves.names.items[i] : NULL,
                                .points = curves.points[i].items,
                                .count = curves.points[i].count};
    }
    const metric *metric = panel->metric;
    bool logarithmic = metric->logarithmic && spans_decades(&curves);
    char *title = panel_title(panel, curves.cut);
    nv_line_chart chart = {
        .title = title,
        .x = panel->layout->x,
        .y = {.label = metric->title,
              .unit = metric->unit,
              .scale = logarithmic ? NV_SCALE_LOG : NV_SCALE_LINEAR},
        .series = series,
        .series_count = curves.names.count,
        .levels = panel->layout->line_rates.levels,
        .level_count = metric == metrics ? panel->layout->line_rates.count : 0,
    };
    nv_draw_lines(&chart, svg);
    free(title);
    free_curves(&curves);
}

typedef struct {
    nv_bar bars[MAX_BARS];
    uint32_t count;
    bool cut;
    nv_strings texts; /* that the bars point to */
} bar_set;

static void add_bar(const panel *panel, const nv_sweep_mark *mark, bar_set *set)
{
    set->cut = set->count == MAX_BARS;
    if (set->cut)
        return;
    double interval = nv_number(mark->row, panel->metric->interval_key);
    char *name = mark_name(panel, mark);
    char *note = nv_format("± %s", nv_svg_number(interval, panel->metric->unit).text);
    NV_PUSH(set->texts, name);
    NV_PUSH(set->texts, note);
    set->bars[set->count++] =
        (nv_bar){name, nv_number(mark->row, panel->metric->mean_key), interval > 0 ? note : NULL};
}

/* The bars of one collective stand together. */
static void draw_bars(const panel *panel, nv_text *svg)
{
    const nv_sweep_layout *layout = panel->layout;
    bar_set set = {0};
    for (uint32_t group = 0; group < layout->collectives.count; group++)
        for (uint32_t i = 0; i < layout->marks.count; i++) {
            const nv_sweep_mark *mark = &layout->marks.items[i];
            if (is_in(panel, mark) && strcmp(mark->collective, layout->collectives.items[group]) == 0)
                add_bar(panel, mark, &set);
        }
    char *title = panel_title(panel, set.cut);
    nv_draw_bars(&(nv_bar_chart){title, panel->metric->unit, set.bars, set.count}, svg);
    free(title);
    nv_strings_free(&set.texts);
}

static void draw(const panel *panel, nv_text *svg)
{
    if (panel->layout->x.label)
        draw_curves(panel, svg);
    else
        draw_bars(panel, svg);
}

/* The sweep's next metric after `previous`, which may be NULL, or NULL after the last. */
static const metric *next_metric(const cJSON *sweep, const metric *previous)
{
    for (const metric *next = previous ? previous + 1 : metrics; next < metrics + NV_COUNT(metrics); next++)
        if (nv_member(nv_member(sweep, "summary")->child, next->mean_key))
            return next;
    return NULL;
}

static bool fits_one_chart(const nv_sweep_layout *layout)
{
    curve_set curves = {0};
    collect_curves(&(panel){layout, metrics, NULL}, &curves);
    bool fits =
        layout->x.label && !layout->has_several_sizes && curves.names.count <= NV_SWEEP_CURVES_IN_CHART;
    free_curves(&curves);
    return fits;
}

static void add_charts(const cJSON *sweep, nv_text *html)
{
    nv_sweep_layout layout = nv_sweep_lay_out(sweep);
    bool shared = fits_one_chart(&layout);
    for (uint32_t i = 0; i < (shared ? 1 : NV_MIN(layout.groups.count, (uint32_t)MAX_GROUPS)); i++)
        for (const metric *metric = next_metric(sweep, NULL); metric; metric = next_metric(sweep, metric))
            draw(&(panel){&layout, metric, shared ? NULL : layout.groups.items[i]}, html);
    if (!shared && layout.groups.count > MAX_GROUPS)
        nv_page_paragraph(html, "Only the first %d of %u groups of curves are drawn.", MAX_GROUPS,
                          layout.groups.count);
    nv_sweep_layout_free(&layout);
}

static void add_failures(const cJSON *sweep, nv_text *html)
{
    nv_strings causes = {0};
    int count = 0;
    for (const cJSON *row = nv_member(sweep, "results")->child; row; row = row->next) {
        if (!nv_row_has_failed(row))
            continue;
        count++;
        if (causes.count < MAX_CAUSES)
            nv_strings_add_once(&causes, nv_string(row, "error"));
    }
    nv_text warning = {0};
    nv_text_add(&warning, "%d point%s failed. Among the causes:", count, count == 1 ? "" : "s");
    for (uint32_t i = 0; i < causes.count; i++)
        nv_text_add(&warning, "\n%s", causes.items[i]);
    if (count > 0)
        nv_page_warning(html, warning.chars);
    nv_text_free(&warning);
    nv_strings_free(&causes);
}

static int count_seeds(const cJSON *sweep)
{
    for (const cJSON *axis = nv_member(sweep, "vary")->child; axis; axis = axis->next)
        if (strcmp(nv_string(axis, "name"), "seed") == 0)
            return cJSON_GetArraySize(nv_member(axis, "values"));
    return 1;
}

/* With one seed, the columns about seeds would say nothing. */
static void add_summary(const cJSON *sweep, nv_text *html)
{
    const cJSON *rows = nv_member(sweep, "summary");
    bool has_seeds = count_seeds(sweep) > 1;
    NV_ARRAY(const char *) keys = {0};
    for (const cJSON *field = rows->child ? rows->child->child : NULL; field; field = field->next)
        if (!strstr(field->string, "_value") &&
            (has_seeds || (strcmp(field->string, "seeds") != 0 && !strstr(field->string, "_ci95"))))
            NV_PUSH(keys, field->string);
    NV_PUSH(keys, NULL);
    nv_page_table(html, rows, keys.items);
    free((void *)keys.items);
}

static void add_details(const nv_sweep_details *details, nv_text *html)
{
    if (details->names.count == 0)
        return;
    nv_page_section(html, "Why these numbers");
    nv_page_chooser(html, "Row:", &details->names, 0);
    for (uint32_t i = 0; i < details->parts.count; i++) {
        nv_page_begin_option(html, i, i == 0);
        nv_text_add(html, "%s", details->parts.items[i]);
        nv_page_end_option(html);
    }
}

void nv_sweep_page_html(const cJSON *sweep, const nv_sweep_details *details, nv_text *html)
{
    cJSON *varied = cJSON_CreateObject();
    nv_text subtitle = {0};
    nv_text_add(&subtitle, "%s", nv_string(nv_member(sweep, "config"), "topology"));
    nv_text_add(&subtitle, "%s", subtitle.length > 0 ? ", varying" : "Varying");
    for (const cJSON *axis = nv_member(sweep, "vary")->child; axis; axis = axis->next) {
        nv_text_add(&subtitle, "%s %s", varied->child ? "," : "", nv_string(axis, "name"));
        cJSON_AddItemToObject(varied, nv_string(axis, "name"),
                              cJSON_Duplicate(nv_member(axis, "values"), true));
    }
    const char *description = nv_string(sweep, "description");
    nv_page_begin(html, *description ? description : "Sweep", nv_text_get(&subtitle));
    add_failures(sweep, html);

    nv_page_section(html, "Results");
    if (count_seeds(sweep) > 1)
        nv_page_paragraph(html, "Means over %d seeds, with 95%% confidence intervals.", count_seeds(sweep));
    add_charts(sweep, html);
    add_details(details, html);
    nv_page_section(html, "Summary");
    add_summary(sweep, html);
    nv_page_section(html, "Varied");
    nv_page_settings(html, varied);
    nv_page_end_with_config(html, sweep);
    nv_text_free(&subtitle);
    cJSON_Delete(varied);
}

void nv_sweep_page_svg(const cJSON *sweep, nv_text *svg)
{
    nv_sweep_layout layout = nv_sweep_lay_out(sweep);
    const metric *first = next_metric(sweep, NULL);
    draw(&(panel){&layout, first ? first : metrics, NULL}, svg);
    nv_sweep_layout_free(&layout);
}
