/* Opens a baseline, reruns it, and judges each of its points. */
#include "study/check/check.h"

#include "base/text/file.h"
#include "base/units.h"
#include "report/fields.h"
#include "report/output.h"
#include "study/rows.h"

#include <math.h>
#include <string.h>

typedef enum {
    POINT_SAME,
    POINT_MOVED, /* within tolerance; all that follow fail the check */
    POINT_DRIFTED,
    POINT_NOT_A_NUMBER,
    POINT_MISSING, /* from the rerun */
    POINT_NEW,     /* missing from the baseline */
    POINT_FAILED,  /* its job could not finish */
} point_verdict;

static const char *const verdict_names[] = {"same",    "moved", "drifted", "not_a_number",
                                            "missing", "new",   "failed"};

/* Appends the values that `options` has for `key` to the baseline's own. */
static bool add_values(nv_saved_result *saved, const nv_config *options, const char *key, nv_error *error)
{
    nv_strings values = {0};
    bool ok =
        nv_config_all(&saved->config, key, &values, error) && nv_config_all(options, key, &values, error);
    nv_config_put(cJSON_GetObjectItemCaseSensitive(saved->document, "config"), key, nv_strings_json(&values));
    nv_strings_free(&values);
    return ok;
}

static bool add_options(nv_saved_result *saved, const nv_config *options, nv_error *error)
{
    cJSON *config = cJSON_GetObjectItemCaseSensitive(saved->document, "config");
    const cJSON *jobs = nv_config_find(options, "jobs");
    if (jobs)
        nv_config_put(config, "jobs", cJSON_Duplicate(jobs, true));
    return add_values(saved, options, "set", error) && add_values(saved, options, "env", error);
}

/* An error in one of the baseline's own keys has its file and line already; any other gets the file here. */
static bool validate(const nv_baseline *baseline, nv_error *error)
{
    nv_study *study = nv_study_create(baseline->kind, &baseline->saved.config, NULL, error);
    bool ok = study && (nv_study_validate(study, error) || nv_fail_in(error, "%s", baseline->path));
    nv_study_free(study);
    return ok;
}

static bool refuse_format(const nv_saved_result *saved, nv_error *error)
{
    nv_text names = {0};
    for (const char *const *name = nv_repeatable_names; *name; name++)
        nv_text_add(&names, "%s%s", name == nv_repeatable_names ? "" : name[1] ? ", " : " or ", *name);
    nv_json_fail(nv_json_get(saved->source, "format"), error,
                 "'%s' cannot be checked; give a JSON result of %s", saved->format, names.chars);
    nv_text_free(&names);
    return false;
}

static const nv_command *command_of_format(const char *format)
{
    for (const nv_command *const *command = nv_repeatable_commands; *command; command++)
        if (strcmp((*command)->format, format) == 0)
            return *command;
    return NULL;
}

bool nv_baseline_open(const char *path, const nv_config *options, nv_baseline *baseline, nv_error *error)
{
    *baseline = (nv_baseline){.path = nv_file_name(path)};
    nv_saved_result *saved = &baseline->saved;
    if (!nv_saved_result_read(path, saved, error))
        return false;
    const nv_command *kind = baseline->kind = command_of_format(saved->format);
    if (!kind)
        return refuse_format(saved, error);
    if (kind->rows) {
        const nv_json *rows = nv_json_need(saved->source, kind->rows, error);
        if (!rows || !nv_json_expect(rows, NV_JSON_ARRAY, error))
            return false;
    }
    return nv_check_config_keys(kind, saved->config.origin, NULL, error) &&
           add_options(saved, options, error) && validate(baseline, error);
}

static void add_key_field(nv_text *name, const char *field, const cJSON *value)
{
    if (strcmp(field, "size_bytes") == 0 && cJSON_IsNumber(value) && value->valuedouble >= 0 &&
        value->valuedouble <= (double)NV_CONFIG_MAX_WHOLE) {
        nv_text_add(name, "%s", nv_show_size((uint64_t)value->valuedouble).text);
        return;
    }
    nv_write_scalar(name, value);
    if (cJSON_IsNumber(value))
        nv_text_add(name, " %s", strcmp(field, "gpus") == 0 ? "GPUs" : field);
}

static void name_point(const nv_command *kind, const cJSON *row, cJSON *point)
{
    const char *const *field = kind->key_fields;
    const char *curve = field && *field ? cJSON_GetStringValue(nv_member(row, *field)) : NULL;
    nv_text name = {0};
    for (field += curve ? 1 : 0; field && *field; field++) {
        nv_text_add(&name, "%s", name.length > 0 ? ", " : "");
        add_key_field(&name, *field, nv_member(row, *field));
    }
    cJSON_AddStringToObject(point, "curve", curve ? curve : kind->name);
    cJSON_AddStringToObject(point, "point", name.chars ? name.chars : "result");
    nv_text_free(&name);
}

static point_verdict judge(double saved, double now, double tolerance)
{
    if (isnan(saved) || isnan(now))
        return POINT_NOT_A_NUMBER;
    if (now == saved)
        return POINT_SAME;
    return fabs(now - saved) <= tolerance * fabs(saved) ? POINT_MOVED : POINT_DRIFTED;
}

/* Fills `point` from the first of the metrics that fared worst. Either row may be NULL. */
static void compare_rows(nv_baseline *baseline, const cJSON *saved_row, const cJSON *new_row,
                         double tolerance, cJSON *point)
{
    const char *worst = baseline->kind->metric_fields[0];
    point_verdict verdict = judge(nv_number(saved_row, worst), nv_number(new_row, worst), tolerance);
    for (const char *const *metric = baseline->kind->metric_fields; *metric; metric++) {
        point_verdict other = judge(nv_number(saved_row, *metric), nv_number(new_row, *metric), tolerance);
        if (other > verdict && (nv_member(saved_row, *metric) || nv_member(new_row, *metric))) {
            worst = *metric;
            verdict = other;
        }
    }
    double saved = nv_number(saved_row, worst), now = nv_number(new_row, worst);
    double change = verdict == POINT_SAME ? 0 : (now - saved) / fabs(saved);
    if (nv_row_has_failed(new_row))
        verdict = POINT_FAILED;
    else if (!saved_row || !new_row)
        verdict = saved_row ? POINT_MISSING : POINT_NEW;
    baseline->point_count++;
    baseline->failed_count += verdict > POINT_MOVED;

    cJSON_AddStringToObject(point, "baseline", baseline->path);
    name_point(baseline->kind, saved_row ? saved_row : new_row, point);
    cJSON_AddStringToObject(point, "metric", worst);
    nv_report_add_figure(point, "saved", saved);
    nv_report_add_figure(point, "now", now);
    nv_report_add_rounded(point, "change_pct", 100 * change, 6);
    cJSON_AddStringToObject(point, "verdict", verdict_names[verdict]);
    cJSON_AddStringToObject(point, "status", verdict > POINT_MOVED ? "failed" : "ok");
}

static void compare_all(nv_baseline *baseline, const cJSON *saved_rows, const cJSON *new_rows,
                        double tolerance, cJSON *points)
{
    const nv_command *kind = baseline->kind;
    NV_ARRAY(const cJSON *) unmatched = {0};
    nv_interner identities = {0};
    nv_map places = {0};
    nv_map seen = {0};
    for (const cJSON *row = new_rows->child; row; row = row->next) {
        nv_map_put(&places, nv_row_identity(kind, row, &identities, &seen), unmatched.count);
        NV_PUSH(unmatched, row);
    }
    nv_map_free(&seen);

    for (const cJSON *row = saved_rows->child; row; row = row->next) {
        uint32_t place = nv_map_get(&places, nv_row_identity(kind, row, &identities, &seen));
        bool found = place < unmatched.count;
        compare_rows(baseline, row, found ? unmatched.items[place] : NULL, tolerance, nv_add_row(points));
        if (found)
            unmatched.items[place] = NULL;
    }
    for (uint32_t i = 0; i < unmatched.count; i++)
        if (unmatched.items[i])
            compare_rows(baseline, NULL, unmatched.items[i], tolerance, nv_add_row(points));
    nv_map_free(&seen);
    nv_map_free(&places);
    nv_interner_free(&identities);
    free(unmatched.items);
}

bool nv_baseline_check(nv_baseline *baseline, double tolerance, cJSON *points, nv_error *error)
{
    nv_error why = {0};
    baseline->rerun = nv_command_repeat(baseline->kind, &baseline->saved.config, &baseline->warnings, &why);
    if (!baseline->rerun && why.status != NV_JOB_FAILED)
        return nv_fail(error, why.status, "%s: %s", baseline->path, why.message);

    cJSON *saved_rows = nv_result_rows(baseline->saved.document, baseline->kind->rows);
    cJSON *new_rows = nv_result_rows(baseline->rerun, baseline->kind->rows);
    const char *failure = baseline->rerun ? nv_rows_failure(new_rows) : why.message;
    baseline->failure = failure ? nv_strdup(failure) : NULL;
    compare_all(baseline, saved_rows, new_rows, tolerance, points);
    cJSON_Delete(saved_rows);
    cJSON_Delete(new_rows);
    return true;
}

bool nv_baseline_update(const nv_baseline *baseline, nv_error *error)
{
    nv_text text = {0};
    nv_write_result(&text, baseline->rerun, baseline->path);
    bool ok = nv_output_write(baseline->path, &text, error);
    nv_text_free(&text);
    return ok;
}

void nv_baseline_free(nv_baseline *baseline)
{
    free(baseline->failure);
    cJSON_Delete(baseline->rerun);
    nv_saved_result_free(&baseline->saved);
    nv_strings_free(&baseline->warnings);
}
