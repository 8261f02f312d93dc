/* The types of value that any command's options can have. */
#include "base/option/option.h"
#include "base/text/suggest.h"

#include <strings.h>

static bool parse_flag(const nv_option *option, const char *text, void *field, nv_error *error)
{
    (void)option;
    return nv_parse_flag(text, field, error);
}

static cJSON *save_flag(const nv_option *option, const void *field)
{
    (void)option;
    return cJSON_CreateBool(*(const bool *)field);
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

static bool parse_choice(const nv_option *option, const char *text, void *field, nv_error *error)
{
    return nv_parse_choice(text, "value", option->choices, field, error);
}

static cJSON *save_choice(const nv_option *option, const void *field)
{
    return cJSON_CreateString(option->choices[*(const uint32_t *)field]);
}

static bool parse_count(const nv_option *option, const char *text, void *field, nv_error *error)
{
    if (option->type == &nv_whole_option)
        return nv_parse_count(text, 0, NV_CONFIG_MAX_WHOLE, field, error);
    uint64_t count = 0;
    bool ok = nv_parse_count(text, (uint64_t)option->min, (uint64_t)option->max, &count, error);
    *(uint32_t *)field = (uint32_t)count;
    return ok;
}

static cJSON *save_count(const nv_option *option, const void *field)
{
    bool is_wide = option->type == &nv_whole_option;
    return cJSON_CreateNumber(is_wide ? (double)*(const uint64_t *)field : *(const uint32_t *)field);
}

static bool parse_number(const nv_option *option, const char *text, void *field, nv_error *error)
{
    double *number = field;
    return nv_parse_number(text, number, error) &&
           ((*number >= option->min && *number <= option->max) ||
            nv_fail(error, NV_BAD_INPUT, "%g is out of range; use %g to %g", *number, option->min,
                    option->max));
}

static bool parse_share(const nv_option *option, const char *text, void *field, nv_error *error)
{
    double *share = field;
    return nv_parse_percent(text, share, error) &&
           (option->max == 0 || *share <= 1 ||
            nv_fail(error, NV_BAD_INPUT, "%g%% is more than the whole; give at most 100%%", 100 * *share));
}

/* A bare share of 1 or more would be refused when it is read back, so it is saved as a percentage. */
static cJSON *save_number(const nv_option *option, const void *field)
{
    double number = *(const double *)field;
    if (option->type != &nv_share_option || number < 1)
        return cJSON_CreateNumber(number);
    return nv_owned_string_json(nv_format("%s%%", nv_show_number(100 * number).text));
}

static bool defaults_to_auto(const nv_option *option)
{
    return option->by_default && strcasecmp(option->by_default, "auto") == 0;
}

static bool parse_seconds(const nv_option *option, const char *text, void *field, nv_error *error)
{
    double *time_s = field;
    if (defaults_to_auto(option) && strcasecmp(text, "auto") == 0)
        return true;
    return nv_parse_long_time(text, time_s, error) &&
           ((*time_s >= option->min && *time_s <= option->max) ||
            nv_fail(error, NV_BAD_INPUT, "%s is out of range; give from %g s to %g s",
                    nv_show_long_time(*time_s).text, option->min, option->max));
}

static cJSON *save_seconds(const nv_option *option, const void *field)
{
    double time_s = *(const double *)field;
    if (time_s == 0 && defaults_to_auto(option))
        return cJSON_CreateString("auto");
    return nv_owned_string_json(nv_format("%s s", nv_show_number(time_s).text));
}

const nv_option_type nv_flag_option = {"flag", sizeof(bool), NV_TAKES_ONE, parse_flag, save_flag, NULL};
const nv_option_type nv_text_option = {"text",     sizeof(char *), NV_TAKES_STRING,
                                       parse_text, save_text,      release_text};
const nv_option_type nv_texts_option = {"texts",    sizeof(nv_strings), NV_TAKES_EACH_VALUE,
                                        parse_text, save_text,          release_texts};
const nv_option_type nv_list_option = {"list",     sizeof(nv_strings), NV_TAKES_EACH_ITEM,
                                       parse_text, save_text,          release_texts};
const nv_option_type nv_choice_option = {"choice",     sizeof(uint32_t), NV_TAKES_ONE,
                                         parse_choice, save_choice,      NULL};
const nv_option_type nv_count_option = {"count",     sizeof(uint32_t), NV_TAKES_ONE,
                                        parse_count, save_count,       NULL};
const nv_option_type nv_whole_option = {"count",     sizeof(uint64_t), NV_TAKES_ONE,
                                        parse_count, save_count,       NULL};
const nv_option_type nv_number_option = {"number",     sizeof(double), NV_TAKES_ONE,
                                         parse_number, save_number,    NULL};
const nv_option_type nv_share_option = {"share",     sizeof(double), NV_TAKES_ONE,
                                        parse_share, save_number,    NULL};
const nv_option_type nv_seconds_option = {"time",        sizeof(double), NV_TAKES_ONE,
                                          parse_seconds, save_seconds,   NULL};
const nv_option_type nv_output_option = {.name = "output", .form = NV_TAKES_STRING};
