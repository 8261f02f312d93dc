/* Finds the unit of a varied name: from its option or parameter, or failing that from its values. */
#include "study/sweep/quantity.h"

#include "base/units.h"
#include "hardware/catalog.h"
#include "report/fields.h"
#include "study/run/options.h"

#include <math.h>
#include <string.h>

static bool parse_size(const char *text, double *size, nv_error *error)
{
    uint64_t size_bytes = 0;
    bool ok = nv_parse_size(text, &size_bytes, error);
    *size = (double)size_bytes;
    return ok;
}

static bool parse_share(const char *text, double *share, nv_error *error)
{
    return nv_parse_number(text, share, error) || nv_parse_percent(text, share, error);
}

const nv_quantity nv_size_quantity = {parse_size, "B", 1, NV_SCALE_BYTES};
const nv_quantity nv_time_quantity = {nv_parse_long_time, "s", 1, NV_SCALE_LOG};
static const nv_quantity unitless = {parse_share, NULL, 1, NV_SCALE_LOG};
static const nv_quantity length = {nv_parse_length, "m", 1, NV_SCALE_LOG};
static const nv_quantity byte_rate = {nv_parse_gbs, "GB/s", 1e9, NV_SCALE_LOG};
static const nv_quantity bit_rate = {nv_parse_gbps, "Gb/s", 1e9 / 8, NV_SCALE_LOG};

static const nv_quantity *quantity_of_param(const nv_param *param)
{
    switch (param->type) {
    case NV_PARAM_BYTES:
        return &nv_size_quantity;
    case NV_PARAM_TIME:
    case NV_PARAM_LONG_TIME:
        return &nv_time_quantity;
    case NV_PARAM_GBS:
        return &byte_rate;
    case NV_PARAM_GBPS:
        return &bit_rate;
    case NV_PARAM_LENGTH:
        return &length;
    default:
        return &unitless;
    }
}

const nv_quantity *nv_quantity_named(const char *name)
{
    /* Of a job's fields, only sizes take a unit. The types of the two options do not tell theirs. */
    if (nv_after(name, NV_JOB_SETTING_PREFIX) || strcmp(name, "sizes") == 0)
        return &nv_size_quantity;
    if (strcmp(name, "target") == 0)
        return &nv_time_quantity;
    /* The subject may be a label or a single part, so any group's parameter of that name will do. */
    const char *dot = strrchr(name, '.');
    for (nv_group group = 0; dot && group < NV_GROUP_COUNT; group++) {
        const nv_param *param = nv_param_find(nv_group_params(group), dot + 1);
        if (param)
            return quantity_of_param(param);
    }
    for (const nv_command *const *command = nv_repeatable_commands; *command; command++) {
        const nv_option *option = nv_option_find((*command)->groups, name);
        if (option && option->type == &nv_seconds_option)
            return &nv_time_quantity;
        if (option && option->type == &nv_message_option)
            return &nv_size_quantity;
    }
    return NULL;
}

double nv_quantity_value(const nv_quantity *kind, const char *text)
{
    double value = NAN;
    return kind->parse(text, &value, &(nv_error){0}) ? value : NAN;
}

static bool reads_all(const nv_quantity *kind, const cJSON *axis)
{
    const cJSON *value = nv_member(axis, "values")->child;
    while (value && !isnan(nv_quantity_value(kind, value->valuestring)))
        value = value->next;
    return !value;
}

/* For a name with no unit of its own, such as a topology's variable. "5M" is a size, but "5m" could also be
 * minutes or metres, and gets no number. */
static const nv_quantity *guess_quantity(const cJSON *axis)
{
    static const nv_quantity *const kinds[] = {&nv_size_quantity, &nv_time_quantity, &byte_rate, &length};
    bool has_capital_m = false;
    for (const cJSON *value = nv_member(axis, "values")->child; value; value = value->next)
        has_capital_m = has_capital_m || strchr(value->valuestring, 'M');
    const nv_quantity *found = NULL;
    for (size_t i = 0; i < NV_COUNT(kinds); i++) {
        if (!reads_all(kinds[i], axis))
            continue;
        if (found)
            return has_capital_m ? found : NULL;
        found = kinds[i];
    }
    return found;
}

const nv_quantity *nv_quantity_of(const cJSON *axis)
{
    if (reads_all(&unitless, axis))
        return &unitless;
    const nv_quantity *kind = nv_quantity_named(nv_string(axis, "name"));
    if (!kind)
        return guess_quantity(axis);
    return reads_all(kind, axis) ? kind : NULL;
}
