/* A calibration as JSON, as text, as a page and as a topology file. */
#include "study/calibrate/calibrate.h"

#include "base/text/file.h"
#include "report/chart/chart.h"
#include "report/fields.h"
#include "report/page/page.h"

#include <math.h>
#include <string.h>

typedef struct {
    uint32_t rows;
    double before_pct, after_pct; /* mean absolute errors */
} mean_errors;

static mean_errors errors_of(const nv_calibration *calibration, bool fitted)
{
    mean_errors mean = {0};
    for (uint32_t i = 0; i < calibration->measured->points.count; i++) {
        const nv_measured_point *point = &calibration->measured->points.items[i];
        if (point->size_bytes == 0 || nv_indices_has(&calibration->fitted_points, i) != fitted)
            continue;
        mean.rows++;
        mean.before_pct +=
            (fabs(nv_error_pct(calibration->before[i].time_us, point->time_us)) - mean.before_pct) /
            mean.rows;
        mean.after_pct +=
            (fabs(nv_error_pct(calibration->after[i].time_us, point->time_us)) - mean.after_pct) / mean.rows;
    }
    return mean;
}

static void add_errors(const nv_calibration *calibration, bool fitted, cJSON *errors)
{
    mean_errors mean = errors_of(calibration, fitted);
    cJSON *row = nv_add_row(errors);
    cJSON_AddStringToObject(row, "sizes", fitted ? "fitted" : "not fitted");
    cJSON_AddNumberToObject(row, "rows", mean.rows);
    if (mean.rows > 0) {
        nv_report_add_rounded(row, "before_pct", mean.before_pct, 3);
        nv_report_add_rounded(row, "after_pct", mean.after_pct, 3);
    }
}

static cJSON *parameter_json(const nv_knob *knob)
{
    cJSON *row = cJSON_CreateObject();
    cJSON_AddStringToObject(row, "parameter", knob->path);
    cJSON_AddStringToObject(row, "before", nv_knob_show(knob, knob->original).text);
    cJSON_AddStringToObject(row, "after", nv_knob_show(knob, knob->fitted).text);
    cJSON_AddStringToObject(row, "min", nv_knob_show(knob, knob->min).text);
    cJSON_AddStringToObject(row, "max", nv_knob_show(knob, knob->max).text);
    cJSON_AddStringToObject(row, "meaning", knob->param->help);
    return row;
}

static cJSON *row_json(const nv_calibration *calibration, uint32_t index)
{
    const nv_measured_point *point = &calibration->measured->points.items[index];
    const nv_measured_curve *curve = &calibration->measured->curves.items[point->curve];
    cJSON *row = cJSON_CreateObject();
    cJSON_AddStringToObject(row, "collective", nv_collective_names[curve->collective]);
    cJSON_AddNumberToObject(row, "gpus", curve->gpus.count);
    cJSON_AddNumberToObject(row, "size_bytes", (double)point->size_bytes);
    cJSON_AddBoolToObject(row, "fitted", nv_indices_has(&calibration->fitted_points, index));
    cJSON_AddNumberToObject(row, "measured_us", point->time_us);
    nv_report_add_rounded(row, "time_us", calibration->after[index].time_us, 6);
    nv_report_add_rounded(row, "error_before_pct",
                          nv_error_pct(calibration->before[index].time_us, point->time_us), 3);
    nv_report_add_rounded(row, "error_pct", nv_error_pct(calibration->after[index].time_us, point->time_us),
                          3);
    return row;
}

cJSON *nv_calibration_json(const nv_calibration *calibration)
{
    cJSON *report = nv_report_create("nvsim-calibration");
    nv_measured_add_sources(calibration->measured, report);
    cJSON *parameters = cJSON_AddArrayToObject(report, "parameters");
    for (uint32_t i = 0; i < calibration->knobs.count; i++)
        if (calibration->knobs.items[i].fitted != calibration->knobs.items[i].original)
            cJSON_AddItemToArray(parameters, parameter_json(&calibration->knobs.items[i]));
    cJSON *errors = cJSON_AddArrayToObject(report, "errors");
    add_errors(calibration, true, errors);
    add_errors(calibration, false, errors);
    cJSON_AddNumberToObject(report, "simulations", calibration->simulations);
    cJSON *rows = cJSON_AddArrayToObject(report, "results");
    for (uint32_t point = 0; point < calibration->measured->points.count; point++)
        cJSON_AddItemToArray(rows, row_json(calibration, point));
    return report;
}

void nv_calibration_table(nv_text *text, const cJSON *report)
{
    static const nv_column parameter_columns[] = {{"parameter", "parameter", 0},
                                                  {"before", "before", 0},
                                                  {"after", "after", 0},
                                                  {"meaning", "meaning", 0},
                                                  {0}};
    static const nv_column error_columns[] = {{"sizes", "sizes", 0},
                                              {"rows", "rows", 0},
                                              {"before_pct", "mean |error| before (%)", 2},
                                              {"after_pct", "after (%)", 2},
                                              {0}};
    const cJSON *parameters = nv_member(report, "parameters");
    if (parameters->child)
        nv_write_table(text, parameters, parameter_columns);
    else
        nv_text_add(text, "No change of a parameter improves the fit.\n");
    nv_text_add(text, "\n");
    nv_write_table(text, nv_member(report, "errors"), error_columns);
}

static void draw_errors(const nv_calibration *calibration, uint32_t curve, nv_text *html)
{
    const nv_measured *measured = calibration->measured;
    nv_point *before = NV_NEW(nv_point, measured->points.count),
             *after = NV_NEW(nv_point, measured->points.count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < measured->points.count; i++) {
        const nv_measured_point *point = &measured->points.items[i];
        if (point->curve != curve || point->size_bytes == 0)
            continue;
        double size_bytes = (double)point->size_bytes;
        before[count] =
            (nv_point){size_bytes, .y = nv_error_pct(calibration->before[i].time_us, point->time_us)};
        after[count++] =
            (nv_point){size_bytes, .y = nv_error_pct(calibration->after[i].time_us, point->time_us)};
    }
    nv_sort_points(before, count);
    nv_sort_points(after, count);
    const nv_series series[] = {{"before", before, count, NV_STROKE_DASHED, 2},
                                {"after", after, count, NV_STROKE_SOLID, 1}};
    nv_text title = {0};
    nv_curve_describe(&measured->curves.items[curve], &title);
    nv_draw_lines(&(nv_line_chart){.title = nv_text_get(&title),
                                   .x = {.label = "Message size", .scale = NV_SCALE_BYTES},
                                   .y = {.label = "Error", .unit = "%"},
                                   .series = series,
                                   .series_count = NV_COUNT(series)},
                  html);
    nv_text_free(&title);
    free(before);
    free(after);
}

void nv_calibration_page(const nv_calibration *calibration, const cJSON *report, nv_text *html)
{
    const nv_measured *measured = calibration->measured;
    char *title = nv_format("%s: calibration", measured->study.topology->name);
    nv_page_begin(html, title, "Error is simulated time over measured time, less one.");
    free(title);
    nv_page_warnings(html, &measured->warnings);
    nv_page_warnings(html, &calibration->warnings);
    nv_page_section(html, "Changes");
    if (nv_member(report, "parameters")->child)
        nv_page_table(html, nv_member(report, "parameters"), NULL);
    else
        nv_page_paragraph(html, "No change of a parameter improves the fit.");
    nv_page_section(html, "Errors");
    nv_page_table(html, nv_member(report, "errors"), NULL);
    for (uint32_t curve = 0; curve < measured->curves.count; curve++)
        draw_errors(calibration, curve, html);
    nv_page_end_with_config(html, report);
}

/* A later setting of the same path replaces an earlier, and must also come after those between them. */
static void set(cJSON *settings, const char *path, const char *value)
{
    double number = 0;
    nv_error not_a_number;
    cJSON_DeleteItemFromObjectCaseSensitive(settings, path);
    if (nv_parse_number(value, &number, &not_a_number))
        cJSON_AddNumberToObject(settings, path, number);
    else
        cJSON_AddStringToObject(settings, path, value);
}

static void add_description(const nv_calibration *calibration, cJSON *file)
{
    const nv_measured *measured = calibration->measured;
    nv_text text = {0};
    nv_text_add(&text, "%s, fitted to ", measured->study.topology->name);
    for (uint32_t i = 0; i < measured->logs.count; i++) {
        const char *name = nv_file_name(measured->logs.items[i]), *slash = strrchr(name, '/');
        nv_text_add(&text, "%s%s", i > 0 ? ", " : "", slash ? slash + 1 : name);
    }
    cJSON_AddStringToObject(file, "description", nv_text_get(&text));
    nv_text_free(&text);
    mean_errors held_out = errors_of(calibration, false);
    if (held_out.rows == 0)
        return;
    nv_text_add(&text, "The mean error on the %u rows that were not fitted went from %.1f%% to %.1f%%.",
                held_out.rows, held_out.before_pct, held_out.after_pct);
    cJSON_AddStringToObject(file, "comment", nv_text_get(&text));
    nv_text_free(&text);
}

void nv_calibration_topology(const nv_calibration *calibration, const char *original, nv_text *json)
{
    const nv_measured *measured = calibration->measured;
    cJSON *file = cJSON_CreateObject();
    cJSON_AddStringToObject(file, "format", "nvsim-topology");
    cJSON_AddNumberToObject(file, "version", 1);
    cJSON_AddItemToObject(file, "name",
                          nv_owned_string_json(nv_format("%s_calibrated", measured->study.topology->name)));
    add_description(calibration, file);
    cJSON_AddStringToObject(file, "extends", original);
    cJSON *settings = cJSON_AddObjectToObject(file, "set");
    for (uint32_t i = 0; i < measured->study.settings.count; i++) {
        const char *setting = measured->study.settings.items[i], *equals = strchrnul(setting, '=');
        char *path = nv_format("%.*s", (int)(equals - setting), setting);
        set(settings, path, equals + (*equals == '='));
        free(path);
    }
    for (const nv_knob *knob = calibration->knobs.items;
         knob < calibration->knobs.items + calibration->knobs.count; knob++)
        if (knob->fitted != knob->original)
            set(settings, knob->path, nv_knob_show(knob, knob->fitted).text);
    nv_write_json(json, file);
    cJSON_Delete(file);
}
