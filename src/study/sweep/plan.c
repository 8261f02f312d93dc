/* Reads a sweep from a study file and from options. */
#include "study/sweep/sweep.h"

#include "base/units.h"
#include "study/saved.h"

#include <string.h>
#include <sys/stat.h>

#define STUDY_FORMAT "nvsim-study"

static const char *const study_keys[] = {"format", "version", "description", "kind", "vary", NULL};

bool nv_is_study_file(const char *path)
{
    struct stat found;
    nv_error ignored;
    if (stat(path, &found) != 0 || !S_ISREG(found.st_mode))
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
static char *key_of(const char *name)
{
    static const char *const synonyms[][2] = {
        {"size", "sizes"}, {"algorithm", "algo"}, {"protocol", "proto"}};
    char *key = nv_format("%.*s", (int)strcspn(name, "="), name);
    for (char *dash; (dash = strchr(key, '-'));)
        *dash = '_';
    for (size_t i = 0; i < NV_COUNT(synonyms); i++) {
        if (strcmp(key, synonyms[i][0]) == 0) {
            free(key);
            return nv_strdup(synonyms[i][1]);
        }
    }
    return key;
}

static bool is_key(const nv_study_kind *kind, const char *name)
{
    char *key = key_of(name);
    bool listed = nv_is_listed(kind->keys, key);
    free(key);
    return listed;
}

static uint32_t count_keys_used(const nv_study_kind *kind, const nv_json *file, const nv_config *options)
{
    uint32_t count = 0;
    const nv_json *varied = nv_json_get(file, "vary");
    for (const char *const *key = kind->keys; *key; key++)
        count += nv_json_get(file, *key) || nv_json_get(varied, *key) || nv_config_find(options, *key);
    const cJSON *assignments = nv_config_find(options, "vary");
    for (const cJSON *item = assignments ? assignments->child : NULL; item; item = item->next)
        count += cJSON_IsString(item) && is_key(kind, item->valuestring);
    return count;
}

/* Unless it is named, the kind is the first of those that take the most of the options used. */
static bool choose_kind(nv_sweep *sweep, const nv_config *options, nv_error *error)
{
    sweep->kind = nv_study_kinds[0];
    for (const nv_study_kind *const *other = nv_study_kinds; *other; other++)
        if (count_keys_used(*other, sweep->file, options) >
            count_keys_used(sweep->kind, sweep->file, options))
            sweep->kind = *other;
    uint32_t kind = NV_NONE;
    if (!nv_json_choice(nv_json_get(sweep->file, "kind"), "kind", nv_study_names, &kind, error) ||
        !nv_config_choice(options, "kind", nv_study_names, &kind, error))
        return false;
    if (kind != NV_NONE)
        sweep->kind = nv_study_kinds[kind];
    return true;
}

static bool check_file_keys(const nv_sweep *sweep, nv_error *error)
{
    NV_ARRAY(const char *) keys = {0};
    for (const char *const *key = study_keys; *key; key++)
        NV_PUSH(keys, *key);
    for (const char *const *key = sweep->kind->keys; *key; key++)
        NV_PUSH(keys, *key);
    NV_PUSH(keys, NULL);
    bool ok = nv_json_check_keys(sweep->file, keys.items, error);
    free(keys.items);
    return ok;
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
    if (!check_file_keys(sweep, error) ||
        !nv_json_string(nv_json_get(sweep->file, "description"), &sweep->description, error))
        return false;
    for (const nv_json *member = nv_json_first(sweep->file); member; member = nv_json_next(member)) {
        if (strcmp(member->key, "set") == 0 && member->type == NV_JSON_OBJECT) {
            if (!add_settings_object(member, sweep->base, error))
                return false;
        } else if (nv_is_listed(sweep->kind->keys, member->key)) {
            cJSON_AddItemToObject(sweep->base, member->key, nv_json_to_cjson(member));
        }
    }
    nv_resolve_paths(sweep->base, nv_json_file(sweep->file));
    return true;
}

/* Points add to these lists, so each is made a list even if it is empty. */
static bool merge_list(nv_sweep *sweep, const nv_config *options, const char *key, nv_error *error)
{
    nv_config from_file = {.values = sweep->base, .origin = sweep->file};
    nv_strings items = {0};
    bool ok = nv_config_all(&from_file, key, &items, error) && nv_config_all(options, key, &items, error);
    if (nv_is_listed(sweep->kind->keys, key))
        nv_config_add_strings(sweep->base, key, &items);
    nv_strings_free(&items);
    return ok;
}

static bool read_option_base(nv_sweep *sweep, const nv_config *options, nv_error *error)
{
    for (const cJSON *option = options->values->child; option; option = option->next) {
        const char *key = option->string;
        if (nv_is_listed(study_keys, key))
            continue;
        if (!nv_is_listed(sweep->kind->keys, key))
            return nv_config_fail(options, key, error,
                                  "the points of this sweep are 'nvsim %s', which has no such option",
                                  sweep->kind->name);
        if (strcmp(key, "set") != 0 && strcmp(key, "fault") != 0)
            nv_config_put(sweep->base, key, cJSON_Duplicate(option, true));
    }
    return merge_list(sweep, options, "set", error) && merge_list(sweep, options, "fault", error);
}

static nv_sweep_axis create_axis(const nv_study_kind *kind, const char *name, const nv_json *origin)
{
    return (nv_sweep_axis){
        .name = nv_strdup(name), .key = is_key(kind, name) ? key_of(name) : NULL, .origin = origin};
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

static bool check_values(const nv_sweep_axis *axis, nv_error *error)
{
    if (varies(axis, "jobs"))
        return nv_fail(error, NV_BAD_INPUT, "results do not depend on the number of workers; use -j");
    if (axis->values.count == 0)
        return nv_fail(error, NV_BAD_INPUT, "the list of values is empty");
    nv_map seen = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < axis->values.count; i++) {
        uint64_t hash = nv_digest_text(0, axis->values.items[i]);
        ok = nv_map_get(&seen, hash) == NV_NONE ||
             nv_fail(error, NV_BAD_INPUT, "'%s' is listed twice", axis->values.items[i]);
        nv_map_put(&seen, hash, i);
    }
    nv_map_free(&seen);
    return ok;
}

/* "gpus=2,4,8" means so many GPUs: nobody sweeps collectives over one GPU at a time. */
static void read_gpus_as_counts(nv_sweep_axis *axis, const nv_study_kind *kind)
{
    if (!varies(axis, "gpus") || !nv_is_listed(kind->keys, "ngpus"))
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
    ok = ok && (nv_sweep_add_item(axis->key, whole, &axis->values, error) || nv_json_fail_in(item, error));
    nv_text_free(&value);
    return ok;
}

static bool add_file_values(nv_sweep_axis *axis, const nv_json *values, nv_error *error)
{
    const char *list = NULL;
    if (values->type != NV_JSON_ARRAY)
        return nv_json_scalar(values, &list, error) &&
               (nv_sweep_add_values(axis->key, list, &axis->values, error) || nv_json_fail_in(values, error));
    for (const nv_json *item = nv_json_first(values); item; item = nv_json_next(item))
        if (!add_file_item(axis, item, error))
            return false;
    return true;
}

static bool read_file_axes(nv_sweep *sweep, nv_error *error)
{
    const nv_json *vary = nv_json_get(sweep->file, "vary");
    if (!nv_json_expect(vary, NV_JSON_OBJECT, error))
        return false;
    for (const nv_json *member = nv_json_first(vary); member; member = nv_json_next(member)) {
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
    bool ok = nv_sweep_add_values(axis.key, list, &axis.values, error);
    if (!ok)
        free_axis(&axis);
    return (ok && add_axis(sweep, &axis, error)) || nv_fail_in(error, "--vary %s", name);
}

static bool read_option_axes(nv_sweep *sweep, const nv_config *options, nv_error *error)
{
    nv_strings assignments = {0};
    bool ok = nv_config_all(options, "vary", &assignments, error);
    for (uint32_t i = 0; ok && i < assignments.count; i++)
        ok = read_option_axis(sweep, assignments.items[i], error);
    nv_strings_free(&assignments);
    return ok;
}

static bool count_points(nv_sweep *sweep, nv_error *error)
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
    if (points > NV_SWEEP_MAX_POINTS)
        return nv_fail(error, NV_BAD_INPUT,
                       "the sweep has %.15g points, over the limit of %d; vary less at once", points,
                       NV_SWEEP_MAX_POINTS);
    sweep->point_count = (uint32_t)points;
    sweep->seed_count = varies(&axes[count - 1], "seed") ? axes[count - 1].values.count : 1;
    return true;
}

bool nv_sweep_plan(const char *study_path, const nv_config *options, nv_sweep *sweep, nv_error *error)
{
    *sweep = (nv_sweep){.base = cJSON_CreateObject()};
    if (study_path) {
        sweep->file = nv_json_read(study_path, error);
        if (!sweep->file || !nv_json_expect(sweep->file, NV_JSON_OBJECT, error) ||
            !nv_json_check_format(sweep->file, STUDY_FORMAT, 1, error))
            return false;
    }
    return choose_kind(sweep, options, error) &&
           (!sweep->file || (read_file_base(sweep, error) && read_file_axes(sweep, error))) &&
           read_option_base(sweep, options, error) && read_option_axes(sweep, options, error) &&
           count_points(sweep, error);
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
