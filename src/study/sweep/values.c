/* The lists and ranges that say which values a name takes. */
#include "study/sweep/sweep.h"

#include "base/limits.h"
#include "base/units.h"
#include "study/saved.h"
#include "study/sweep/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

typedef struct {
    double first, last;
    double step;
    bool multiplies;
    const char *unit;
} range;

static bool key_is(const char *key, const char *name)
{
    return key && strcmp(key, name) == 0;
}

static bool split_quantity(const char *text, double *number, const char **unit)
{
    if (!nv_scan_number(text, number, unit) || !isfinite(*number))
        return false;
    *unit += strspn(*unit, " ");
    return true;
}

/* Brings quantities of unlike units to the unit of their kind. */
static bool convert_quantities(const nv_quantity *kind, const char *const *texts, double *numbers,
                               size_t count, const char **unit)
{
    *unit = kind->unit && kind != &nv_size_quantity ? kind->unit : "";
    for (size_t i = 0; i < count; i++)
        if (!kind->parse(texts[i], &numbers[i], &(nv_error){0}))
            return false;
    return true;
}

static bool read_quantities(const char *key, const char *const *texts, double *numbers, size_t count,
                            const char **unit)
{
    bool one_unit = split_quantity(texts[0], &numbers[0], unit);
    for (size_t i = 1; one_unit && i < count; i++) {
        const char *other = NULL;
        one_unit = split_quantity(texts[i], &numbers[i], &other) && strcmp(other, *unit) == 0;
    }
    if (one_unit)
        return true;
    const nv_quantity *kind = key ? nv_quantity_named(key) : NULL;
    return convert_quantities(kind ? kind : &nv_size_quantity, texts, numbers, count, unit) ||
           (!kind && convert_quantities(&nv_time_quantity, texts, numbers, count, unit));
}

/* `step` is "2", "x10" or NULL. */
static bool read_range(const char *key, const char *first, const char *last, const char *step, range *read,
                       nv_error *error)
{
    const char *texts[] = {first, last, step};
    double numbers[] = {0, 0, 1};
    read->multiplies = step && (*step == 'x' || *step == '*');
    if (!read_quantities(key, texts, numbers, step && !read->multiplies ? 3 : 2, &read->unit))
        return nv_fail(error, NV_BAD_INPUT, "its ends and its step must be numbers with units of one kind");
    if (read->multiplies && !nv_parse_number(step + 1, &numbers[2], error))
        return false;
    read->first = numbers[0];
    read->last = numbers[1];
    read->step = numbers[2];

    if (read->first > read->last)
        return nv_fail(error, NV_BAD_INPUT, "it runs backwards; put the smaller end first");
    if (!step && (read->first != floor(read->first) || read->last != floor(read->last)))
        return nv_fail(error, NV_BAD_INPUT, "it needs a step, as in 0..1:0.25 or 1e-9..1e-5:x10");
    if (read->multiplies ? read->step <= 1 || read->first <= 0 : read->step <= 0)
        return nv_fail(error, NV_BAD_INPUT, "it would never reach its end; use a larger step or start");
    return true;
}

static bool add_value(nv_strings *values, const char *value, nv_error *error)
{
    nv_strings_add(values, value);
    return values->count <= NV_MAX_SWEEP_POINTS ||
           nv_fail(error, NV_BAD_INPUT, "that is more than the limit of %d points", NV_MAX_SWEEP_POINTS);
}

static bool add_range(const range *values_of, nv_strings *values, nv_error *error)
{
    for (int i = 0;; i++) {
        double value = values_of->multiplies ? values_of->first * pow(values_of->step, i)
                                             : values_of->first + values_of->step * i;
        /* Rounding drops the noise of 0.1 + 0.2, which would also hide the last value. */
        char digits[40];
        snprintf(digits, sizeof digits, value == floor(value) && fabs(value) < 1e16 ? "%.0f" : "%.12g",
                 value);
        if (strtod(digits, NULL) > values_of->last && value > values_of->last)
            return true;
        char *text = nv_format("%s%s", digits, values_of->unit);
        bool ok = add_value(values, text, error);
        free(text);
        if (!ok)
            return false;
    }
}

/* Where a range's first end stops and how long its sign is, or NULL. "0-3" is a list of GPUs, not a range. */
static char *find_range_sign(const char *key, char *item, size_t *length)
{
    if (!isdigit((unsigned char)item[item[0] == '-']) || (key && nv_is_path_key(key)))
        return NULL;
    char *dots = strstr(item, "..");
    *length = dots ? 2 : 1;
    if (dots)
        return dots;
    char *dash = item + strspn(item, DIGITS);
    bool whole_numbers = dash != item && dash[0] == '-' && dash[1] && !dash[1 + strspn(dash + 1, DIGITS)];
    return whole_numbers && !key_is(key, "gpus") ? dash : NULL;
}

bool nv_sweep_add_item(const char *key, const char *item, nv_strings *values, nv_error *error)
{
    if (!*item)
        return nv_fail(error, NV_BAD_INPUT, "a value is empty; check the commas");
    char *first = nv_strdup(item);
    size_t sign_length = 0;
    char *sign = find_range_sign(key, first, &sign_length);
    bool ok = false;
    if (sign) {
        *sign = '\0';
        char *step = sign + sign_length;
        const char *last = strsep(&step, ":");
        range read = {0};
        ok = (read_range(key, first, last, step, &read, error) && add_range(&read, values, error)) ||
             nv_fail_in(error, "the range '%s'", item);
    } else {
        ok = add_value(values, item, error);
    }
    free(first);
    return ok;
}

/* Semicolons, if there are any, part the items. Otherwise commas do, but not those in "rs(544,514)" or
 * those before a fault's fields. */
static size_t item_length(const char *key, const char *list, bool by_semicolons)
{
    if (by_semicolons)
        return strcspn(list, ";");
    int depth = 0;
    size_t length = 0;
    for (; list[length]; length++) {
        depth += (list[length] == '(') - (list[length] == ')');
        if (list[length] != ',' || depth > 0)
            continue;
        const char *next = list + length + 1;
        if (!key_is(key, "fault") || next[strcspn(next, "=,+")] != '=')
            break;
    }
    return length;
}

bool nv_sweep_add_values(const char *key, const char *list, nv_strings *values, nv_error *error)
{
    bool by_semicolons = strchr(list, ';') != NULL;
    for (;;) {
        list += strspn(list, " ");
        size_t length = item_length(key, list, by_semicolons);
        size_t kept = length;
        while (kept > 0 && list[kept - 1] == ' ')
            kept--;
        char *item = nv_format("%.*s", (int)kept, list);
        bool ok = nv_sweep_add_item(key, item, values, error);
        free(item);
        if (!ok || !list[length])
            return ok;
        list += length + 1;
    }
}

static bool parse_values(const nv_option *option, const char *text, void *values, nv_error *error)
{
    return nv_sweep_add_values(option->key, text, values, error);
}

static cJSON *save_values(const nv_option *option, const void *values)
{
    return nv_list_option.save(option, values);
}

static void release_values(void *values)
{
    nv_strings_free(values);
}

const nv_option_type nv_values_option = {"list",       sizeof(nv_strings), NV_TAKES_LIST,
                                         parse_values, save_values,        release_values};
