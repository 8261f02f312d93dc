/* Reads, saves and releases a struct of options by its table. */
#include "base/option/option.h"

#include <assert.h>

const nv_option *nv_option_find(nv_option_table table, const char *key)
{
    NV_EACH_OPTION (option, table) {
        size_t same = 0;
        while (key[same] && (key[same] == '-' ? '_' : key[same]) == option->key[same])
            same++;
        if (!key[same] && !option->key[same])
            return option;
    }
    return NULL;
}

static bool split_value(const nv_option *option, const nv_config *config, nv_strings *texts, nv_error *error)
{
    const cJSON *value = nv_config_find(config, option->key);
    nv_option_form form = option->type->form;
    if (form == NV_TAKES_STRING && !cJSON_IsString(value))
        return nv_config_fail(config, option->key, error, "expected text in quotes");
    if (form == NV_TAKES_ONE && cJSON_IsArray(value))
        return nv_config_fail(config, option->key, error, NV_CONFIG_NOT_SINGLE);
    if (form != NV_TAKES_EACH_ITEM && form != NV_TAKES_LIST)
        return nv_config_all(config, option->key, texts, error);
    if (!nv_config_list(config, option->key, texts, error))
        return false;
    if (form == NV_TAKES_LIST) {
        char *list = nv_strings_join(texts, ",");
        nv_strings_free(texts);
        NV_PUSH(*texts, list);
    }
    return true;
}

static bool read_value(const nv_option *option, const nv_config *config, void *field, nv_error *error)
{
    nv_strings texts = {0};
    bool ok = split_value(option, config, &texts, error);
    for (uint32_t i = 0; ok && option->type->parse && i < texts.count; i++)
        ok = option->type->parse(option, texts.items[i], field, error) ||
             nv_config_fail_in(config, option->key, error);
    nv_strings_free(&texts);
    return ok || (option->hint && nv_fail(error, NV_BAD_INPUT, "%s (%s)", error->message, option->hint));
}

static void read_default(const nv_option *option, void *field)
{
    if (!option->by_default)
        return;
    cJSON *values = cJSON_CreateObject();
    cJSON_AddStringToObject(values, option->key, option->by_default);
    bool valid = read_value(option, &(nv_config){.values = values}, field, &(nv_error){0});
    assert(valid);
    cJSON_Delete(values);
}

static bool is_changed(const nv_option *option, const void *options)
{
    void *usual = nv_alloc(1, option->field_bytes);
    read_default(option, usual);
    cJSON *before = option->type->save(option, usual);
    cJSON *after = option->type->save(option, (const char *)options + option->offset);
    bool changed = !cJSON_Compare(before, after, true);
    cJSON_Delete(before);
    cJSON_Delete(after);
    if (option->type->release)
        option->type->release(usual);
    free(usual);
    return changed;
}

static bool read_option(const nv_option *option, const nv_config *config, void *field, nv_error *error)
{
    assert(option->field_bytes == option->type->field_bytes);
    if (!nv_config_find(config, option->key)) {
        read_default(option, field);
        if (!option->missing)
            return true;
        nv_fail(error, NV_BAD_INPUT, "%s", option->missing);
        return config->origin && nv_json_fail_in(config->origin, error);
    }
    for (const char *const *other = option->excludes; other && *other; other++)
        if (nv_config_find(config, *other))
            return nv_config_fail(config, option->key, error,
                                  "cannot be used with --%s; give one or the other",
                                  nv_flag_name(*other).text);
    return read_value(option, config, field, error);
}

/* An option that is saved only when changed counts as not given while it has its default value. */
static bool is_given(const nv_option *option, const nv_config *config, const void *options)
{
    return nv_config_find(config, option->key) &&
           (option->saved != NV_SAVED_IF_CHANGED || is_changed(option, options));
}

bool nv_options_read(nv_option_table table, const nv_config *config, void *options, nv_error *error)
{
    NV_EACH_OPTION (option, table)
        if (option->type && !read_option(option, config, (char *)options + option->offset, error))
            return false;
    for (nv_option_table group = table; *group; group++)
        if ((*group)->finish && !(*group)->finish(options, config, error))
            return false;
    NV_EACH_OPTION (option, table)
        if (option->type && option->applies && is_given(option, config, options) &&
            !option->applies(options, config, option->key, error))
            return false;
    return true;
}

void nv_options_release(nv_option_table table, void *options)
{
    NV_EACH_OPTION (option, table)
        if (option->type && option->type->release)
            option->type->release((char *)options + option->offset);
}

static bool is_saved(const nv_option *option, const void *options)
{
    if (!option->type || option->saved == NV_SAVED_NEVER)
        return false;
    if (option->applies && !option->applies(options, &(nv_config){0}, option->key, &(nv_error){0}))
        return false;
    return option->saved == NV_SAVED_ALWAYS || is_changed(option, options);
}

cJSON *nv_options_save(nv_option_table table, const void *options)
{
    cJSON *config = cJSON_CreateObject();
    NV_EACH_OPTION (option, table)
        if (!(*option_group)->unsaved && is_saved(option, options))
            cJSON_AddItemToObject(config, option->key,
                                  option->type->save(option, (const char *)options + option->offset));
    return config;
}
