/* Gathers a sweep's points into results.csv, summary.csv and the table. */
#include "study/sweep/results.h"

#include "base/statistics.h"
#include "report/fields.h"
#include "report/output.h"
#include "study/rows.h"
#include "study/sweep/quantity.h"

#include <math.h>
#include <string.h>

enum {
    MAX_WARNINGS = 10,
    MAX_TABLE_METRICS = 4
};

/* The rows that differ only in their seed. */
typedef struct {
    cJSON *row; /* in the summary, with its means still to add */
    uint32_t runs;
    nv_sample *metrics;
} group;

typedef struct {
    const nv_sweep *sweep;
    cJSON *results, *summary;
    uint32_t metric_count;
    NV_ARRAY(group) groups; /* of the points since the last first seed */
    nv_interner identities;
    nv_map group_of_row; /* by identity */
} gathering;

static const nv_sweep_axis *axis_named(const nv_sweep *sweep, const char *name)
{
    for (uint32_t i = 0; i < sweep->axes.count; i++)
        if (strcmp(sweep->axes.items[i].name, name) == 0)
            return &sweep->axes.items[i];
    return NULL;
}

/* With algo varied, the column "algo" may say auto, and "algo_used" what that chose. */
static void add_field(const nv_sweep *sweep, cJSON *row, const cJSON *field)
{
    if (!field)
        return;
    bool clashes = axis_named(sweep, field->string) != NULL;
    if (clashes && strcmp(field->string, "collective") == 0) {
        nv_config_put(row, field->string, cJSON_Duplicate(field, false));
        return;
    }
    char *key = nv_format("%s%s", field->string, clashes ? "_used" : "");
    cJSON_AddItemToObject(row, key, cJSON_Duplicate(field, false));
    free(key);
}

static void add_varied(const nv_sweep *sweep, uint32_t point, uint32_t axis_count, cJSON *row)
{
    for (uint32_t i = 0; i < axis_count; i++)
        cJSON_AddStringToObject(row, sweep->axes.items[i].name, nv_sweep_value(sweep, point, i));
}

static void add_result(gathering *state, uint32_t point, const cJSON *found)
{
    cJSON *row = nv_add_row(state->results);
    cJSON_AddNumberToObject(row, "point", point);
    add_varied(state->sweep, point, state->sweep->axes.count, row);
    for (const cJSON *field = found->child; field; field = field->next)
        add_field(state->sweep, row, field);
    if (!nv_member(row, "status"))
        cJSON_AddStringToObject(row, "status", "ok");
    if (!nv_member(row, "error"))
        cJSON_AddNullToObject(row, "error");
}

static group *group_of(gathering *state, uint32_t point, const cJSON *found, nv_map *seen)
{
    const nv_sweep *sweep = state->sweep;
    uint32_t id = nv_row_identity(sweep->kind, found, &state->identities, seen);
    uint32_t place = nv_map_get(&state->group_of_row, id);
    if (place != NV_NONE)
        return &state->groups.items[place];

    cJSON *row = nv_add_row(state->summary);
    add_varied(sweep, point, sweep->axes.count - (sweep->seed_count > 1), row);
    for (const char *const *field = sweep->kind->key_fields; field && *field; field++)
        add_field(sweep, row, nv_member(found, *field));
    nv_map_put(&state->group_of_row, id, state->groups.count);
    NV_PUSH(state->groups, (group){.row = row, .metrics = NV_NEW(nv_sample, state->metric_count)});
    return &state->groups.items[state->groups.count - 1];
}

static void add_to_group(const nv_command *kind, group *seeds, const cJSON *found)
{
    if (nv_row_has_failed(found))
        return;
    seeds->runs++;
    for (uint32_t i = 0; kind->metric_fields[i]; i++) {
        const cJSON *value = nv_member(found, kind->metric_fields[i]);
        if (cJSON_IsNumber(value))
            nv_sample_add(&seeds->metrics[i], value->valuedouble);
    }
}

static void add_statistic(cJSON *row, const char *metric, const char *statistic, double value)
{
    char *key = nv_format("%s_%s", metric, statistic);
    nv_report_add_figure(row, key, value);
    free(key);
}

static void close_groups(gathering *state)
{
    for (uint32_t g = 0; g < state->groups.count; g++) {
        group *seeds = &state->groups.items[g];
        cJSON_AddNumberToObject(seeds->row, "seeds", seeds->runs);
        cJSON_AddNumberToObject(seeds->row, "failed", state->sweep->seed_count - seeds->runs);
        for (uint32_t i = 0; i < state->metric_count; i++) {
            const nv_sample *sample = &seeds->metrics[i];
            const char *metric = state->sweep->kind->metric_fields[i];
            add_statistic(seeds->row, metric, "mean", sample->count > 0 ? sample->mean : NAN);
            add_statistic(seeds->row, metric, "ci95", nv_sample_ci95(sample));
        }
        free(seeds->metrics);
    }
    state->groups.count = 0;
    nv_map_free(&state->group_of_row);
}

/* A point that failed before it had a result still gets a row. */
static cJSON *rows_of(const nv_command *kind, const nv_sweep_point *point)
{
    cJSON *rows = nv_result_rows(point->result, kind->rows);
    if (point->failure && !rows->child) {
        cJSON *row = nv_add_row(rows);
        for (const char *const *field = kind->key_fields; field && *field; field++)
            cJSON_AddNullToObject(row, *field);
        cJSON_AddStringToObject(row, "status", "failed");
        cJSON_AddStringToObject(row, "error", point->failure);
    }
    return rows;
}

static void add_rows(gathering *state, uint32_t index, const nv_sweep_point *point)
{
    cJSON *rows = rows_of(state->sweep->kind, point);
    nv_map seen = {0};
    for (const cJSON *found = rows->child; found; found = found->next) {
        add_result(state, index, found);
        add_to_group(state->sweep->kind, group_of(state, index, found, &seen), found);
    }
    nv_map_free(&seen);
    cJSON_Delete(rows);
    if ((index + 1) % state->sweep->seed_count == 0)
        close_groups(state);
}

static void note_troubles(const nv_sweep *sweep, uint32_t index, const nv_sweep_point *point,
                          nv_sweep_results *results)
{
    for (uint32_t i = 0; i < point->warnings.count && results->warnings.count < MAX_WARNINGS; i++)
        nv_strings_add_once(&results->warnings, point->warnings.items[i]);
    if (point->status == NV_OK)
        return;
    results->failed_count++;
    if (point->status > results->failure.status) {
        char *name = nv_sweep_point_name(sweep, index);
        nv_fail(&results->failure, point->status, "%s: %s", name, point->failure);
        free(name);
    }
}

/* Adds NAME_value for each varied quantity. These columns come last, so that no earlier one moves. */
static void add_numeric_columns(const cJSON *axes, cJSON *rows)
{
    for (const cJSON *axis = axes->child; axis; axis = axis->next) {
        const nv_quantity *kind = nv_quantity_of(axis);
        const char *name = nv_string(axis, "name");
        char *key = nv_format("%s_value", name);
        for (cJSON *row = rows->child; kind && row && nv_member(row, name); row = row->next)
            cJSON_AddNumberToObject(row, key,
                                    kind->base_units * nv_quantity_value(kind, nv_string(row, name)));
        free(key);
    }
}

static bool write_csv(const nv_sweep_folder *folder, const char *name, const cJSON *rows, nv_error *error)
{
    char *path = nv_format("%s/%s", folder->path, name);
    nv_text text = {0};
    nv_write_csv(&text, rows);
    bool ok = nv_output_write(path, &text, error);
    nv_text_free(&text);
    free(path);
    return ok;
}

bool nv_sweep_gather(const nv_sweep_folder *folder, nv_sweep_results *results, nv_error *error)
{
    const nv_sweep *sweep = folder->sweep;
    *results = (nv_sweep_results){.document = nv_sweep_json(sweep)};
    gathering state = {.sweep = sweep};
    state.results = cJSON_AddArrayToObject(results->document, "results");
    state.summary = cJSON_AddArrayToObject(results->document, "summary");
    while (sweep->kind->metric_fields[state.metric_count])
        state.metric_count++;

    bool ok = true;
    for (uint32_t index = 0; ok && index < sweep->point_count; index++) {
        nv_sweep_point point;
        bool found = false;
        ok = nv_sweep_point_read(folder, index, &point, &found, error) &&
             (found ||
              nv_fail(error, NV_SYSTEM_ERROR, "%s: point %u cannot be read; run the sweep again to redo it",
                      folder->path, index));
        if (ok) {
            add_rows(&state, index, &point);
            note_troubles(sweep, index, &point, results);
        }
        nv_sweep_point_free(&point);
    }
    close_groups(&state);
    add_numeric_columns(nv_member(results->document, "vary"), state.results);
    add_numeric_columns(nv_member(results->document, "vary"), state.summary);
    nv_interner_free(&state.identities);
    free(state.groups.items);
    return ok;
}

bool nv_sweep_write_results(const nv_sweep_folder *folder, const nv_sweep_results *results, nv_error *error)
{
    /* results.csv comes last, so that a script may take it as the sign that the sweep is over. */
    return write_csv(folder, "summary.csv", nv_member(results->document, "summary"), error) &&
           write_csv(folder, "results.csv", nv_member(results->document, "results"), error);
}

typedef struct {
    NV_ARRAY(nv_column) columns;
    nv_strings keys;
} column_list;

static void add_column(column_list *list, const char *name, const char *suffix, const char *title,
                       int decimals)
{
    NV_PUSH(list->keys, nv_format("%s%s", name, suffix));
    NV_PUSH(list->columns, (nv_column){list->keys.items[list->keys.count - 1], title, decimals});
}

void nv_sweep_summary_table(const nv_sweep *sweep, const nv_sweep_results *results, nv_text *text)
{
    bool has_seeds = sweep->seed_count > 1;
    column_list list = {0};
    for (uint32_t i = 0; i < sweep->axes.count - has_seeds; i++)
        add_column(&list, sweep->axes.items[i].name, "", sweep->axes.items[i].name, -1);
    for (const char *const *field = sweep->kind->key_fields; field && *field; field++)
        if (!axis_named(sweep, *field))
            add_column(&list, *field, "", *field, -1);
    for (uint32_t i = 0; i < MAX_TABLE_METRICS && sweep->kind->metric_fields[i]; i++) {
        const char *metric = sweep->kind->metric_fields[i];
        add_column(&list, metric, "_mean", metric, NV_SMALL_FIGURES);
        if (has_seeds)
            add_column(&list, metric, "_ci95", "+/-", NV_SMALL_FIGURES);
    }
    if (results->failed_count > 0)
        add_column(&list, "failed", "", "failed", 0);
    NV_PUSH(list.columns, (nv_column){0});

    nv_write_table(text, nv_member(results->document, "summary"), list.columns.items);
    free(list.columns.items);
    nv_strings_free(&list.keys);
}
