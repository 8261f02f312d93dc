/* `nvsim report`: the curves of saved results drawn together, or the report of a finished sweep. */
#include "base/text/file.h"
#include "report/chart/plot.h"

#include "base/limits.h"
#include "report/fields.h"
#include "report/page/result_page.h"
#include "study/saved.h"
#include "study/sweep/page.h"
#include "study/sweep/stored.h"

#include <float.h>
#include <string.h>

typedef struct {
    nv_study study;
    nv_strings paths, labels;
    nv_curves_view view;
    bool plot;
    char *title;
    nv_saved_result saved[NV_MAX_REPORT_RESULTS];
    nv_named_result results[NV_MAX_REPORT_RESULTS];
    nv_curves curves;
    bool is_sweep;
    nv_stored_sweep stored;
} report_study;

/* In nv_curves_view's order. */
static const char *const chart_names[] = {"bandwidth", "latency", "speedup", NULL};

static bool check_number(const nv_json *row, const char *key, double max, nv_error *error)
{
    const nv_json *value = nv_json_need(row, key, error);
    double number = 0;
    return value && nv_json_number(value, 0, max, &number, error);
}

static bool check_row(const nv_json *row, nv_error *error)
{
    if (!nv_json_expect(row, NV_JSON_OBJECT, error) || !nv_json_need(row, "collective", error))
        return false;
    const char *status = "ok";
    uint32_t collective = 0;
    if (!nv_json_choice(nv_json_get(row, "collective"), "collective", nv_collective_names, &collective,
                        error) ||
        !nv_json_string(nv_json_get(row, "status"), &status, error) ||
        !check_number(row, "size_bytes", (double)NV_CONFIG_MAX_WHOLE, error))
        return false;
    return strcmp(status, "failed") == 0 ||
           (check_number(row, "time_us", FLT_MAX, error) && check_number(row, "busbw_gbs", FLT_MAX, error));
}

static bool read_result(const char *path, nv_saved_result *result, nv_error *error)
{
    if (!nv_saved_result_read(path, result, error))
        return false;
    if (strcmp(result->format, "nvsim-result") != 0)
        return nv_json_fail(
            nv_json_get(result->source, "format"), error,
            "report draws the results of 'nvsim run', not \"%s\"; the command that saved this file "
            "takes --html itself",
            result->format);
    const nv_json *rows = nv_json_need(result->source, "results", error);
    if (!rows || !nv_json_expect(rows, NV_JSON_ARRAY, error))
        return false;
    if (rows->count == 0)
        return nv_json_fail(rows, error, "there are no rows to draw");
    NV_JSON_EACH (row, rows)
        if (!check_row(row, error))
            return false;
    return true;
}

/* The files' own names, or their whole paths if those would not tell them apart. */
static void name_after_files(const nv_strings *paths, nv_strings *labels)
{
    nv_strings whole = {0};
    for (uint32_t i = 0; i < paths->count; i++)
        NV_PUSH(whole, nv_is_inline_json(paths->items[i]) ? nv_format("inline %u", i + 1)
                                                          : nv_strdup(paths->items[i]));
    for (uint32_t i = 0; i < paths->count; i++) {
        const char *path = whole.items[i], *slash = strrchr(path, '/');
        char *name = nv_strdup(slash ? slash + 1 : path);
        char *dot = strrchr(name, '.');
        if (dot && dot != name && strcmp(dot, ".json") == 0)
            *dot = '\0';
        nv_strings_add_once(labels, name);
        free(name);
    }
    if (labels->count < paths->count) {
        nv_strings_free(labels);
        nv_strings_add_all(labels, &whole);
    }
    nv_strings_free(&whole);
}

static bool check_options(report_study *self, nv_error *error)
{
    const nv_config *config = self->study.config;
    if (nv_config_find(config, "chart") && !nv_config_find(config, "svg"))
        return nv_config_fail(config, "chart", error, "it chooses what --svg draws; add --svg FILE");
    if (self->title && !nv_config_find(config, "html"))
        return nv_config_fail(config, "title", error, "it heads the page; add --html FILE");
    if (self->view == NV_CURVES_RATIO && self->paths.count < 2)
        return nv_config_fail(config, "chart", error,
                              "speedup is against the first result; name two or more");
    if (self->paths.count > NV_MAX_REPORT_RESULTS)
        return nv_fail(error, NV_BAD_INPUT, "that is more than the limit of %d results",
                       NV_MAX_REPORT_RESULTS);
    if (self->labels.count == 0)
        name_after_files(&self->paths, &self->labels);
    return self->labels.count == self->paths.count ||
           nv_config_fail(config, "label", error, "%u given for %u files; give one for each, in order",
                          self->labels.count, self->paths.count);
}

static bool read_sweep(report_study *self, nv_error *error)
{
    static const char *const for_runs[] = {"chart", "plot", "label"};
    for (size_t i = 0; i < NV_COUNT(for_runs); i++)
        if (nv_config_find(self->study.config, for_runs[i]))
            return nv_config_fail(self->study.config, for_runs[i], error,
                                  "it is for the results of run, not for a sweep");
    if (self->paths.count > 1)
        return nv_fail(error, NV_BAD_INPUT,
                       "a sweep's folder is drawn alone; to overlay some of its points, name their files");
    if (!nv_stored_sweep_read(self->paths.items[0], &self->stored, error))
        return false;
    self->study.document = cJSON_Duplicate(self->stored.results.document, true);
    self->study.rows = "results";
    if (self->title)
        nv_config_put(self->study.document, "description", cJSON_CreateString(self->title));
    nv_study_warn_all(&self->study, &self->stored.results.warnings);
    return true;
}

static bool prepare(nv_study *study, nv_error *error)
{
    report_study *self = (report_study *)study;
    for (uint32_t i = 0; i < self->paths.count; i++)
        self->is_sweep = self->is_sweep || nv_is_folder(self->paths.items[i]);
    if (self->is_sweep)
        return read_sweep(self, error);
    if (!check_options(self, error))
        return false;
    for (uint32_t i = 0; i < self->paths.count; i++) {
        if (!read_result(self->paths.items[i], &self->saved[i], error))
            return false;
        self->results[i] = (nv_named_result){self->labels.items[i], self->saved[i].document};
    }
    return true;
}

static bool summarise(nv_study *study, nv_error *error)
{
    (void)error;
    report_study *self = (report_study *)study;
    if (self->is_sweep)
        return true;
    self->curves = nv_curves_read(self->results, self->paths.count);
    study->document = nv_report_create("nvsim-report");
    cJSON *rows = cJSON_AddArrayToObject(study->document, "curves");
    for (uint32_t i = 0; i < self->curves.count; i++) {
        const nv_curve *curve = &self->curves.items[i];
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "result", self->results[curve->result].name);
        cJSON_AddStringToObject(row, "collective", curve->collective);
        cJSON_AddNumberToObject(row, "rows", curve->samples.count);
        cJSON_AddNumberToObject(row, "least_time_us", nv_curve_quickest(curve)->time_us);
        cJSON_AddNumberToObject(row, "peak_busbw_gbs", nv_curve_peak_gbs(curve));
    }
    return true;
}

static void write_table(nv_study *study, nv_text *table)
{
    static const nv_column columns[] = {{"result", "result", 0},
                                        {"collective", "collective", 0},
                                        {"rows", "rows", 0},
                                        {"least_time_us", "least time (us)", 2},
                                        {"peak_busbw_gbs", "peak busbw (GB/s)", 2},
                                        {0}};
    const report_study *self = (report_study *)study;
    if (self->is_sweep)
        nv_sweep_summary_table(&self->stored.sweep, &self->stored.results, table);
    else
        nv_write_table(table, nv_member(study->document, "curves"), columns);
    if (self->plot)
        nv_plot_curves(&self->curves, table);
}

static void render_page(void *study, nv_text *html)
{
    const report_study *self = study;
    if (self->is_sweep)
        nv_sweep_page_html(self->study.document, &(nv_sweep_details){0}, html);
    else
        nv_result_page_html(self->results, self->paths.count, self->title, html);
}

static void render_chart(void *study, nv_text *svg)
{
    const report_study *self = study;
    if (self->is_sweep)
        nv_sweep_page_svg(self->study.document, svg);
    else
        nv_result_page_svg(self->results, self->paths.count, self->view, svg);
}

static void release(nv_study *study)
{
    report_study *self = (report_study *)study;
    nv_curves_free(&self->curves);
    nv_stored_sweep_free(&self->stored);
    for (uint32_t i = 0; i < NV_MAX_REPORT_RESULTS; i++)
        nv_saved_result_free(&self->saved[i]);
}

static const nv_option_group drawing_options = {
    .title = "Drawings",
    .rows =
        (const nv_option[]){
            {"results", NV_FIELD(texts, report_study, paths), .operand = true, .repeats = true,
             .max = NV_MAX_REPORT_RESULTS, .is_input = true,
             .missing = "no \"results\" are given; name the files to draw", .value = "RESULT.json|SWEEP"},
            NV_PAGE_ROW(render_page),
            NV_FILE_ROW("svg", .render = render_chart, .help = "write one chart"),
            {"chart", NV_FIELD(choice, report_study, view), .choices = chart_names, .value = "NAME",
             .help = "the chart that --svg draws"},
            {"plot", NV_FIELD(flag, report_study, plot), .applies = nv_needs_table,
             .help = "draw the curves under the table"},
            {"label", NV_FIELD(texts, report_study, labels), .repeats = true, .value = "TEXT",
             .help = "name a result, one for each file in order"},
            {"title", NV_FIELD(text, report_study, title), .value = "TEXT", .help = "head the page"},
            {0},
        },
};

const nv_command nv_report_command = {
    .name = "report",
    .summary = "overlay the curves of saved results",
    .description =
        "Draws results saved by 'nvsim run --output FILE.json' together, without simulating, and lists "
        "each curve's least time and peak. Results saved with --explain keep their waterfalls. "
        "Given a sweep's folder, it gives that sweep's table and charts.",
    .examples =
        {
            {"nvsim report a100.json h100.json --html both.html", "two machines on one page"},
            {"nvsim report a100.json h100.json --svg gain.svg --chart speedup", "a figure for a paper"},
        },
    .groups = {&drawing_options, &nv_report_options},
    .study_bytes = sizeof(report_study),
    .prepare = prepare,
    .run = summarise,
    .write_table = write_table,
    .release = release,
    .rows = "curves",
};
