/* The typed getters and checks of json.h. */
#include "base/json/json.h"
#include "base/text/suggest.h"
#include "base/units.h"

#include <string.h>

static const char *const type_names[] = {
    "null", "true or false", "a number", "a string in quotes", "a list in [ ]", "an object in { }",
};

bool nv_json_expect(const nv_json *value, nv_json_type type, nv_error *error)
{
    return !value || value->type == type ||
           nv_json_fail(value, error, "expected %s, found %s", type_names[type], type_names[value->type]);
}

const nv_json *nv_json_need(const nv_json *object, const char *key, nv_error *error)
{
    if (!nv_json_expect(object, NV_JSON_OBJECT, error))
        return NULL;
    const nv_json *value = nv_json_get(object, key);
    if (!value)
        nv_json_fail(object, error, "the key \"%s\" is missing; add it", key);
    return value;
}

bool nv_json_is_remark(const nv_json *member)
{
    return member->key && (strcmp(member->key, "comment") == 0 || strcmp(member->key, "$schema") == 0);
}

bool nv_json_check_keys(const nv_json *object, const char *const *known, nv_error *error)
{
    if (!nv_json_expect(object, NV_JSON_OBJECT, error))
        return false;
    NV_JSON_EACH (member, object) {
        if (!nv_is_among(member->key, known) && !nv_json_is_remark(member)) {
            nv_fail_unknown(error, "key", member->key, known);
            return nv_json_fail_in(member, error);
        }
    }
    return true;
}

bool nv_json_check_format(const nv_json *root, const char *format, uint32_t version, nv_error *error)
{
    const nv_json *format_value = nv_json_get(root, "format");
    const nv_json *version_value = nv_json_get(root, "version");
    const char *found_format = format;
    uint32_t found_version = version;
    if (!nv_json_string(format_value, &found_format, error))
        return false;
    if (strcmp(found_format, format) != 0)
        return nv_json_fail(format_value, error, "this is a '%.60s' file, where '%s' is expected",
                            found_format, format);
    if (!nv_json_count(version_value, 1, UINT32_MAX, &found_version, error))
        return false;
    return found_version <= version ||
           nv_json_fail(
               version_value, error,
               "version %u of %s is newer than this nvsim, which reads up to version %u; upgrade nvsim",
               found_version, format, version);
}

bool nv_json_string(const nv_json *value, const char **string, nv_error *error)
{
    return nv_json_expect(value, NV_JSON_STRING, error) && nv_json_scalar(value, string, error);
}

static bool is_scalar(const nv_json *value, nv_error *error)
{
    return value->type == NV_JSON_STRING || value->type == NV_JSON_NUMBER || value->type == NV_JSON_FLAG ||
           nv_json_fail(value, error, "expected a single value, found %s", type_names[value->type]);
}

bool nv_json_scalar(const nv_json *value, const char **text, nv_error *error)
{
    if (value && is_scalar(value, error))
        *text = value->text;
    else if (value)
        return false;
    return true;
}

static bool located(bool parsed, const nv_json *value, nv_error *error)
{
    return parsed || nv_json_fail_in(value, error);
}

bool nv_json_number(const nv_json *value, double min, double max, double *number, nv_error *error)
{
    double read = 0;
    if (!value)
        return true;
    if (!is_scalar(value, error) || !located(nv_parse_number(value->text, &read, error), value, error))
        return false;
    if (read < min || read > max)
        return nv_json_fail(value, error, "%g is out of range; it must be from %g to %g", read, min, max);
    *number = read;
    return true;
}

bool nv_json_count64(const nv_json *value, uint64_t min, uint64_t max, uint64_t *count, nv_error *error)
{
    return !value || (is_scalar(value, error) &&
                      located(nv_parse_count(value->text, min, max, count, error), value, error));
}

bool nv_json_count(const nv_json *value, uint32_t min, uint32_t max, uint32_t *count, nv_error *error)
{
    uint64_t wide = 0;
    if (!nv_json_count64(value, min, max, &wide, error))
        return false;
    if (value)
        *count = (uint32_t)wide;
    return true;
}

bool nv_json_size(const nv_json *value, uint64_t *size_bytes, nv_error *error)
{
    return !value ||
           (is_scalar(value, error) && located(nv_parse_size(value->text, size_bytes, error), value, error));
}

bool nv_json_time(const nv_json *value, int64_t *time_ps, nv_error *error)
{
    return !value ||
           (is_scalar(value, error) && located(nv_parse_time(value->text, time_ps, error), value, error));
}

bool nv_json_choice(const nv_json *value, const char *what, const char *const *names, uint32_t *index,
                    nv_error *error)
{
    return !value || (is_scalar(value, error) &&
                      located(nv_parse_choice(value->text, what, names, index, error), value, error));
}
