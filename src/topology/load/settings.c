/* Collecting and checking settings. settings_resolve.c turns them into values. */
#include "topology/load/settings.h"

#include "base/limits.h"
#include "hardware/nccl_presets.h"

#include <ctype.h>
#include <string.h>

void nv_settings_free(nv_settings *settings)
{
    for (uint32_t i = 0; i < settings->items.count; i++) {
        nv_setting *setting = &settings->items.items[i];
        free(setting->subject);
        free(setting->name);
        free(setting->value);
        free(setting->place);
        free(setting->retirement);
    }
    for (uint32_t i = 0; i < settings->records.count; i++) {
        free(settings->records.items[i]->from);
        free(settings->records.items[i]);
    }
    free(settings->items.items);
    free(settings->chains.items);
    free(settings->records.items);
    free((void *)settings->link_specs.items);
    nv_interner_free(&settings->setting_keys);
    nv_interner_free(&settings->chain_keys);
    nv_interner_free(&settings->record_keys);
    nv_interner_free(&settings->link_spec_keys);
    nv_text_free(&settings->key);
    nv_names_free(&settings->names);
    nv_catalog_free(settings->catalog);
}

static nv_setting_reach reach_of(const char *subject, nv_group group)
{
    if (group != NV_GROUP_COUNT)
        return NV_REACH_GROUP;
    if (strcmp(subject, "link") == 0)
        return NV_REACH_LINKS;
    bool is_numbered = subject[0] && isdigit((unsigned char)subject[strlen(subject) - 1]);
    return is_numbered || strpbrk(subject, "/*") ? NV_REACH_TARGET : NV_REACH_LABEL;
}

uint32_t nv_settings_add(nv_settings *settings, const char *path, const char *value, uint32_t depth,
                         const nv_json *json, nv_error *error)
{
    settings->key.length = 0;
    nv_text_add_bytes(&settings->key, &depth, sizeof depth);
    nv_text_add_bytes(&settings->key, path, strlen(path) + 1);
    nv_text_add_bytes(&settings->key, value, strlen(value));
    uint32_t number = nv_intern(&settings->setting_keys, settings->key.chars, settings->key.length);
    if (number < settings->items.count)
        return number;
    nv_text place = {0};
    if (json)
        nv_json_place(json, &place);
    else
        nv_text_add(&place, "--set %.120s=%.60s", path, value);
    if (settings->items.count >= NV_MAX_SETTINGS) {
        nv_fail(error, NV_BAD_INPUT, "%s: there are more than the limit of %d different settings",
                place.chars, NV_MAX_SETTINGS);
        nv_text_free(&place);
        return NV_NONE;
    }
    const char *dot = strchr(path, '.');
    nv_setting setting = {.subject = nv_format("%.*s", dot ? (int)(dot - path) : 0, path),
                          .name = nv_strdup(dot ? dot + 1 : path),
                          .value = nv_strdup(value),
                          .place = place.chars,
                          .depth = depth,
                          .retirement = nv_retired_warning(path)};
    setting.group = nv_group_find(setting.subject);
    setting.reach = dot ? reach_of(setting.subject, setting.group) : NV_REACH_ENTRY;
    NV_PUSH(settings->items, setting);
    return number;
}

uint32_t nv_settings_chain(nv_settings *settings, uint32_t chain, uint32_t setting)
{
    nv_setting_chain longer = {chain, setting};
    uint32_t number = nv_intern(&settings->chain_keys, &longer, sizeof longer);
    if (number == settings->chains.count)
        NV_PUSH(settings->chains, longer);
    return number;
}

static bool check_label(const nv_settings *settings, const nv_setting *setting, nv_error *error)
{
    if (nv_names_find_label(&settings->names, setting->subject, strlen(setting->subject)) != NV_NONE)
        return true;
    nv_words words = {0};
    for (nv_group group = 0; group < NV_GROUP_COUNT; group++)
        NV_PUSH(words, nv_group_name(group));
    NV_PUSH(words, "link");
    for (uint32_t i = 0; i < settings->names.labels.count; i++)
        if (nv_group_find(settings->names.labels.items[i].text) == NV_GROUP_COUNT)
            NV_PUSH(words, settings->names.labels.items[i].text);
    return nv_words_fail_unknown(&words, "group", setting->subject, error);
}

/* The groups, from `*first` to `*last`, whose parameters the setting could mean. */
static void candidate_groups(const nv_setting *setting, nv_group *first, nv_group *last)
{
    *first = *last = setting->reach == NV_REACH_GROUP ? setting->group : (nv_group)NV_LINK_NVLINK;
    if (setting->reach == NV_REACH_GROUP)
        return;
    *last = NV_GROUP_FIRST_DEVICE - 1;
    if (setting->reach == NV_REACH_LINKS || strchr(setting->subject, '/'))
        return;
    *first = setting->reach == NV_REACH_TARGET ? NV_GROUP_FIRST_DEVICE : 0;
    *last = NV_GROUP_NCCL - 1;
}

static bool check_parameter(const nv_settings *settings, const nv_setting *setting, nv_error *error)
{
    nv_group first = 0;
    nv_group last = 0;
    candidate_groups(setting, &first, &last);
    for (nv_group group = first; group <= last; group++) {
        if (!nv_group_takes(group, setting->name))
            continue;
        const nv_param *param = nv_param_find(nv_group_params(group), setting->name);
        if (param)
            return nv_param_parse(param, setting->value, &(nv_group_values){0}, error);
        return setting->reach != NV_REACH_GROUP ||
               nv_catalog_preset(settings->catalog, nv_group_name(group), setting->value, error);
    }
    if (setting->reach == NV_REACH_TARGET && first != 0 && nv_group_takes(0, setting->name))
        return nv_fail(error, NV_BAD_INPUT, "%s is a parameter of links; write %s/link*.%s", setting->name,
                       setting->subject, setting->name);
    if (setting->reach == NV_REACH_GROUP && nv_group_is_device(first) && nv_group_takes(0, setting->name))
        return nv_fail(error, NV_BAD_INPUT, "%s is a parameter of links; write %s.%s", setting->name,
                       first <= nv_device_group(NV_DEVICE_NVSWITCH) ? "nvlink" : "link", setting->name);
    nv_words words = {0};
    for (nv_group group = first; group <= last; group++)
        nv_group_words(group, &words);
    return nv_words_fail_unknown(&words, "parameter", setting->name, error);
}

bool nv_settings_check(const nv_settings *settings, nv_error *error)
{
    for (uint32_t i = 0; i < settings->items.count; i++) {
        const nv_setting *setting = &settings->items.items[i];
        if ((setting->reach == NV_REACH_LABEL && !check_label(settings, setting, error)) ||
            (!setting->retirement && !check_parameter(settings, setting, error)))
            return nv_fail_in(error, "%s", setting->place);
    }
    return true;
}
