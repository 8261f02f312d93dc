/* A sweep's points: their names and their configurations, and the document that describes them. */
#include "study/sweep/sweep.h"

#include "report/table.h"
#include "study/saved.h"

#include <ctype.h>
#include <string.h>

const char *nv_sweep_value(const nv_sweep *sweep, uint32_t point, uint32_t axis)
{
    for (uint32_t later = sweep->axes.count - 1; later > axis; later--)
        point /= sweep->axes.items[later].values.count;
    const nv_strings *values = &sweep->axes.items[axis].values;
    return values->items[point % values->count];
}

char *nv_sweep_point_name(const nv_sweep *sweep, uint32_t point)
{
    nv_text name = {0};
    nv_text_add(&name, "point %u (", point);
    for (uint32_t i = 0; i < sweep->axes.count; i++)
        nv_text_add(&name, "%s%s=%s", i > 0 ? ", " : "", sweep->axes.items[i].name,
                    nv_sweep_value(sweep, point, i));
    nv_text_add(&name, ")");
    return name.chars;
}

/* "a+b" is two items, but the plus of "1e+3" is its own. */
static void append_each(cJSON *config, const char *key, const char *items)
{
    size_t start = 0;
    for (size_t end = 0; end == 0 || items[end - 1]; end++) {
        if (items[end] && (items[end] != '+' || isdigit((unsigned char)items[end + 1])))
            continue;
        nv_config_append(config, key,
                         nv_owned_string_json(nv_format("%.*s", (int)(end - start), items + start)));
        start = end + 1;
    }
}

static void apply(const nv_command *kind, const nv_sweep_axis *axis, const char *value, cJSON *config)
{
    const nv_option *option = axis->key ? nv_config_option(kind, axis->key) : NULL;
    bool none = strcmp(value, "none") == 0;
    if (!option) {
        nv_config_append(config, "set", nv_owned_string_json(nv_format("%s=%s", axis->name, value)));
    } else if (nv_sweep_merges(option)) {
        if (!none)
            append_each(config, axis->key, value);
    } else if (option->is_input && none) {
        cJSON_DeleteItemFromObjectCaseSensitive(config, axis->key);
    } else if (option->is_input && axis->origin) {
        nv_config_put(config, axis->key,
                      nv_owned_string_json(nv_resolve_path(nv_json_file(axis->origin), axis->key, value)));
    } else {
        nv_config_put(config, axis->key, cJSON_CreateString(value));
    }
}

cJSON *nv_sweep_point_config(const nv_sweep *sweep, uint32_t point)
{
    cJSON *config = cJSON_Duplicate(sweep->base, true);
    for (uint32_t i = 0; i < sweep->axes.count; i++)
        apply(sweep->kind, &sweep->axes.items[i], nv_sweep_value(sweep, point, i), config);
    return config;
}

static cJSON *names_json(const char *const *names)
{
    cJSON *list = cJSON_CreateArray();
    for (; names && *names; names++)
        cJSON_AddItemToArray(list, cJSON_CreateString(*names));
    return list;
}

cJSON *nv_sweep_json(const nv_sweep *sweep)
{
    cJSON *json = nv_report_create("nvsim-sweep");
    cJSON_AddStringToObject(json, "kind", sweep->kind->name);
    if (sweep->description)
        cJSON_AddStringToObject(json, "description", sweep->description);
    cJSON *config = cJSON_Duplicate(sweep->base, true);
    cJSON_DeleteItemFromObjectCaseSensitive(config, "jobs");
    cJSON_AddItemToObject(json, "config", config);

    cJSON *vary = cJSON_AddArrayToObject(json, "vary");
    for (uint32_t i = 0; i < sweep->axes.count; i++) {
        cJSON *axis = cJSON_CreateObject();
        cJSON_AddStringToObject(axis, "name", sweep->axes.items[i].name);
        nv_config_put(axis, "values", nv_strings_json(&sweep->axes.items[i].values));
        cJSON_AddItemToArray(vary, axis);
    }
    cJSON_AddItemToObject(json, "key_fields", names_json(sweep->kind->key_fields));
    cJSON_AddItemToObject(json, "metric_fields", names_json(sweep->kind->metric_fields));
    return json;
}
