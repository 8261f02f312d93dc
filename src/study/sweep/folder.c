/* Claims a sweep's folder, reads and writes its points' files, and runs the points that it lacks. */
#include "study/sweep/folder.h"

#include "base/workers.h"
#include "report/fields.h"
#include "report/output.h"
#include "study/rows.h"
#include "study/saved.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FAILURE_FORMAT "nvsim-failure"
#define START_AFRESH "choose another --output, or delete that folder to start afresh"

static bool has_text(const cJSON *object, const char *key, const char *expected)
{
    return strcmp(nv_string(object, key), expected) == 0;
}

/* NULL if it is absent or is not JSON. */
static cJSON *read_document(const char *path)
{
    nv_error ignored;
    nv_json *source = nv_json_read(path, &ignored);
    cJSON *document = source ? cJSON_Duplicate(&source->node, true) : NULL;
    nv_json_free(source);
    return document;
}

/* The first key of `one` whose value `other` does not share. Paths may differ and yet name the same files. */
static const char *differing_option(const cJSON *one, const cJSON *other)
{
    for (const cJSON *option = cJSON_IsObject(one) ? one->child : NULL; option; option = option->next)
        if (!nv_is_path_key(option->string) && !cJSON_Compare(option, nv_member(other, option->string), true))
            return option->string;
    return NULL;
}

static bool refuse_other_study(const nv_sweep_folder *folder, const cJSON *saved, const cJSON *ours,
                               nv_error *error)
{
    static const char *const keys[] = {"kind", "vary", "nvsim_version"};
    if (!has_text(saved, "format", "nvsim-sweep"))
        return nv_fail(error, NV_BAD_INPUT,
                       "%s holds a sweep.json or results.csv that no sweep left there; %s", folder->path,
                       "choose another --output");
    const char *key = differing_option(nv_member(saved, "config"), nv_member(ours, "config"));
    if (!key)
        key = differing_option(nv_member(ours, "config"), nv_member(saved, "config"));
    for (size_t i = 0; !key && i < NV_COUNT(keys); i++)
        if (!cJSON_Compare(nv_member(saved, keys[i]), nv_member(ours, keys[i]), true))
            key = keys[i];
    if (key)
        return nv_fail(error, NV_BAD_INPUT, "%s holds a different study, with another \"%s\"; " START_AFRESH,
                       folder->path, key);
    return nv_fail(
        error, NV_BAD_INPUT,
        "%s holds a different study: the topology or another input file has changed; " START_AFRESH,
        folder->path);
}

/* A digest covers the machine as loaded, which changes from one version of nvsim to the next. So a folder
 * that another version began is taken to hold this study if it records the same options and paths. */
static void adopt_other_version(nv_sweep_folder *folder, const cJSON *saved, const nv_text *ours_as_saved)
{
    static const char *const keys[] = {"format", "version", "kind", "config", "vary"};
    cJSON *ours = cJSON_Parse(ours_as_saved->chars);
    bool same = !has_text(saved, "nvsim_version", NVSIM_VERSION);
    for (size_t i = 0; i < NV_COUNT(keys); i++)
        same = same && cJSON_Compare(nv_member(saved, keys[i]), nv_member(ours, keys[i]), true);
    cJSON_Delete(ours);
    if (!same)
        return;
    snprintf(folder->digest, sizeof folder->digest, "%s", nv_string(saved, "digest"));
    snprintf(folder->other_version, sizeof folder->other_version, "%s", nv_string(saved, "nvsim_version"));
}

static bool claim(nv_sweep_folder *folder, nv_error *error)
{
    char *path = nv_format("%s/sweep.json", folder->path);
    char *results = nv_format("%s/results.csv", folder->path);
    snprintf(folder->digest, sizeof folder->digest, "%016" PRIx64, folder->sweep->digest);
    cJSON *ours = nv_sweep_json(folder->sweep);
    cJSON_AddStringToObject(ours, "digest", folder->digest);
    nv_text text = {0};
    nv_write_result(&text, ours, path);

    bool ok = access(results, F_OK) == 0 || nv_output_create(path, &text, error);
    cJSON *saved = read_document(path);
    adopt_other_version(folder, saved, &text);
    ok = ok && (has_text(saved, "digest", folder->digest) || refuse_other_study(folder, saved, ours, error));
    cJSON_Delete(saved);
    cJSON_Delete(ours);
    nv_text_free(&text);
    free(results);
    free(path);
    return ok;
}

void nv_sweep_folder_list(const nv_sweep_folder *folder, nv_strings *paths)
{
    static const char *const names[] = {"sweep.json", "results.csv", "summary.csv", "points"};
    for (size_t i = 0; i < NV_COUNT(names); i++)
        NV_PUSH(*paths, nv_format("%s/%s", folder->path, names[i]));
}

bool nv_sweep_folder_open(nv_sweep_folder *folder, nv_error *error)
{
    char *points = nv_format("%s/points", folder->path);
    bool ok =
        nv_output_folder(folder->path, error) && claim(folder, error) && nv_output_folder(points, error);
    free(points);
    return ok;
}

char *nv_sweep_point_path(const nv_sweep_folder *folder, uint32_t index)
{
    return nv_format("%s/points/%06u.json", folder->path, index);
}

/* A point's file is the kind's own result, with a key "sweep" that ties it to the study. */
static void write_point(const nv_sweep_folder *folder, uint32_t index, const nv_sweep_point *point,
                        nv_text *text)
{
    cJSON *document = point->result ? cJSON_Duplicate(point->result, true) : nv_report_create(FAILURE_FORMAT);
    cJSON *record = cJSON_AddObjectToObject(document, "sweep");
    cJSON_AddStringToObject(record, "digest", folder->digest);
    cJSON_AddNumberToObject(record, "point", index);
    cJSON_AddNumberToObject(record, "exit_status", point->status);
    if (point->failure)
        cJSON_AddStringToObject(record, "error", point->failure);
    nv_config_put(record, "warnings", nv_strings_json(&point->warnings));

    char *path = nv_sweep_point_path(folder, index);
    nv_write_result(text, document, path);
    free(path);
    cJSON_Delete(document);
}

static bool read_record(const cJSON *record, uint32_t index, nv_sweep_point *point)
{
    const cJSON *failure = nv_member(record, "error");
    double status = nv_member(record, "exit_status") ? nv_number(record, "exit_status") : NV_SYSTEM_ERROR;
    if (nv_number(record, "point") != index || !(status >= NV_OK && status <= NV_SYSTEM_ERROR) ||
        !nv_config_all(&(nv_config){.values = record}, "warnings", &point->warnings, &(nv_error){0}))
        return false;
    point->status = (nv_status)status;
    if (point->status != NV_OK)
        point->failure =
            nv_strdup(cJSON_IsString(failure) ? failure->valuestring : "the cause was not recorded");
    return true;
}

bool nv_sweep_point_read(const nv_sweep_folder *folder, uint32_t index, nv_sweep_point *point, bool *found,
                         nv_error *error)
{
    *point = (nv_sweep_point){0};
    char *path = nv_sweep_point_path(folder, index);
    cJSON *document = read_document(path);
    const cJSON *record = nv_member(document, "sweep");
    bool ok = !record || has_text(record, "digest", folder->digest) ||
              nv_fail(error, NV_BAD_INPUT,
                      "%s comes from a different study; delete it, or choose another --output", path);
    *found = ok && record && read_record(record, index, point);
    if (*found && !has_text(document, "format", FAILURE_FORMAT))
        point->result = document;
    else
        cJSON_Delete(document);
    free(path);
    return ok;
}

void nv_sweep_point_free(nv_sweep_point *point)
{
    free(point->failure);
    cJSON_Delete(point->result);
    nv_strings_free(&point->warnings);
    *point = (nv_sweep_point){0};
}

bool nv_sweep_find_pending(const nv_sweep_folder *folder, nv_shard shard, nv_indices *pending,
                           nv_error *error)
{
    bool ok = true;
    for (uint32_t index = shard.rank; ok && index < folder->sweep->point_count; index += shard.count) {
        nv_sweep_point point;
        bool found = false;
        ok = nv_sweep_point_read(folder, index, &point, &found, error);
        /* A job that failed would fail again, but a worker that was killed or ran out of memory may not. */
        if (!found || (point.status != NV_OK && point.status != NV_JOB_FAILED))
            NV_PUSH(*pending, index);
        nv_sweep_point_free(&point);
    }
    return ok;
}

uint32_t nv_sweep_count_absent(const nv_sweep_folder *folder)
{
    uint32_t absent = 0;
    for (uint32_t index = 0; index < folder->sweep->point_count; index++) {
        char *path = nv_sweep_point_path(folder, index);
        absent += access(path, F_OK) != 0;
        free(path);
    }
    return absent;
}

typedef struct {
    const nv_sweep_folder *folder;
    const nv_indices *points;
    uint32_t jobs_each;
    nv_progress progress;
    uint32_t done;
} execution;

static bool work(void *self, uint32_t task, nv_worker *worker, nv_text *output, nv_error *error)
{
    (void)worker;
    const execution *state = self;
    const nv_sweep *sweep = state->folder->sweep;
    uint32_t index = state->points->items[task];
    cJSON *values = nv_sweep_point_config(sweep, index);
    nv_config_put(values, "jobs", cJSON_CreateNumber(state->jobs_each));

    nv_sweep_point point = {0};
    point.result = nv_command_repeat(sweep->kind, &(nv_config){.values = values}, &point.warnings, error);
    bool ok = nv_sweep_check_inputs(sweep, index, error) && point.result;
    cJSON *rows = nv_result_rows(point.result, sweep->kind->rows);
    const char *failure = nv_rows_failure(rows);
    point.status = failure ? NV_JOB_FAILED : NV_OK;
    point.failure = failure ? nv_strdup(failure) : NULL;
    if (ok)
        write_point(state->folder, index, &point, output);
    nv_sweep_point_free(&point);
    cJSON_Delete(rows);
    cJSON_Delete(values);
    return ok;
}

static bool save(void *self, uint32_t task, const nv_text *output, nv_error *error)
{
    execution *state = self;
    char *path = nv_sweep_point_path(state->folder, state->points->items[task]);
    bool ok = nv_output_write(path, output, error);
    free(path);
    nv_progress_report(state->progress, (double)++state->done / state->points->count);
    return ok;
}

static bool save_failure(void *self, uint32_t task, nv_error *error)
{
    const execution *state = self;
    uint32_t index = state->points->items[task];
    nv_error failure = *error;
    *error = (nv_error){0};
    if (!nv_sweep_check_inputs(state->folder->sweep, index, error))
        return false;
    nv_sweep_point point = {.status = failure.status, .failure = failure.message};
    nv_text text = {0};
    write_point(state->folder, index, &point, &text);
    bool ok = save(self, task, &text, error);
    nv_text_free(&text);
    return ok;
}

bool nv_sweep_run(const nv_sweep_folder *folder, const nv_indices *points, uint32_t jobs,
                  nv_progress progress, nv_error *error)
{
    if (points->count == 0)
        return true;
    execution state = {.folder = folder,
                       .points = points,
                       .jobs_each = NV_MAX(jobs / points->count, 1),
                       .progress = progress};
    nv_tasks tasks = {.count = points->count,
                      .jobs = jobs,
                      .self = &state,
                      .work = work,
                      .take_output = save,
                      .take_failure = save_failure};
    return nv_workers_run(&tasks, error);
}
