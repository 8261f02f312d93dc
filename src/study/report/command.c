#include "cli/common.h"
#include "report/chart/plot.h"
#include "report/fields.h"
#include "report/page/result_page.h"
#include "study/saved.h"

#include <float.h>
#include <string.h>

enum {
    MAX_RESULTS = 64
};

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
    for (uint32_t i = 0; i < paths->count; i++) {
        const char *slash = strrchr(paths->items[i], '/');
        char *name = nv_strdup(slash ? slash + 1 : paths->items[i]);
        char *dot = strrchr(name, '.');
        if (dot && dot != name && strcmp(dot, ".json") == 0)
            *dot = '\0';
        nv_strings_add_once(labels, name);
        free(name);
    }
    if (labels->count == paths->count)
        return;
    nv_strings_free(labels);
    for (uint32_t i = 0; i < paths->count; i++)
        nv_strings_add(labels, paths->items[i]);
}

static bool read_labels(const nv_args *args, nv_strings *labels, nv_error *error)
{
    if (!nv_config_all(&args->options, "label", labels, error))
        return false;
    if (labels->count == 0)
        name_after_files(&args->operands, labels);
    if (labels->count != args->operands.count)
        return nv_config_fail(&args->options, "label", error,
                              "%u given for %u files; give one for each, in order", labels->count,
                              args->operands.count);
    return true;
}

static bool read_view(const nv_args *args, uint32_t *view, nv_error *error)
{
    if (!nv_config_choice(&args->options, "chart", chart_names, view, error))
        return false;
    if (nv_args_has(args, "chart") && !nv_args_has(args, "svg"))
        return nv_config_fail(&args->options, "chart", error, "it chooses what --svg draws; add --svg FILE");
    if (nv_args_has(args, "title") && !nv_args_has(args, "html"))
        return nv_config_fail(&args->options, "title", error, "it heads the page; add --html FILE");
    if (*view == NV_CURVES_RATIO && args->operands.count < 2)
        return nv_config_fail(&args->options, "chart", error,
                              "speedup is against the first result; name two or more");
    if (nv_args_has(args, "plot") && nv_cli_format(args) != NV_FORMAT_TABLE)
        return nv_fail(error, NV_BAD_INPUT, "--plot goes under the table; with JSON or CSV, use --svg FILE");
    return true;
}

static void summarise(const nv_curves *curves, const nv_named_result *results, cJSON *rows)
{
    for (uint32_t i = 0; i < curves->count; i++) {
        const nv_curve *curve = &curves->items[i];
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "result", results[curve->result].name);
        cJSON_AddStringToObject(row, "collective", curve->collective);
        cJSON_AddNumberToObject(row, "rows", curve->samples.count);
        cJSON_AddNumberToObject(row, "least_time_us", nv_curve_quickest(curve)->time_us);
        cJSON_AddNumberToObject(row, "peak_busbw_gbs", nv_curve_peak_gbs(curve));
    }
}

static bool write_summary(const nv_args *args, const nv_named_result *results, nv_error *error)
{
    static const nv_column columns[] = {{"result", "result", 0},
                                        {"collective", "collective", 0},
                                        {"rows", "rows", 0},
                                        {"least_time_us", "least time (us)", 2},
                                        {"peak_busbw_gbs", "peak busbw (GB/s)", 2},
                                        {0}};
    nv_curves curves = nv_curves_read(results, args->operands.count);
    cJSON *document = nv_report_create("nvsim-report");
    cJSON *rows = cJSON_AddArrayToObject(document, "curves");
    summarise(&curves, results, rows);
    nv_text table = {0};
    nv_write_table(&table, rows, columns);
    if (nv_args_has(args, "plot"))
        nv_plot_curves(&curves, &table);
    bool ok = nv_cli_report(args, &table, document, rows, error);
    nv_text_free(&table);
    cJSON_Delete(document);
    nv_curves_free(&curves);
    return ok;
}

static bool write_drawings(const nv_args *args, const nv_named_result *results, nv_curves_view view,
                           nv_error *error)
{
    nv_text html = {0};
    nv_text svg = {0};
    bool ok = true;
    if (nv_args_has(args, "html")) {
        nv_result_page_html(results, args->operands.count, nv_args_text(args, "title"), &html);
        ok = nv_cli_write(args, "html", &html, error);
    }
    if (ok && nv_args_has(args, "svg")) {
        nv_result_page_svg(results, args->operands.count, view, &svg);
        ok = nv_cli_write(args, "svg", &svg, error);
    }
    nv_text_free(&html);
    nv_text_free(&svg);
    return ok;
}

static bool report_command(const nv_args *args, nv_error *error)
{
    static const char *const outputs[] = {"output", "html", "svg", NULL};
    nv_saved_result saved[MAX_RESULTS] = {{0}};
    nv_named_result results[MAX_RESULTS] = {{0}};
    nv_strings labels = {0};
    uint32_t view = NV_CURVES_BANDWIDTH;
    bool ok = read_view(args, &view, error) && read_labels(args, &labels, error) &&
              nv_cli_check_outputs(args, outputs, error);
    for (uint32_t i = 0; ok && i < labels.count; i++) {
        ok = read_result(args->operands.items[i], &saved[i], error);
        results[i] = (nv_named_result){labels.items[i], saved[i].document};
    }
    ok = ok && write_drawings(args, results, view, error) && write_summary(args, results, error);
    for (uint32_t i = 0; i < args->operands.count; i++)
        nv_saved_result_free(&saved[i]);
    nv_strings_free(&labels);
    return ok;
}

static const nv_option_group drawing_options = {
    "Drawings",
    (const nv_option[]){
        {.name = "html", .value = "FILE", .help = "write a self-contained page"},
        {.name = "svg", .value = "FILE", .help = "write one chart"},
        {.name = "chart", .value = "NAME", .help = "the chart that --svg draws", .choices = chart_names},
        {.name = "plot", .help = "draw the curves under the table"},
        {.name = "label",
         .value = "TEXT",
         .help = "name a result, one for each file in order",
         .repeats = true},
        {.name = "title", .value = "TEXT", .help = "head the page"},
        {0},
    },
};

const nv_command nv_command_report = {
    .name = "report",
    .operands = "RESULT.json...",
    .summary = "overlay the curves of saved results",
    .description =
        "Draws results saved by 'nvsim run --output FILE.json' together, without simulating, and lists "
        "each curve's least time and peak. Results saved with --explain keep their waterfalls.",
    .min_operands = 1,
    .max_operands = MAX_RESULTS,
    .groups = {&drawing_options, &nv_report_options},
    .examples =
        {
            {"nvsim report a100.json h100.json --html both.html", "two machines on one page"},
            {"nvsim report a100.json h100.json --svg gain.svg --chart speedup", "a figure for a paper"},
        },
    .run = report_command,
};
