/* The options given to one command, as a flat JSON object. The command line, a study file, the library and a
 * saved result's "config" all arrive in this form, and option.h reads it. A value is either typed JSON, or
 * text as it would be typed ("1G", "8", "a,b"). */
#ifndef NV_BASE_OPTION_CONFIG_H
#define NV_BASE_OPTION_CONFIG_H

#include "base/json/json.h"
#include "base/units.h"

/* The largest whole number that JSON keeps exactly. */
#define NV_CONFIG_MAX_WHOLE ((UINT64_C(1) << 53) - 1)
#define NV_CONFIG_NOT_SINGLE "expected a single value, not a list, an object or null"

typedef struct {
    const cJSON *values;
    /* The object in a file that the values came from, or NULL. A message gives a key's file and line if
     * it is there, and otherwise names it as an option: "--job-mtbf". */
    const nv_json *origin;
} nv_config;

/* A key as the command line spells it, without the leading dashes: "job-mtbf". */
nv_shown nv_flag_name(const char *key);

/* NULL if the key is absent or null. */
const cJSON *nv_config_find(const nv_config *config, const char *key);

/* Both report bad input at the key, and return false. The first takes a new message; the second keeps the one
 * in `error`. */
#define nv_config_fail(config, key, error, ...)                                                              \
    (nv_fail(error, NV_BAD_INPUT, __VA_ARGS__), nv_config_fail_in(config, key, error))
bool nv_config_fail_in(const nv_config *config, const char *key, nv_error *error);

/* Adds the key's one value, or its list of values, to `items` as text. */
bool nv_config_all(const nv_config *config, const char *key, nv_strings *items, nv_error *error);
/* As nv_config_all, but each value is split at its commas, and none may be empty. */
bool nv_config_list(const nv_config *config, const char *key, nv_strings *items, nv_error *error);

/* Gives `object` the member, in place of any that it has with that key. */
void nv_config_put(cJSON *object, const char *key, cJSON *value);
/* Adds `value` to the end of the list with that key, which is made if need be. */
void nv_config_append(cJSON *object, const char *key, cJSON *value);

/* A new list of strings. */
cJSON *nv_strings_json(const nv_strings *strings);
/* A new string value. It frees `text`. */
cJSON *nv_owned_string_json(char *text);

#endif
