/* Reads a sweep from a study file and from options. */
#include "study/sweep/sweep.h"

#include "base/intern.h"
#include "base/limits.h"
#include "base/text/file.h"
#include "study/saved.h"

#include <string.h>

#define STUDY_FORMAT "nvsim-study"

static const char *const study_keys[] = {"format", "version", "description", "kind", "vary", NULL};

bool nv_is_study_file(const char *path)
{
    nv_error ignored;
    if (!nv_is_inline_json(path) && !nv_is_regular_file(path))
        return false;
    nv_json *root = nv_json_read(path, &ignored);
    if (!root)
        return true;
    const nv_json *format = nv_json_get(root, "format");
    bool is_study = format ? strcmp(format->text, STUDY_FORMAT) == 0
                           : nv_json_get(root, "vary") || nv_json_get(root, "topology");
    nv_json_free(root);
    return is_study;
}

/* `name` may go on with "=VALUES". For the caller to free. */
static char *key_of(const nv_command *kind, const char *name)
{
    static const char *const synonyms[][2] = {
        {"size", "sizes"}, {"algorithm", "algo"}, {"protocol", "proto"}};
    char *key = nv_format("%.*s", (int)strcspn(name, "="), name);
    for (char *dash; (dash = strchr(key, '-'));)
        *dash = '_';
    for (size_t i = 0; i < NV_COUNT(synonyms); i++) {
        if (strcmp(key, synonyms[i][0]) == 0 && !nv_config_option(kind, key)) {
            free(key);
            return nv_strdup(synonyms[i][1]);
        }
    }
    return key;
}

static bool is_key(const nv_command *kind, const char *name)
{
    char *key = key_of(kind, name);
    bool listed = nv_config_option(kind, key) != NULL;
    free(key);
    return listed;
}

static uint32_t count_keys_used(const nv_command *kind, const nv_json *file, const nv_sweep_request *request,
                                const nv_config *options)
{
    uint32_t count = 0;
    const nv_json *varied = nv_json_get(file, "vary");
    NV_EACH_OPTION (option, kind->groups) {
        const char *key = option->key;
        count += nv_config_option(kind, key) &&
                 (nv_json_get(file, key) || nv_json_get(varied, key) || nv_config_find(options, key));
    }
    for (uint32_t i = 0; i < request->vary.count; i++)
        count += is_key(kind, request->vary.items[i]);
    return count;
}

/* Unless it is named, the kind is the first of those that take the most of the options used. */
static bool choose_kind(nv_sweep *sweep, const nv_sweep_request *request, const nv_config *options,
                        nv_error *error)
{
    uint32_t kind = 0;
    for (uint32_t other = 1; nv_repeatable_commands[other]; other++)
        if (count_keys_used(nv_repeatable_commands[other], sweep->file, request, options) >
            count_keys_used(nv_repeatable_commands[kind], sweep->file, request, options))
            kind = other;
    if (!nv_json_choice(nv_json_get(sweep->file, "kind"), "kind", nv_repeatable_names, &kind, error))
        return false;
    sweep->kind = nv_repeatable_commands[request->kind != NV_NONE ? request->kind : kind];
    return true;
}

/* A number is spelled one way, so that 50 and 50.0 make the same study. */
static bool add_scalar(const nv_json *value, nv_text *text, nv_error *error)
{
    const char *written = NULL;
    if (!nv_json_scalar(value, &written, error))
        return false;
    nv_text_add(text, "%s", value->type == NV_JSON_NUMBER ? nv_show_number(value->number).text : written);
    return true;
}

/* Settings may also be written as in a topology file, as an object. */
static bool add_settings_object(const nv_json *object, cJSON *base, nv_error *error)
{
    cJSON *list = cJSON_AddArrayToObject(base, "set");
    bool ok = true;
    for (const nv_json *member = nv_json_first(object); ok && member; member = nv_json_next(member)) {
        if (nv_json_is_remark(member))
            continue;
        nv_text setting = {0};
        nv_text_add(&setting, "%s=", member->key);
        ok = add_scalar(member, &setting, error);
        cJSON_AddItemToArray(list, cJSON_CreateString(setting.chars));
        nv_text_free(&setting);
    }
    return ok;
}

static bool read_file_base(nv_sweep *sweep, nv_error *error)
{
    if (!nv_check_config_keys(sweep->kind, sweep->file, study_keys, error) ||
        !nv_json_string(nv_json_get(sweep->file, "description"), &sweep->description, error))
        return false;
    NV_JSON_EACH (member, sweep->file) {
        if (strcmp(member->key, "set") == 0 && member->type == NV_JSON_OBJECT) {
            if (!add_settings_object(member, sweep->base, error))
                return false;
        } else if (nv_config_option(sweep->kind, member->key)) {
            cJSON_AddItemToObject(sweep->base, member->key, cJSON_Duplicate(&member->node, true));
        }
    }
    nv_resolve_paths(sweep->base, nv_json_file(sweep->file));
    return true;
}

bool nv_sweep_merges(const nv_option *option)
{
    return option->type && option->type->form == NV_TAKES_EACH_VALUE && !option->is_input;
}

static bool merge_list(nv_sweep *sweep, const nv_config *options, const nv_option *option, nv_error *error)
{
    nv_config from_file = {.values = sweep->base, .origin = sweep->file};
    nv_strings items = {0};
    bool ok = nv_config_all(&from_file, option->key, &items, error) &&
              nv_config_all(options, option->key, &items, error);
    if (items.count > 0 || option->saved == NV_SAVED_ALWAYS)
        nv_config_put(sweep->base, option->key, nv_strings_json(&items));
    nv_strings_free(&items);
    return ok;
}

static bool read_option_base(nv_sweep *sweep, const nv_config *options, nv_error *error)
{
    for (const cJSON *given = options->values->child; given; given = given->next) {
        const nv_option *option = nv_config_option(sweep->kind, given->string);
        if (!option)
            return nv_config_fail(options, given->string, error,
                                  "the points of this sweep are 'nvsim %s', which has no such option",
                                  sweep->kind->name);
        if (!nv_sweep_merges(option))
            nv_config_put(sweep->base, option->key, cJSON_Duplicate(given, true));
    }
    NV_EACH_OPTION (option, sweep->kind->groups)
        if (nv_sweep_merges(option) && !merge_list(sweep, options, option, error))
            return false;
    return true;
}

static nv_sweep_axis create_axis(const nv_command *kind, const char *name, const nv_json *origin)
{
    return (nv_sweep_axis){
        .name = nv_strdup(name), .key = is_key(kind, name) ? key_of(kind, name) : NULL, .origin = origin};
}

static void free_axis(nv_sweep_axis *axis)
{
    free(axis->name);
    free(axis->key);
    nv_strings_free(&axis->values);
}

static bool varies(const nv_sweep_axis *axis, const char *key)
{
    return axis->key && strcmp(axis->key, key) == 0;
}

/* What the axis's values are meant for. A topology's variable may share its name with another command's
 * option. */
static const char *key_or_path(const nv_sweep_axis *axis)
{
    return strchr(axis->name, '.') ? axis->name : axis->key;
}

static bool check_values(const nv_sweep_axis *axis, nv_error *error)
{
    if (varies(axis, "jobs"))
        return nv_fail(error, NV_BAD_INPUT, "results do not depend on the number of workers; use -j");
    if (axis->values.count == 0)
        return nv_fail(error, NV_BAD_INPUT, "the list of values is empty");
    nv_interner seen = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < axis->values.count; i++) {
        const char *value = axis->values.items[i];
        ok = nv_intern(&seen, value, strlen(value)) == i ||
             nv_fail(error, NV_BAD_INPUT, "'%s' is listed twice", value);
    }
    nv_interner_free(&seen);
    return ok;
}

/* "gpus=2,4,8" means so many GPUs: nobody sweeps collectives over one GPU at a time. */
static void read_gpus_as_counts(nv_sweep_axis *axis, const nv_command *kind)
{
    if (!varies(axis, "gpus") || !nv_config_option(kind, "ngpus"))
        return;
    for (uint32_t i = 0; i < axis->values.count; i++)
        if (axis->values.items[i][strspn(axis->values.items[i], "0123456789")])
            return;
    free(axis->key);
    axis->key = nv_strdup("ngpus");
}

/* Takes the axis, whatever the outcome. One given as an option replaces the file's of the same name. */
static bool add_axis(nv_sweep *sweep, nv_sweep_axis *axis, nv_error *error)
{
    read_gpus_as_counts(axis, sweep->kind);
    bool ok = check_values(axis, error);
    for (uint32_t i = 0; i < sweep->axes.count; i++) {
        nv_sweep_axis *earlier = &sweep->axes.items[i];
        if (strcmp(earlier->name, axis->name) != 0 && !(axis->key && varies(earlier, axis->key)))
            continue;
        bool replaces = earlier->origin && !axis->origin;
        free_axis(earlier);
        *earlier = *axis;
        return ok && (replaces || nv_fail(error, NV_BAD_INPUT, "it is varied twice; join the two lists"));
    }
    NV_PUSH(sweep->axes, *axis);
    return ok;
}

/* A list inside the list is one value: faults that strike together, or several GPUs or sizes. */
static bool add_file_item(nv_sweep_axis *axis, const nv_json *item, nv_error *error)
{
    bool is_list = item->type == NV_JSON_ARRAY;
    nv_text value = {0};
    bool ok = true;
    for (const nv_json *part = is_list ? nv_json_first(item) : item; ok && part;
         part = is_list ? nv_json_next(part) : NULL) {
        if (value.length > 0)
            nv_text_add(&value, "%s", varies(axis, "fault") ? "+" : ",");
        ok = add_scalar(part, &value, error);
    }
    const char *whole = is_list && item->count == 0 && varies(axis, "fault") ? "none" : nv_text_get(&value);
    ok = ok &&
         (nv_sweep_add_item(key_or_path(axis), whole, &axis->values, error) || nv_json_fail_in(item, error));
    nv_text_free(&value);
    return ok;
}

static bool add_file_values(nv_sweep_axis *axis, const nv_json *values, nv_error *error)
{
    const char *list = NULL;
    if (values->type != NV_JSON_ARRAY)
        return nv_json_scalar(values, &list, error) &&
               (nv_sweep_add_values(key_or_path(axis), list, &axis->values, error) ||
                nv_json_fail_in(values, error));
    NV_JSON_EACH (item, values)
        if (!add_file_item(axis, item, error))
            return false;
    return true;
}

static bool read_file_axes(nv_sweep *sweep, nv_error *error)
{
    const nv_json *vary = nv_json_get(sweep->file, "vary");
    if (!nv_json_expect(vary, NV_JSON_OBJECT, error))
        return false;
    NV_JSON_EACH (member, vary) {
        if (nv_json_is_remark(member))
            continue;
        nv_sweep_axis axis = create_axis(sweep->kind, member->key, member);
        if (!add_file_values(&axis, member, error)) {
            free_axis(&axis);
            return false;
        }
        if (!add_axis(sweep, &axis, error))
            return nv_json_fail_in(member, error);
    }
    return true;
}

static bool read_option_axis(nv_sweep *sweep, char *assignment, nv_error *error)
{
    char *list = assignment;
    const char *name = strsep(&list, "=");
    if (!list || !*name)
        return nv_fail(error, NV_BAD_INPUT,
                       "--vary: '%s' is not NAME=VALUES, such as nvlink.generation=4,5,6",
                       list ? list : name);
    nv_sweep_axis axis = create_axis(sweep->kind, name, NULL);
    bool ok = nv_sweep_add_values(key_or_path(&axis), list, &axis.values, error);
    if (!ok)
        free_axis(&axis);
    return (ok && add_axis(sweep, &axis, error)) || nv_fail_in(error, "--vary %s", name);
}

static bool read_option_axes(nv_sweep *sweep, const nv_strings *assignments, nv_error *error)
{
    bool ok = true;
    for (uint32_t i = 0; ok && i < assignments->count; i++) {
        char *assignment = nv_strdup(assignments->items[i]);
        ok = read_option_axis(sweep, assignment, error);
        free(assignment);
    }
    return ok;
}

bool nv_sweep_count_points(nv_sweep *sweep, nv_error *error)
{
    nv_sweep_axis *axes = sweep->axes.items;
    uint32_t count = sweep->axes.count;
    if (count == 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "nothing is varied; add --vary NAME=A,B,C, or \"vary\" to the study");
    double points = 1;
    for (uint32_t i = 0; i < count; i++) {
        if (varies(&axes[i], "seed") && i + 1 < count) {
            nv_sweep_axis seed = axes[i];
            axes[i] = axes[i + 1];
            axes[i + 1] = seed;
        }
        points *= axes[i].values.count;
    }
    if (points > NV_MAX_SWEEP_POINTS)
        return nv_fail(error, NV_BAD_INPUT,
                       "the sweep has %.15g points, over the limit of %d; vary less at once", points,
                       NV_MAX_SWEEP_POINTS);
    sweep->point_count = (uint32_t)points;
    sweep->seed_count = varies(&axes[count - 1], "seed") ? axes[count - 1].values.count : 1;
    return true;
}

bool nv_sweep_plan(const nv_sweep_request *request, const nv_config *options, nv_sweep *sweep,
                   nv_error *error)
{
    *sweep = (nv_sweep){.base = cJSON_CreateObject()};
    if (request->path) {
        sweep->file = nv_json_read(request->path, error);
        if (!sweep->file || !nv_json_expect(sweep->file, NV_JSON_OBJECT, error) ||
            !nv_json_check_format(sweep->file, STUDY_FORMAT, 1, error))
            return false;
    }
    return choose_kind(sweep, request, options, error) &&
           (!sweep->file || (read_file_base(sweep, error) && read_file_axes(sweep, error))) &&
           read_option_base(sweep, options, error) && read_option_axes(sweep, &request->vary, error) &&
           nv_sweep_count_points(sweep, error);
}

void nv_sweep_free(nv_sweep *sweep)
{
    for (uint32_t i = 0; i < sweep->axes.count; i++)
        free_axis(&sweep->axes.items[i]);
    free(sweep->axes.items);
    free(sweep->input_hashes);
    cJSON_Delete(sweep->base);
    nv_json_free(sweep->file);
    *sweep = (nv_sweep){0};
}
