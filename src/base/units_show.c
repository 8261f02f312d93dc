/* Formats quantities with their units. units.c parses them. */
#include "base/text/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    double scale;
} step;

static const step size_steps[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                  {"GiB", 0x1p30}, {"TiB", 0x1p40}, {NULL, 0}};
static const step time_steps[] = {{"ps", 1e-12}, {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1},
                                  {"min", 60},   {"h", 3600},  {"d", 86400}, {NULL, 0}};
static const step rate_steps[] = {{"MB/s", 1e-3}, {"GB/s", 1}, {"TB/s", 1e3}, {"PB/s", 1e6}, {NULL, 0}};

static nv_shown show_digits(double number, int digits)
{
    nv_shown shown;
    snprintf(shown.text, sizeof shown.text, "%.*g", digits, number);
    char *comma = strchr(shown.text, ','); /* from the locale of a program that links the library */
    if (comma)
        *comma = '.';
    return shown;
}

static nv_shown with_unit(nv_shown number, const char *unit)
{
    size_t length = strlen(number.text);
    snprintf(number.text + length, sizeof number.text - length, " %s", unit);
    return number;
}

static nv_shown show_rounded(double value, const step *steps)
{
    while (steps[1].name && fabs(value) >= steps[1].scale * 0.99995)
        steps++;
    value /= steps->scale;
    return with_unit(fabs(value) < 9999 ? show_digits(value, 4) : show_digits(round(value), 9), steps->name);
}

nv_shown nv_show_number(double number)
{
    for (int digits = 15; digits < 17; digits++) {
        nv_shown shown = show_digits(number, digits);
        double read = 0;
        const char *end = NULL;
        if (nv_scan_number(shown.text, &read, &end) && read == number)
            return shown;
    }
    return show_digits(number, 17);
}

nv_shown nv_show_size(uint64_t size_bytes)
{
    const step *unit = size_steps;
    for (; unit[1].name && size_bytes > 0 && size_bytes % 1024 == 0; unit++)
        size_bytes /= 1024;
    nv_shown shown;
    snprintf(shown.text, sizeof shown.text, "%" PRIu64 " %s", size_bytes, unit->name);
    return shown;
}

nv_shown nv_show_exact_time(int64_t time_ps)
{
    const step *unit = time_steps;
    double scale = 1;
    for (; unit->scale < 1 && (time_ps == 0 || fabs((double)time_ps) >= scale * 1000); unit++)
        scale *= 1000;
    return with_unit(nv_show_number((double)time_ps / scale), unit->name);
}

nv_shown nv_show_rough_size(double size_bytes)
{
    return show_rounded(size_bytes, size_steps);
}

nv_shown nv_show_time(int64_t time_ps)
{
    return nv_show_long_time((double)time_ps * 1e-12);
}

nv_shown nv_show_long_time(double time_s)
{
    return time_s == 0 ? (nv_shown){"0 s"} : show_rounded(time_s, time_steps);
}

nv_shown nv_show_gbs(double rate_gbs)
{
    return rate_gbs == 0 ? (nv_shown){"0 GB/s"} : show_rounded(rate_gbs, rate_steps);
}

char *nv_format_indices(const uint32_t *indices, uint32_t count)
{
    nv_text text = {0};
    nv_text_add_bytes(&text, "", 0);
    for (uint32_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && indices[last + 1] == indices[last] + 1)
            last++;
        nv_text_add(&text, "%s%u", first > 0 ? "," : "", indices[first]);
        if (last > first)
            nv_text_add(&text, "-%u", indices[last]);
    }
    return text.chars;
}
