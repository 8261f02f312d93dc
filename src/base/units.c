/* Parses quantities with their units. units_show.c formats them. */
#include "base/units.h"

#include "base/clock.h"
#include "base/limits.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"

typedef struct {
    const char *spellings; /* separated by spaces */
    double scale;
} unit;

static const unit size_units[] = {
    {"b byte bytes", 1},     {"k kb ki kib", 0x1p10}, {"m mb mi mib", 0x1p20},
    {"g gb gi gib", 0x1p30}, {"t tb ti tib", 0x1p40}, {NULL, 0},
};

static const unit time_units[] = {
    {"ps psec picosecond picoseconds", 1},
    {"ns nsec nsecs nanosecond nanoseconds", 1e3},
    {"us µs μs usec usecs µsec μsec microsecond microseconds", 1e6},
    {"ms msec msecs millisecond milliseconds", 1e9},
    {"s sec secs second seconds", 1e12},
    {"m min mins minute minutes", 60e12},
    {"h hr hrs hour hours", 3600e12},
    {"d day days", 86400e12},
    {"w wk week weeks", 7 * 86400e12},
    {"y yr yrs year years", 365.25 * 86400e12},
    {NULL, 0},
};

static const unit rate_prefixes[] = {
    {"k", 1e3},     {"m", 1e6},     {"g", 1e9},     {"t", 1e12}, {"ki", 0x1p10},
    {"mi", 0x1p20}, {"gi", 0x1p30}, {"ti", 0x1p40}, {NULL, 0},
};

static const unit length_units[] = {
    {"m meter meters metre metres", 1},
    {"cm", 0.01},
    {"mm", 0.001},
    {"km", 1000},
    {"ft feet", 0.3048},
    {NULL, 0},
};

/* 0 if the table has no such unit. */
static double find_scale(const unit *units, const char *word, size_t length)
{
    for (; units->spellings; units++) {
        for (const char *at = units->spellings; *at; at += *at == ' ') {
            size_t size = strcspn(at, " ");
            if (size == length && strncasecmp(at, word, length) == 0)
                return units->scale;
            at += size;
        }
    }
    return 0;
}

/* Word processors put no-break and thin spaces before units. */
static const char *skip_spaces(const char *at)
{
    for (;;) {
        if (isspace((unsigned char)*at))
            at++;
        else if (strncmp(at, "\u00a0", 2) == 0)
            at += 2;
        else if (strncmp(at, "\u202f", 3) == 0 || strncmp(at, "\u2009", 3) == 0)
            at += 3;
        else
            return at;
    }
}

bool nv_scan_number(const char *text, double *number, const char **end)
{
    const char *digits = text + (*text == '-' || *text == '+');
    if (!isdigit((unsigned char)digits[*digits == '.']))
        return false;
    if (digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x') {
        *number = 0;
        *end = digits + 1;
        return true;
    }
    size_t count = strspn(digits, DIGITS);
    if (count < 10 && (digits[count] == '\0' || !strchr(".eE", digits[count]))) { /* the common, quick case */
        *number = 0;
        for (*end = digits; count-- > 0; ++*end)
            *number = 10 * *number + (**end - '0');
        *number *= *text == '-' ? -1 : 1;
        return true;
    }
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        nv_out_of_memory();
    *number = strtod_l(text, (char **)end, plain);
    freelocale(plain);
    return true;
}

typedef struct {
    double number;
    const char *unit; /* all that follows the number, without the spaces around it */
    size_t unit_length;
} quantity;

static bool refuse(nv_error *error, const char *text, const char *cause)
{
    return nv_fail(error, NV_BAD_INPUT, "'%.60s' %s", text, cause);
}

static bool refuse_kind(nv_error *error, const char *text, const char *expected)
{
    return nv_fail(error, NV_BAD_INPUT, "'%.60s' is not %s", text, expected);
}

static bool split_signed(const char *text, const char *expected, quantity *parts, nv_error *error)
{
    const char *end = "";
    *parts = (quantity){.unit = end};
    if (!nv_scan_number(skip_spaces(text), &parts->number, &end))
        return refuse_kind(error, text, expected);
    if (*end == ',' && isdigit((unsigned char)end[1]))
        return refuse(error, text,
                      "has a comma, which could be a decimal comma or separate thousands; write a decimal "
                      "point and no separators");
    if (!isfinite(parts->number))
        return refuse(error, text, "is too large");
    parts->unit = skip_spaces(end);
    parts->unit_length = strlen(parts->unit);
    while (parts->unit_length > 0 && isspace((unsigned char)parts->unit[parts->unit_length - 1]))
        parts->unit_length--;
    return true;
}

static bool split(const char *text, const char *expected, quantity *parts, nv_error *error)
{
    if (!split_signed(text, expected, parts, error))
        return false;
    if (parts->number < 0)
        return refuse(error, text, "is negative; it must be 0 or more");
    parts->number = fabs(parts->number);
    return true;
}

bool nv_parse_number(const char *text, double *number, nv_error *error)
{
    quantity parts;
    if (!split_signed(text, "a number", &parts, error))
        return false;
    if (parts.unit_length > 0)
        return refuse_kind(error, text, "a plain number; it takes no unit");
    *number = parts.number;
    return true;
}

bool nv_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count, nv_error *error)
{
    quantity parts;
    if (!split_signed(text, "a whole number", &parts, error))
        return false;
    if (parts.unit_length > 0 || parts.number != floor(parts.number))
        return refuse_kind(error, text, "a whole number");
    bool fits = parts.number >= 0 && parts.number < 0x1p64;
    uint64_t value = fits ? (uint64_t)parts.number : 0;
    if (parts.number >= 0x1p53 && text[strspn(text, " " DIGITS)] == '\0') { /* beyond a double's digits */
        errno = 0;
        value = strtoull(text, NULL, 10);
        fits = errno == 0;
    }
    if (!fits || value < min || value > max)
        return nv_fail(error, NV_BAD_INPUT,
                       "'%.60s' is out of range; it must be from %" PRIu64 " to %" PRIu64, text, min, max);
    *count = value;
    return true;
}

bool nv_parse_flag(const char *text, bool *flag, nv_error *error)
{
    static const unit words[] = {{"true on yes 1", 1}, {"false off no 0", -1}, {NULL, 0}};
    double sign = find_scale(words, text, strlen(text));
    if (sign == 0)
        return refuse_kind(error, text, "true or false");
    *flag = sign > 0;
    return true;
}

bool nv_parse_size(const char *text, uint64_t *size_bytes, nv_error *error)
{
    const char *expected = "a size; write bytes, or a number with K, M, G or T, such as 128M";
    quantity parts;
    if (!split(text, expected, &parts, error))
        return false;
    double scale = parts.unit_length > 0 ? find_scale(size_units, parts.unit, parts.unit_length) : 1;
    if (scale == 0)
        return refuse_kind(error, text, expected);
    if (scale > 1 && isupper((unsigned char)parts.unit[0]) && parts.unit[parts.unit_length - 1] == 'b')
        return refuse(error, text, "is ambiguous: a small b means bits; for bytes write a capital B");
    double bytes = parts.number * scale;
    if (bytes > 0x1p53)
        return refuse(error, text, "is too large");
    if ((scale == 1 && bytes != floor(bytes)) || (bytes > 0 && bytes < 1))
        return refuse_kind(error, text, "a whole number of bytes");
    *size_bytes = (uint64_t)bytes;
    return true;
}

static bool parse_picoseconds(const char *text, double *time_ps, nv_error *error)
{
    const char *expected = "a time; write a number with ps, ns, us, ms, s, min, h or d, such as 10us";
    quantity parts;
    if (!split(text, expected, &parts, error))
        return false;
    *time_ps = 0;
    if (parts.unit_length == 0)
        return parts.number == 0 ||
               refuse(error, text, "needs a unit of time: ps, ns, us, ms, s, min, h or d");
    for (double number = parts.number, last_scale = INFINITY;;) {
        size_t length = strcspn(parts.unit, " \t\n" DIGITS);
        double scale = find_scale(time_units, parts.unit, length);
        if (scale == 0 || scale >= last_scale)
            return refuse_kind(error, text, expected);
        *time_ps += number * scale;
        last_scale = scale;
        const char *next = skip_spaces(parts.unit + length);
        if (*next == '\0')
            return isfinite(*time_ps) || refuse(error, text, "is too large");
        if (!isdigit((unsigned char)*next) || !nv_scan_number(next, &number, &next))
            return refuse_kind(error, text, expected);
        parts.unit = skip_spaces(next);
    }
}

bool nv_parse_time(const char *text, int64_t *time_ps, nv_error *error)
{
    double exact_ps = 0;
    if (!parse_picoseconds(text, &exact_ps, error))
        return false;
    if (exact_ps >= (double)NV_NEVER)
        return refuse(error, text, "is too long; the limit is " NV_QUOTED(NV_MAX_TIME_DAYS) " days");
    *time_ps = nv_round_ps(exact_ps);
    return true;
}

bool nv_parse_long_time(const char *text, double *time_s, nv_error *error)
{
    double time_ps = 0;
    if (!parse_picoseconds(text, &time_ps, error))
        return false;
    /* Whole seconds stay whole, though a double cannot hold years of picoseconds. */
    double seconds = time_ps / 1e12;
    *time_s = fabs(seconds - round(seconds)) <= 1e-15 * seconds ? round(seconds) : seconds;
    return true;
}

/* The bits in what a rate counts: 8, 1, 0 if the spelling is unknown, or -1 if it could be either. */
static double bits_per_item(const char *word, size_t prefix_length, size_t length)
{
    static const unit spelled_out[] = {
        {"bit bits bit/s bits/s bit/sec bits/sec bitps", 1},
        {"byte/s bytes/s byte/sec bytes/sec", 8},
        {NULL, 0},
    };
    static const unit abbreviated[] = {{"b/s b/sec bps", 1}, {NULL, 0}};
    const char *rest = word + prefix_length;
    length -= prefix_length;
    if (find_scale(abbreviated, rest, length) == 0)
        return find_scale(spelled_out, rest, length);
    if (strncmp(rest, "bps", 3) == 0)
        return 1;
    if (rest[0] == 'B')
        return rest[1] == 'P' ? -1 : 8;
    return prefix_length > 0 && islower((unsigned char)word[0]) && word[0] != 'k' ? -1 : 1;
}

static bool parse_rate(const char *text, double result_bits, double *rate, nv_error *error)
{
    const char *expected = "a rate; write a number with GB/s (bytes) or Gb/s (bits)";
    quantity parts;
    if (!split(text, expected, &parts, error))
        return false;
    if (parts.unit_length > 0) {
        size_t prefix_length = NV_MIN(strcspn(parts.unit, "bB"), parts.unit_length);
        double scale = prefix_length > 0 ? find_scale(rate_prefixes, parts.unit, prefix_length) : 1;
        double bits = bits_per_item(parts.unit, prefix_length, parts.unit_length);
        if (scale == 0 || bits == 0)
            return refuse_kind(error, text, expected);
        if (bits < 0)
            return refuse(error, text, "is ambiguous; write GB/s for bytes or Gb/s for bits");
        parts.number *= scale * bits / (1e9 * result_bits);
    }
    if (!isfinite(parts.number))
        return refuse(error, text, "is too large");
    *rate = parts.number;
    return true;
}

bool nv_parse_gbs(const char *text, double *rate_gbs, nv_error *error)
{
    return parse_rate(text, 8, rate_gbs, error);
}

bool nv_parse_gbps(const char *text, double *rate_gbps, nv_error *error)
{
    return parse_rate(text, 1, rate_gbps, error);
}

bool nv_parse_percent(const char *text, double *share, nv_error *error)
{
    static const unit percent[] = {{"% percent pct", 100}, {NULL, 0}};
    const char *expected = "a percentage such as 2%";
    quantity parts;
    if (!split(text, expected, &parts, error))
        return false;
    if (parts.unit_length == 0 && parts.number >= 1)
        return nv_fail(error, NV_BAD_INPUT, "'%.60s' is ambiguous; write %g%% or %g%%", text, parts.number,
                       100 * parts.number);
    double whole = parts.unit_length > 0 ? find_scale(percent, parts.unit, parts.unit_length) : 1;
    if (whole == 0)
        return refuse_kind(error, text, expected);
    *share = parts.number / whole;
    return true;
}

bool nv_parse_length(const char *text, double *length_m, nv_error *error)
{
    const char *expected = "a length; write a number with mm, cm, m or km";
    quantity parts;
    if (!split(text, expected, &parts, error))
        return false;
    double scale = parts.unit_length > 0 ? find_scale(length_units, parts.unit, parts.unit_length) : 1;
    if (scale == 0)
        return refuse_kind(error, text, expected);
    *length_m = parts.number * scale;
    return true;
}

static bool scan_index(const char **at, uint64_t *index)
{
    *at = skip_spaces(*at);
    if (!isdigit((unsigned char)**at))
        return false;
    *index = strtoull(*at, (char **)at, 10);
    *at = skip_spaces(*at);
    return true;
}

static bool scan_indices(const char *text, uint32_t limit, bool *seen, nv_indices *indices, nv_error *error)
{
    for (const char *at = text;; at++) {
        uint64_t first = 0;
        bool valid = scan_index(&at, &first);
        uint64_t last = first;
        if (valid && *at == '-') {
            at++;
            valid = scan_index(&at, &last);
        }
        if (!valid || (*at != ',' && *at != '\0'))
            return refuse_kind(error, text, "a list of numbers such as 0-3,6");
        if (last < first)
            return refuse(error, text, "has a range that runs backwards; put the smaller number first");
        if (last >= limit)
            return nv_fail(error, NV_BAD_INPUT, "'%.60s' is out of range: there are %u, numbered from 0",
                           text, limit);
        for (uint32_t index = (uint32_t)first; index <= last; index++) {
            if (seen[index])
                return nv_fail(error, NV_BAD_INPUT, "'%.60s' names %u twice", text, index);
            seen[index] = true;
            NV_PUSH(*indices, index);
        }
        if (*at == '\0')
            return true;
    }
}

bool nv_parse_indices(const char *text, uint32_t limit, nv_indices *indices, nv_error *error)
{
    uint32_t count = indices->count;
    bool *seen = NV_NEW(bool, limit);
    bool parsed = scan_indices(text, limit, seen, indices, error);
    free(seen);
    if (!parsed)
        indices->count = count;
    return parsed;
}
