/* Describes a loaded machine's parameters: each one's value, origin and source. */
#include "topology/load/loader.h"

#include "topology/target.h"

#include <math.h>
#include <string.h>

void nv_parameter_free(nv_parameter *parameter)
{
    free(parameter->path);
    free(parameter->value);
    free(parameter->source);
    free(parameter->help);
    *parameter = (nv_parameter){0};
}

void nv_parameters_free(nv_parameters *parameters)
{
    for (uint32_t i = 0; i < parameters->count; i++)
        nv_parameter_free(&parameters->items[i]);
    free(parameters->items);
    *parameters = (nv_parameters){0};
}

static const char *text_of(const nv_json *figure, const char *key)
{
    const nv_json *value = nv_json_get(figure, key);
    return value ? value->text : "";
}

static nv_parameter describe_preset(const nv_settings *settings, const nv_record *record, const char *subject)
{
    nv_text help = {0};
    NV_JSON_EACH (preset, nv_catalog_presets(settings->catalog, nv_group_name(record->group)))
        if (strcmp(preset->key, "default") != 0)
            nv_text_add(&help, "%s%s", help.length > 0 ? ", " : "the preset: ", preset->key);
    bool is_set = record->preset_setting != NV_NONE;
    return (nv_parameter){
        .path = nv_format("%s.%s", subject, nv_group_selector(record->group)),
        .value = nv_strdup(record->preset),
        .number = NAN,
        .origin = is_set ? "set" : "assumed",
        .source = nv_strdup(is_set ? settings->items.items[record->preset_setting].place
                                   : "the usual one for this machine"),
        .help = help.chars ? help.chars : nv_strdup(""),
    };
}

static nv_parameter describe_param(const nv_settings *settings, const nv_record *record, const char *subject,
                                   size_t index)
{
    const nv_param *param = &nv_group_params(record->group)->params[index];
    const nv_provenance *from = &record->from[index];
    const char *rule = nv_group_is_link(record->group) ? nv_link_rule(param) : NULL;
    const char *origin = rule ? "derived" : "assumed";
    const char *source = rule ? rule : "no preset gives a value";
    if (from->setting != NV_NONE) {
        origin = "set";
        source = settings->items.items[from->setting].place;
    } else if (from->figure) {
        origin = text_of(from->figure, "origin");
        source = text_of(from->figure, "source");
    }
    return (nv_parameter){
        .path = nv_format("%s.%s", subject, param->name),
        .value = nv_strdup(nv_param_show(param, &record->values).text),
        .number = nv_param_number(param, &record->values),
        .origin = origin,
        .source = nv_strdup(source),
        .help = nv_strdup(param->help),
        .param = param,
    };
}

/* ECN's thresholds mean nothing while it is off. */
static bool matters(const nv_record *record, const nv_param *param)
{
    if (nv_group_is_link(record->group) && strncmp(param->name, "ecn_", strlen("ecn_")) == 0)
        return record->values.link.spec.ecn.enabled;
    return nv_group_has_param(record->group, param);
}

static void describe_record(const nv_settings *settings, const nv_record *record, const char *subject,
                            nv_parameters *parameters)
{
    if (nv_group_selector(record->group) && strcmp(record->preset, "default") != 0)
        NV_PUSH(*parameters, describe_preset(settings, record, subject));
    const nv_param_table *table = nv_group_params(record->group);
    for (size_t i = 0; i < table->count; i++)
        if (matters(record, &table->params[i]))
            NV_PUSH(*parameters, describe_param(settings, record, subject, i));
}

/* The records that devices and links have, each once, in order of first use, and then the machine's own. */
static nv_indices records_in_use(const nv_topology *topology)
{
    const struct nv_details *details = topology->details;
    bool *seen = NV_NEW(bool, details->settings.records.count);
    nv_indices records = {0};
    uint32_t links = topology->parts.links.count;
    for (uint32_t i = 0; i < links + topology->parts.devices.count; i++) {
        uint32_t record = i < links ? details->link_records[i] : details->device_records[i - links];
        if (!seen[record])
            NV_PUSH(records, record);
        seen[record] = true;
    }
    for (size_t i = 0; i < NV_COUNT(details->machine_records); i++)
        NV_PUSH(records, details->machine_records[i]);
    free(seen);
    return records;
}

static nv_setting_reach narrowest_reach(const nv_settings *settings, const nv_record *record)
{
    nv_setting_reach reach =
        nv_group_is_link(record->group) && record->label != NV_NONE ? NV_REACH_LABEL : NV_REACH_GROUP;
    size_t count = nv_group_params(record->group)->count;
    for (size_t i = 0; i <= count; i++) {
        uint32_t setting = i < count ? record->from[i].setting : record->preset_setting;
        if (setting != NV_NONE)
            reach = NV_MAX(reach, settings->items.items[setting].reach);
    }
    return reach;
}

/* The first of the least adjusted members of a group or, if `label` is not NV_NONE, of those with the label.
 */
static const nv_record *typical_record(const nv_settings *settings, const nv_indices *records, nv_group group,
                                       uint32_t label)
{
    const nv_record *typical = NULL;
    for (uint32_t i = 0; i < records->count; i++) {
        const nv_record *record = settings->records.items[records->items[i]];
        if (record->group == group && (label == NV_NONE || record->label == label) &&
            (!typical || narrowest_reach(settings, record) < narrowest_reach(settings, typical)))
            typical = record;
    }
    return typical;
}

static nv_parameter copy_parameter(const nv_parameter *original)
{
    nv_parameter copy = *original;
    copy.path = nv_strdup(copy.path);
    copy.value = nv_strdup(copy.value);
    copy.source = nv_strdup(copy.source);
    copy.help = nv_strdup(copy.help);
    return copy;
}

/* Appends what a label's members have that their group's typical member has not. */
static void describe_label(const nv_settings *settings, const nv_record *record, const nv_record *typical,
                           nv_parameters *parameters)
{
    const char *label = settings->names.labels.items[record->label].text;
    if (strcmp(record->preset, typical->preset) != 0)
        NV_PUSH(*parameters, describe_preset(settings, record, label));
    const nv_param_table *table = nv_group_params(record->group);
    for (size_t i = 0; i < table->count; i++)
        if (matters(record, &table->params[i]) &&
            strcmp(nv_param_show(&table->params[i], &record->values).text,
                   nv_param_show(&table->params[i], &typical->values).text) != 0)
            NV_PUSH(*parameters, describe_param(settings, record, label, i));
}

void nv_topology_parameters(const nv_topology *topology, nv_parameters *parameters)
{
    const struct nv_details *details = topology->details;
    const nv_settings *settings = &details->settings;
    for (uint32_t i = 0; i < details->variables.count; i++)
        NV_PUSH(*parameters, copy_parameter(&details->variables.items[i]));
    nv_indices records = records_in_use(topology);
    for (nv_group group = 0; group < NV_GROUP_COUNT; group++) {
        const nv_record *typical = typical_record(settings, &records, group, NV_NONE);
        if (!typical)
            continue;
        describe_record(settings, typical, nv_group_name(group), parameters);
        for (uint32_t label = 0; label < settings->names.labels.count; label++) {
            const nv_record *record = typical_record(settings, &records, group, label);
            if (record && nv_group_find(settings->names.labels.items[label].text) == NV_GROUP_COUNT)
                describe_label(settings, record, typical, parameters);
        }
    }
    free(records.items);
}

/* Appends the parameters of a group, a label or the first part that a target names. */
static bool describe_subject(const nv_topology *topology, const char *subject, nv_parameters *parameters,
                             nv_error *error)
{
    const struct nv_details *details = topology->details;
    const nv_settings *settings = &details->settings;
    nv_group named = nv_group_find(subject);
    uint32_t label =
        named == NV_GROUP_COUNT ? nv_names_find_label(&settings->names, subject, strlen(subject)) : NV_NONE;
    if (named == NV_GROUP_COUNT && label == NV_NONE) {
        nv_target target;
        if (!nv_target_find(topology, subject, &target, error))
            return false;
        uint32_t record = target.level == NV_TARGET_DEVICES
                              ? nv_device_record(topology, target.devices.items[0])
                              : nv_link_record(topology, target.links.items[0]);
        describe_record(settings, settings->records.items[record], subject, parameters);
        nv_target_free(&target);
        return true;
    }
    nv_indices records = records_in_use(topology);
    for (nv_group group = 0; group < NV_GROUP_COUNT; group++) {
        const nv_record *record =
            label != NV_NONE || group == named ? typical_record(settings, &records, group, label) : NULL;
        if (record)
            describe_record(settings, record, subject, parameters);
    }
    free(records.items);
    return parameters->count > 0 || nv_fail(error, NV_BAD_INPUT, "this machine has no %s", subject);
}

static bool pick(const nv_parameters *parameters, const char *path, nv_parameter *parameter, nv_error *error)
{
    for (uint32_t i = 0; i < parameters->count; i++) {
        if (strcmp(parameters->items[i].path, path) == 0) {
            *parameter = copy_parameter(&parameters->items[i]);
            return true;
        }
    }
    nv_words paths = {0};
    for (uint32_t i = 0; i < parameters->count; i++)
        NV_PUSH(paths, parameters->items[i].path);
    return nv_words_fail_unknown(&paths, "parameter", path, error);
}

bool nv_topology_parameter(const nv_topology *topology, const char *path, nv_parameter *parameter,
                           nv_error *error)
{
    if (!strchr(path, '.'))
        return pick(&topology->details->variables, path, parameter, error);
    char *subject = nv_format("%.*s", (int)strcspn(path, "."), path);
    nv_parameters parameters = {0};
    bool found =
        describe_subject(topology, subject, &parameters, error) && pick(&parameters, path, parameter, error);
    nv_parameters_free(&parameters);
    free(subject);
    return found;
}

void nv_record_mark_settings(const nv_record *record, bool *marks)
{
    if (record->preset_setting != NV_NONE)
        marks[record->preset_setting] = true;
    for (size_t i = 0; i < nv_group_params(record->group)->count; i++)
        if (record->from[i].setting != NV_NONE)
            marks[record->from[i].setting] = true;
}

void nv_topology_idle_settings(const nv_topology *topology, const bool *link_used, nv_strings *warnings)
{
    const struct nv_details *details = topology->details;
    const nv_settings *settings = &details->settings;
    bool *record_used = NV_NEW(bool, settings->records.count);
    for (uint32_t i = 0; i < topology->link_count; i++) {
        if (!link_used[i])
            continue;
        record_used[nv_link_record(topology, i)] = true;
        for (int end = 0; end < 2; end++)
            record_used[nv_device_record(topology, nv_link_at(topology, i).ends[end])] = true;
    }
    bool *busy = NV_NEW(bool, settings->items.count);
    bool *idle = NV_NEW(bool, settings->items.count);
    nv_indices records = records_in_use(topology);
    for (uint32_t i = 0; i < records.count; i++) {
        const nv_record *record = settings->records.items[records.items[i]];
        nv_record_mark_settings(
            record, record_used[records.items[i]] || record->group >= NV_GROUP_NCCL ? busy : idle);
    }
    for (uint32_t i = 0; i < settings->items.count; i++) {
        const nv_setting *setting = &settings->items.items[i];
        if (setting->depth > 0 || busy[i] || !idle[i])
            continue;
        nv_strings_format_once(warnings, "%s touches nothing in use: no traffic crossed what it changes",
                               setting->place);
    }
    free(records.items);
    free(idle);
    free(busy);
    free(record_used);
}

const char *nv_topology_setting_place(const nv_topology *topology, const char *name_prefix)
{
    const nv_settings *settings = &topology->details->settings;
    for (uint32_t i = 0; i < settings->items.count; i++)
        if (strncasecmp(settings->items.items[i].name, name_prefix, strlen(name_prefix)) == 0)
            return settings->items.items[i].place;
    return NULL;
}

const char *nv_topology_override_place(const nv_topology *topology, const char *name)
{
    const nv_settings *settings = &topology->details->settings;
    for (uint32_t i = 0; i < settings->items.count; i++)
        if (settings->items.items[i].depth == 0 && strcasecmp(settings->items.items[i].name, name) == 0)
            return settings->items.items[i].place;
    return NULL;
}
