/* From a chain of settings to a record of values. */
#include "topology/load/settings.h"

#include "hardware/nccl_presets.h"

#include <stdio.h>
#include <string.h>

enum {
    SETTING_WORK = 40,
};

/* A setting of the chain that applies to the record. */
typedef struct {
    uint32_t setting;
    uint32_t position; /* in the chain, from its end */
    nv_setting_reach reach;
    uint32_t depth;
    bool selects; /* names a preset */
} match;

typedef NV_ARRAY(match) matches;

/* Weakest first. Among equals a preset comes before the values that adjust it. */
static int compare_matches(const void *left, const void *right)
{
    const match *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->reach, b->reach), NV_COMPARE(b->depth, a->depth),
                       NV_COMPARE(b->selects, a->selects), NV_COMPARE(b->position, a->position));
}

static bool applies(const nv_settings *settings, const nv_setting *setting, const nv_record_request *request)
{
    if (setting->reach == NV_REACH_GROUP)
        return setting->group == request->group && !setting->retirement;
    if (request->group >= NV_GROUP_NCCL)
        return false;
    if (setting->reach == NV_REACH_LABEL &&
        (request->label == NV_NONE ||
         strcmp(settings->names.labels.items[request->label].text, setting->subject) != 0))
        return false;
    return nv_group_takes(request->group, setting->name);
}

static matches find_matches(nv_settings *settings, const nv_record_request *request, uint64_t *work)
{
    matches found = {0};
    for (uint32_t chain = request->chain; chain != NV_NONE; chain = settings->chains.items[chain].earlier) {
        uint32_t number = settings->chains.items[chain].setting;
        nv_setting *setting = &settings->items.items[number];
        *work += SETTING_WORK;
        if (!applies(settings, setting, request))
            continue;
        setting->matched = true;
        match made = {number, found.count, setting->reach, setting->depth,
                      !nv_param_find(nv_group_params(request->group), setting->name)};
        NV_PUSH(found, made);
    }
    if (found.count > 1)
        qsort(found.items, found.count, sizeof *found.items, compare_matches);
    return found;
}

/* Another preset replaces what weaker settings said about the parameters that it defines. */
static void switch_preset(nv_record *record, const nv_json *preset)
{
    const nv_param_table *table = nv_group_params(record->group);
    for (size_t i = 0; i < table->count; i++)
        if (nv_preset_figure(preset, table->params[i].name))
            record->from[i].setting = NV_NONE;
}

static bool apply_matches(const nv_settings *settings, const matches *found, nv_record *record,
                          const nv_json **preset, nv_error *error)
{
    const nv_param_table *table = nv_group_params(record->group);
    for (uint32_t i = 0; i < found->count; i++) {
        uint32_t number = found->items[i].setting;
        const nv_setting *setting = &settings->items.items[number];
        if (!found->items[i].selects) {
            record->from[nv_param_find(table, setting->name) - table->params].setting = number;
            continue;
        }
        const nv_json *chosen =
            nv_catalog_preset(settings->catalog, nv_group_name(record->group), setting->value, error);
        if (!chosen)
            return nv_fail_in(error, "%s", setting->place);
        if (chosen != *preset)
            switch_preset(record, chosen);
        *preset = chosen;
        record->preset_setting = number;
    }
    return true;
}

static const nv_json *find_figure(const nv_catalog *catalog, const nv_record *record, const nv_json *preset,
                                  const char *name)
{
    const nv_json *figure = nv_preset_figure(preset, name);
    if (!figure)
        figure = nv_catalog_default(catalog, nv_group_name(record->group), name);
    if (figure || !nv_group_is_link(record->group))
        return figure;
    /* `medium` is filled in by now: the table lists it before the parameters that depend on it. */
    const char *medium = nv_medium_names[record->values.link.spec.medium];
    figure = nv_preset_figure(nv_json_get(nv_catalog_presets(catalog, "medium"), medium), name);
    return figure ? figure : nv_catalog_default(catalog, "link", name);
}

static bool fill_values(const nv_settings *settings, nv_record *record, const nv_json *preset,
                        nv_error *error)
{
    const nv_param_table *table = nv_group_params(record->group);
    for (size_t i = 0; i < table->count; i++) {
        const nv_param *param = &table->params[i];
        nv_provenance *from = &record->from[i];
        if (from->setting != NV_NONE) {
            const nv_setting *setting = &settings->items.items[from->setting];
            if (!nv_param_parse(param, setting->value, &record->values, error))
                return nv_fail_in(error, "%s", setting->place);
            continue;
        }
        from->figure = find_figure(settings->catalog, record, preset, param->name);
        if (record->group == NV_GROUP_NCCL)
            from->figure = nv_nccl_figure(settings->catalog, &record->values.nccl, param, from->figure);
        if (!from->figure)
            continue;
        const nv_json *value = nv_json_need(from->figure, "value", error);
        if (!value || !nv_param_parse(param, value->text, &record->values, error))
            return value && nv_json_fail_in(value, error);
    }
    return true;
}

static bool complete_link(const nv_settings *settings, nv_record *record, int64_t switch_ps, nv_error *error)
{
    nv_link_spec *spec = &record->values.link.spec;
    spec->kind = (nv_link_kind)record->group;
    snprintf(spec->generation, sizeof spec->generation, "%s", record->preset);
    nv_link_input *inputs = NV_NEW(nv_link_input, nv_link_params.count);
    for (size_t i = 0; i < nv_link_params.count; i++) {
        uint32_t setting = record->from[i].setting;
        inputs[i].given = setting != NV_NONE || record->from[i].figure;
        inputs[i].place = setting != NV_NONE ? settings->items.items[setting].place : NULL;
    }
    bool fits = nv_link_complete(&record->values.link, inputs, switch_ps, error);
    free(inputs);
    return fits;
}

static void share_spec(nv_settings *settings, nv_record *record)
{
    const nv_link_spec *spec = &record->values.link.spec;
    uint32_t number = nv_intern(&settings->link_spec_keys, spec, sizeof *spec); /* its padding was zeroed */
    if (number == settings->link_specs.count)
        NV_PUSH(settings->link_specs, spec);
    record->link_spec = settings->link_specs.items[number];
}

static bool fill_record(nv_settings *settings, const nv_record_request *request, nv_record *record,
                        uint64_t *work, nv_error *error)
{
    const char *group = nv_group_name(request->group);
    const nv_json *presets = nv_catalog_presets(settings->catalog, group);
    const nv_json *preset =
        request->preset ? nv_catalog_preset(settings->catalog, group, request->preset, &(nv_error){0}) : NULL;
    if (!preset)
        preset = nv_json_get(presets, nv_catalog_usual(settings->catalog, group));
    matches found = find_matches(settings, request, work);
    bool applied = apply_matches(settings, &found, record, &preset, error);
    free(found.items);
    record->preset = preset ? preset->key : "default";
    if (!applied || !fill_values(settings, record, preset, error))
        return false;
    if (nv_group_is_device(record->group)) {
        nv_device_spec *spec = &record->values.device;
        spec->kind = (nv_device_kind)(record->group - NV_GROUP_FIRST_DEVICE);
        snprintf(spec->model, sizeof spec->model, "%s",
                 strcmp(record->preset, "default") ? record->preset : "");
    } else if (nv_group_is_link(record->group)) {
        record->values.link.spec.limit_gbs = request->limit_gbs;
        if (!complete_link(settings, record, request->switch_ps, error))
            return false;
        share_spec(settings, record);
    }
    return true;
}

uint32_t nv_settings_resolve(nv_settings *settings, const nv_record_request *request, uint64_t *work,
                             nv_error *error)
{
    int64_t numbers[] = {request->group, request->chain, request->label, request->switch_ps};
    settings->key.length = 0;
    nv_text_add_bytes(&settings->key, numbers, sizeof numbers);
    nv_text_add_bytes(&settings->key, &request->limit_gbs, sizeof request->limit_gbs);
    if (request->preset)
        nv_text_add_bytes(&settings->key, request->preset, strlen(request->preset) + 1);
    uint32_t number = nv_intern(&settings->record_keys, settings->key.chars, settings->key.length);
    if (number < settings->records.count)
        return number;
    size_t count = nv_group_params(request->group)->count;
    nv_record *record = NV_NEW(nv_record, 1);
    record->group = request->group;
    record->label = request->label;
    record->preset_setting = NV_NONE;
    record->from = NV_NEW(nv_provenance, count);
    for (size_t i = 0; i < count; i++)
        record->from[i].setting = NV_NONE;
    NV_PUSH(settings->records, record);
    return fill_record(settings, request, record, work, error) ? number : NV_NONE;
}
