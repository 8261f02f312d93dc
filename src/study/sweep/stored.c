/* Rebuilds a sweep from its folder's sweep.json, and gathers its points. */
#include "study/sweep/stored.h"

#include <stdio.h>
#include <string.h>

static const nv_json *need(const nv_json *object, const char *key, nv_json_type type, nv_error *error)
{
    const nv_json *value = nv_json_need(object, key, error);
    return value && nv_json_expect(value, type, error) ? value : NULL;
}

static bool read_axis(const nv_json *source, nv_sweep *sweep, nv_error *error)
{
    const nv_json *name = need(source, "name", NV_JSON_STRING, error);
    const nv_json *values = name ? need(source, "values", NV_JSON_ARRAY, error) : NULL;
    if (!values)
        return false;
    NV_PUSH(sweep->axes, (nv_sweep_axis){nv_strdup(name->text), .key = nv_strdup(name->text)});
    NV_JSON_EACH (value, values) {
        if (!nv_json_expect(value, NV_JSON_STRING, error))
            return false;
        nv_strings_add(&sweep->axes.items[sweep->axes.count - 1].values, value->text);
    }
    return values->count > 0 || nv_json_fail(values, error, "the list is empty");
}

static bool open_folder(const char *path, nv_stored_sweep *stored, nv_error *error)
{
    nv_sweep *sweep = &stored->sweep;
    *stored = (nv_stored_sweep){.folder = {sweep, .path = path}};
    char *file = nv_format("%s/sweep.json", path);
    const nv_json *root = sweep->file = nv_json_read(file, error);
    free(file);
    const nv_json *digest = NULL, *config = NULL, *axes = NULL;
    uint32_t kind = 0;
    if (!root || !nv_json_check_format(root, "nvsim-sweep", 1, error) ||
        !(digest = need(root, "digest", NV_JSON_STRING, error)) ||
        !(config = need(root, "config", NV_JSON_OBJECT, error)) ||
        !(axes = need(root, "vary", NV_JSON_ARRAY, error)) || !nv_json_need(root, "kind", error) ||
        !nv_json_choice(nv_json_get(root, "kind"), "kind", nv_repeatable_names, &kind, error) ||
        !nv_json_string(nv_json_get(root, "description"), &sweep->description, error))
        return nv_fail_in(error, "%s is not a sweep's folder", path);
    snprintf(stored->folder.digest, sizeof stored->folder.digest, "%s", digest->text);
    sweep->kind = nv_repeatable_commands[kind];
    sweep->base = cJSON_Duplicate(&config->node, true);
    NV_JSON_EACH (axis, axes)
        if (!read_axis(axis, sweep, error))
            return false;
    if (!nv_sweep_count_points(sweep, error))
        return nv_json_fail_in(axes, error);
    uint32_t absent = nv_sweep_count_absent(&stored->folder);
    return absent == 0 ||
           nv_fail(error, NV_BAD_INPUT, "%s lacks %u of its %u points; run the sweep again to finish it",
                   path, absent, sweep->point_count);
}

bool nv_stored_sweep_read(const char *path, nv_stored_sweep *stored, nv_error *error)
{
    return open_folder(path, stored, error) && nv_sweep_gather(&stored->folder, &stored->results, error);
}

void nv_stored_sweep_free(nv_stored_sweep *stored)
{
    cJSON_Delete(stored->results.document);
    nv_strings_free(&stored->results.warnings);
    nv_sweep_free(&stored->sweep);
}

bool nv_stored_sweep_list(const char *path, nv_strings *files, uint32_t *failed_count, nv_error *error)
{
    nv_stored_sweep stored;
    bool ok = open_folder(path, &stored, error);
    *failed_count = 0;
    for (uint32_t index = 0; ok && index < stored.sweep.point_count; index++) {
        nv_sweep_point point;
        bool found = false;
        ok = nv_sweep_point_read(&stored.folder, index, &point, &found, error);
        if (found && point.status != NV_OK)
            ++*failed_count;
        else /* a damaged file is named when it is opened as a baseline */
            NV_PUSH(*files, nv_sweep_point_path(&stored.folder, index));
        nv_sweep_point_free(&point);
    }
    nv_stored_sweep_free(&stored);
    return ok;
}
