#include "base/option/config.h"

#include "base/text/suggest.h"
#include "base/units.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

cJSON *nv_json_to_cjson(const nv_json *value)
{
    switch (value->type) {
    case NV_JSON_NULL:
        return cJSON_CreateNull();
    case NV_JSON_FLAG:
        return cJSON_CreateBool(value->number != 0);
    case NV_JSON_NUMBER:
        return cJSON_CreateNumber(value->number);
    case NV_JSON_STRING:
        return cJSON_CreateString(value->text);
    default:
        break;
    }
    cJSON *copy = value->type == NV_JSON_OBJECT ? cJSON_CreateObject() : cJSON_CreateArray();
    for (uint32_t i = 0; i < value->count; i++) {
        const nv_json *item = &value->items[i];
        if (item->key)
            cJSON_AddItemToObject(copy, item->key, nv_json_to_cjson(item));
        else
            cJSON_AddItemToArray(copy, nv_json_to_cjson(item));
    }
    return copy;
}

const cJSON *nv_config_find(const nv_config *config, const char *key)
{
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(config->values, key);
    return cJSON_IsNull(value) ? NULL : value;
}

bool nv_config_fail_in(const nv_config *config, const char *key, nv_error *error)
{
    const nv_json *written = nv_json_get(config->origin, key);
    if (written)
        return nv_json_fail_in(written, error);
    char option[64];
    snprintf(option, sizeof option, "--%s", key);
    for (char *underscore; (underscore = strchr(option, '_'));)
        *underscore = '-';
    return nv_fail_in(error, "%s", option);
}

bool nv_config_fail(const nv_config *config, const char *key, nv_error *error, const char *format, ...)
{
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    nv_fail(error, NV_BAD_INPUT, "%s", message);
    return nv_config_fail_in(config, key, error);
}

/* A value as it would be typed, so that one set of parsers reads both forms. `text` is NULL if absent. */
typedef struct {
    const char *text;
    nv_shown number;
} typed_value;

static bool as_typed(const cJSON *value, typed_value *typed, nv_error *error)
{
    typed->text = NULL;
    if (cJSON_IsString(value)) {
        typed->text = value->valuestring;
    } else if (cJSON_IsBool(value)) {
        typed->text = cJSON_IsTrue(value) ? "true" : "false";
    } else if (cJSON_IsNumber(value)) {
        typed->number = nv_show_number(value->valuedouble);
        typed->text = typed->number.text;
    } else if (value) {
        return nv_fail(error, NV_BAD_INPUT, "expected a single value, not a list, an object or null");
    }
    return true;
}

bool nv_config_flag(const nv_config *config, const char *key, bool *value, nv_error *error)
{
    typed_value typed;
    return (as_typed(nv_config_find(config, key), &typed, error) &&
            (!typed.text || nv_parse_flag(typed.text, value, error))) ||
           nv_config_fail_in(config, key, error);
}

bool nv_config_text(const nv_config *config, const char *key, const char **value, nv_error *error)
{
    const cJSON *found = nv_config_find(config, key);
    if (found && !cJSON_IsString(found))
        return nv_config_fail(config, key, error, "expected text in quotes");
    if (found)
        *value = found->valuestring;
    return true;
}

bool nv_config_choice(const nv_config *config, const char *key, const char *const *choices, uint32_t *value,
                      nv_error *error)
{
    typed_value typed;
    return (as_typed(nv_config_find(config, key), &typed, error) &&
            (!typed.text || nv_parse_choice(typed.text, "value", choices, value, error))) ||
           nv_config_fail_in(config, key, error);
}

static bool read_whole(const nv_config *config, const char *key, uint64_t min, uint64_t max, uint64_t *value,
                       nv_error *error)
{
    typed_value typed;
    return (as_typed(nv_config_find(config, key), &typed, error) &&
            (!typed.text || nv_parse_count(typed.text, min, max, value, error))) ||
           nv_config_fail_in(config, key, error);
}

bool nv_config_count(const nv_config *config, const char *key, uint32_t min, uint32_t max, uint32_t *value,
                     nv_error *error)
{
    uint64_t wide = *value;
    bool ok = read_whole(config, key, min, max, &wide, error);
    *value = (uint32_t)wide;
    return ok;
}

bool nv_config_whole(const nv_config *config, const char *key, uint64_t *value, nv_error *error)
{
    return read_whole(config, key, 0, NV_CONFIG_MAX_WHOLE, value, error);
}

static bool read_quantity(const nv_config *config, const char *key,
                          bool (*parse)(const char *, double *, nv_error *), double *value, nv_error *error)
{
    typed_value typed;
    return (as_typed(nv_config_find(config, key), &typed, error) &&
            (!typed.text || parse(typed.text, value, error))) ||
           nv_config_fail_in(config, key, error);
}

bool nv_config_number(const nv_config *config, const char *key, double min, double max, double *value,
                      nv_error *error)
{
    if (!read_quantity(config, key, nv_parse_number, value, error))
        return false;
    if (nv_config_find(config, key) && (*value < min || *value > max))
        return nv_config_fail(config, key, error, "%g is out of range; use %g to %g", *value, min, max);
    return true;
}

bool nv_config_percent(const nv_config *config, const char *key, double *share, nv_error *error)
{
    return read_quantity(config, key, nv_parse_percent, share, error);
}

bool nv_config_seconds(const nv_config *config, const char *key, double *seconds, nv_error *error)
{
    return read_quantity(config, key, nv_parse_long_time, seconds, error);
}

bool nv_config_size(const nv_config *config, const char *key, uint64_t *size_bytes, nv_error *error)
{
    typed_value typed;
    return (as_typed(nv_config_find(config, key), &typed, error) &&
            (!typed.text || nv_parse_size(typed.text, size_bytes, error))) ||
           nv_config_fail_in(config, key, error);
}

bool nv_config_all(const nv_config *config, const char *key, nv_strings *items, nv_error *error)
{
    const cJSON *found = nv_config_find(config, key);
    bool is_list = cJSON_IsArray(found);
    for (const cJSON *item = is_list ? found->child : found; item; item = is_list ? item->next : NULL) {
        typed_value typed;
        if (!as_typed(item, &typed, error))
            return nv_config_fail_in(config, key, error);
        nv_strings_add(items, typed.text);
    }
    return true;
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        text[--length] = '\0';
    return text;
}

bool nv_config_list(const nv_config *config, const char *key, nv_strings *items, nv_error *error)
{
    nv_strings values = {0};
    bool ok = nv_config_all(config, key, &values, error);
    if (ok && values.count == 0 && nv_config_find(config, key))
        ok = nv_config_fail(config, key, error, "the list is empty");
    for (uint32_t i = 0; ok && i < values.count; i++) {
        for (char *rest = values.items[i]; ok && rest;) {
            const char *item = trim(strsep(&rest, ","));
            nv_strings_add(items, item);
            ok =
                *item || nv_config_fail(config, key, error, "an item of the list is empty; check its commas");
        }
    }
    nv_strings_free(&values);
    return ok;
}

bool nv_config_choices(const nv_config *config, const char *key, const char *const *choices,
                       nv_indices *values, nv_error *error)
{
    nv_strings items = {0};
    bool ok = nv_config_list(config, key, &items, error);
    for (uint32_t i = 0; ok && i < items.count; i++) {
        uint32_t choice = 0;
        ok = nv_parse_choice(items.items[i], "value", choices, &choice, error) ||
             nv_config_fail_in(config, key, error);
        NV_PUSH(*values, choice);
    }
    nv_strings_free(&items);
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

void nv_config_add_strings(cJSON *object, const char *key, const nv_strings *strings)
{
    cJSON *list = cJSON_CreateArray();
    for (uint32_t i = 0; i < strings->count; i++)
        cJSON_AddItemToArray(list, cJSON_CreateString(strings->items[i]));
    nv_config_put(object, key, list);
}
