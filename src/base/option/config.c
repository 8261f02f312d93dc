/* Finds, lists and sets the values of a configuration, and places errors at its keys. */
#include "base/option/config.h"

#include "base/text/lines.h"

#include <stdio.h>
#include <string.h>

nv_shown nv_flag_name(const char *key)
{
    nv_shown name;
    snprintf(name.text, sizeof name.text, "%s", key);
    for (char *underscore; (underscore = strchr(name.text, '_'));)
        *underscore = '-';
    return name;
}

const cJSON *nv_config_find(const nv_config *config, const char *key)
{
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(config->values, key);
    return cJSON_IsNull(value) ? NULL : value;
}

bool nv_config_fail_in(const nv_config *config, const char *key, nv_error *error)
{
    const nv_json *written = nv_json_get(config->origin, key);
    return written ? nv_json_fail_in(written, error) : nv_fail_in(error, "--%s", nv_flag_name(key).text);
}

bool nv_config_all(const nv_config *config, const char *key, nv_strings *items, nv_error *error)
{
    const cJSON *found = nv_config_find(config, key);
    bool is_list = cJSON_IsArray(found);
    for (const cJSON *item = is_list ? found->child : found; item; item = is_list ? item->next : NULL) {
        if (cJSON_IsString(item))
            nv_strings_add(items, item->valuestring);
        else if (cJSON_IsBool(item))
            nv_strings_add(items, cJSON_IsTrue(item) ? "true" : "false");
        else if (cJSON_IsNumber(item))
            nv_strings_add(items, nv_show_number(item->valuedouble).text);
        else
            return nv_config_fail(config, key, error, NV_CONFIG_NOT_SINGLE);
    }
    return true;
}

bool nv_config_list(const nv_config *config, const char *key, nv_strings *items, nv_error *error)
{
    nv_strings values = {0};
    bool ok = nv_config_all(config, key, &values, error);
    if (ok && values.count == 0 && nv_config_find(config, key))
        ok = nv_config_fail(config, key, error, "the list is empty");
    for (uint32_t i = 0; ok && i < values.count; i++) {
        for (char *rest = values.items[i]; ok && rest;) {
            const char *item = nv_trim(strsep(&rest, ","));
            nv_strings_add(items, item);
            ok =
                *item || nv_config_fail(config, key, error, "an item of the list is empty; check its commas");
        }
    }
    nv_strings_free(&values);
    return ok;
}

void nv_config_put(cJSON *object, const char *key, cJSON *value)
{
    if (cJSON_GetObjectItemCaseSensitive(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
    else
        cJSON_AddItemToObject(object, key, value);
}

void nv_config_append(cJSON *object, const char *key, cJSON *value)
{
    cJSON *list = cJSON_GetObjectItemCaseSensitive(object, key);
    cJSON_AddItemToArray(list ? list : cJSON_AddArrayToObject(object, key), value);
}

cJSON *nv_strings_json(const nv_strings *strings)
{
    cJSON *list = cJSON_CreateArray();
    for (uint32_t i = 0; i < strings->count; i++)
        cJSON_AddItemToArray(list, cJSON_CreateString(strings->items[i]));
    return list;
}

cJSON *nv_owned_string_json(char *text)
{
    cJSON *string = cJSON_CreateString(text);
    free(text);
    return string;
}
