/* The types of value that any command's options can have. */
#include "base/option/option.h"
#include "base/text/suggest.h"

#include <strings.h>

static bool defaults_to_auto(const nv_option *option)
{
    return option->by_default && strcasecmp(option->by_default, "auto") == 0;
}

static bool parse_real(const nv_option *option, const char *text, void *field, nv_error *error)
{
    double *value = field, min = option->min, max = option->max;
    if (option->type == &nv_share_option)
        return nv_parse_percent(text, value, error) &&
               (max == 0 || *value <= 1 ||
                nv_fail(error, NV_BAD_INPUT, "%g%% is more than the whole; give at most 100%%",
                        100 * *value));
    if (option->type == &nv_number_option)
        return nv_parse_number(text, value, error) &&
               ((*value >= min && *value <= max) ||
                nv_fail(error, NV_BAD_INPUT, "%g is out of range; use %g to %g", *value, min, max));
    if (defaults_to_auto(option) && strcasecmp(text, "auto") == 0)
        return true;
    return nv_parse_long_time(text, value, error) &&
           ((*value >= min && *value <= max) ||
            nv_fail(error, NV_BAD_INPUT, "%s is out of range; give from %g s to %g s",
                    nv_show_long_time(*value).text, min, max));
}

static cJSON *save_real(const nv_option *option, const void *field)
{
    double value = *(const double *)field;
    if (value == 0 && defaults_to_auto(option))
        return cJSON_CreateString("auto");
    if (option->type == &nv_seconds_option)
        return nv_owned_string_json(nv_format("%s s", nv_show_number(value).text));
    if (option->type == &nv_share_option && value >= 1) /* a bare 1 would be refused when it is read back */
        return nv_owned_string_json(nv_format("%s%%", nv_show_number(100 * value).text));
    return cJSON_CreateNumber(value);
}

static bool parse_discrete(const nv_option *option, const char *text, void *field, nv_error *error)
{
    if (option->type == &nv_flag_option)
        return nv_parse_flag(text, field, error);
    if (option->type == &nv_choice_option)
        return nv_parse_choice(text, "value", option->choices, field, error);
    if (option->type == &nv_whole_option)
        return nv_parse_count(text, 0, NV_CONFIG_MAX_WHOLE, field, error);
    uint64_t count = 0;
    bool ok = nv_parse_count(text, (uint64_t)option->min, (uint64_t)option->max, &count, error);
    *(uint32_t *)field = (uint32_t)count;
    return ok;
}

static cJSON *save_discrete(const nv_option *option, const void *field)
{
    if (option->type == &nv_flag_option)
        return cJSON_CreateBool(*(const bool *)field);
    if (option->type == &nv_whole_option)
        return cJSON_CreateNumber((double)*(const uint64_t *)field);
    uint32_t value = *(const uint32_t *)field;
    return option->type == &nv_choice_option ? cJSON_CreateString(option->choices[value])
                                             : cJSON_CreateNumber(value);
}

static bool parse_text(const nv_option *option, const char *text, void *field, nv_error *error)
{
    (void)error;
    if (option->type == &nv_text_option)
        *(char **)field = nv_strdup(text);
    else
        nv_strings_add(field, text);
    return true;
}

static cJSON *save_text(const nv_option *option, const void *field)
{
    if (option->type != &nv_text_option)
        return nv_strings_json(field);
    const char *text = *(char *const *)field;
    return text ? cJSON_CreateString(text) : cJSON_CreateNull();
}

static void release_text(void *field)
{
    free(*(char **)field);
}

static void release_texts(void *field)
{
    nv_strings_free(field);
}

const nv_option_type nv_flag_option = {"flag", sizeof(bool), .parse = parse_discrete, .save = save_discrete};
const nv_option_type nv_choice_option = {"choice", sizeof(uint32_t), .parse = parse_discrete,
                                         .save = save_discrete};
const nv_option_type nv_count_option = {"count", sizeof(uint32_t), .parse = parse_discrete,
                                        .save = save_discrete};
const nv_option_type nv_whole_option = {"count", sizeof(uint64_t), .parse = parse_discrete,
                                        .save = save_discrete};
const nv_option_type nv_number_option = {"number", sizeof(double), .parse = parse_real, .save = save_real};
const nv_option_type nv_share_option = {"share", sizeof(double), .parse = parse_real, .save = save_real};
const nv_option_type nv_seconds_option = {"time", sizeof(double), .parse = parse_real, .save = save_real};
const nv_option_type nv_text_option = {"text",     sizeof(char *), NV_TAKES_STRING,
                                       parse_text, save_text,      release_text};
const nv_option_type nv_texts_option = {"texts",    sizeof(nv_strings), NV_TAKES_EACH_VALUE,
                                        parse_text, save_text,          release_texts};
const nv_option_type nv_list_option = {"list",     sizeof(nv_strings), NV_TAKES_EACH_ITEM,
                                       parse_text, save_text,          release_texts};
const nv_option_type nv_output_option = {.name = "output", .form = NV_TAKES_STRING};
