/* The options of one command or study, as a flat JSON object. The command line, a study file and a saved
 * result's "config" all arrive in this form, so one reader serves them all. A key is the option's long name
 * with underscores, and a value is either typed JSON or text as it would be typed ("1G", "8", "a,b"). */
#ifndef NV_BASE_OPTION_CONFIG_H
#define NV_BASE_OPTION_CONFIG_H

#include "base/json/json.h"

#include <cjson/cJSON.h>

/* The largest whole number that JSON keeps exactly. */
#define NV_CONFIG_MAX_WHOLE ((UINT64_C(1) << 53) - 1)

typedef struct {
    const cJSON *values;
    /* The object in a file that the values came from, or NULL. A message gives a key's file and line if
     * it is there, and otherwise names it as an option: "--job-mtbf". */
    const nv_json *origin;
} nv_config;

/* A copy that can be changed and written. */
cJSON *nv_json_to_cjson(const nv_json *value);

/* NULL if the key is absent or null. */
const cJSON *nv_config_find(const nv_config *config, const char *key);

/* Bad input, with the option's name before the message. Returns false. */
bool nv_config_fail(const nv_config *config, const char *key, nv_error *error, const char *format, ...)
    NV_PRINTF(4);
/* The same with the message already in `error`. */
bool nv_config_fail_in(const nv_config *config, const char *key, nv_error *error);

/* Each getter leaves `value` alone when the key is absent, so set the default first. Bounds are inclusive. */
bool nv_config_flag(const nv_config *config, const char *key, bool *value, nv_error *error);
bool nv_config_text(const nv_config *config, const char *key, const char **value, nv_error *error);
bool nv_config_choice(const nv_config *config, const char *key, const char *const *choices, uint32_t *value,
                      nv_error *error);
bool nv_config_count(const nv_config *config, const char *key, uint32_t min, uint32_t max, uint32_t *value,
                     nv_error *error);
bool nv_config_whole(const nv_config *config, const char *key, uint64_t *value, nv_error *error);
bool nv_config_number(const nv_config *config, const char *key, double min, double max, double *value,
                      nv_error *error);
/* "2%" or 0.02. */
bool nv_config_percent(const nv_config *config, const char *key, double *share, nv_error *error);
/* A time with its unit. */
bool nv_config_seconds(const nv_config *config, const char *key, double *seconds, nv_error *error);
/* K, M and G are binary, as in nccl-tests. */
bool nv_config_size(const nv_config *config, const char *key, uint64_t *size_bytes, nv_error *error);

/* Both add to `items` from one value or a list of values. The second also splits each at its commas. */
bool nv_config_all(const nv_config *config, const char *key, nv_strings *items, nv_error *error);
bool nv_config_list(const nv_config *config, const char *key, nv_strings *items, nv_error *error);

/* Reads each item of such a list as one of `choices`. */
bool nv_config_choices(const nv_config *config, const char *key, const char *const *choices,
                       nv_indices *values, nv_error *error);

/* Gives `object` the member, in place of any that it has with that key. */
void nv_config_put(cJSON *object, const char *key, cJSON *value);
/* Adds `value` to the end of the list with that key, which is made if need be. */
void nv_config_append(cJSON *object, const char *key, cJSON *value);
/* Adds `strings` to `object` as a list. */
void nv_config_add_strings(cJSON *object, const char *key, const nv_strings *strings);

#endif
