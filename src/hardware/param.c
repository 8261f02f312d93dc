/* Parses, range-checks and formats a parameter's field according to its type. */
#include "hardware/param.h"

#include "base/text/suggest.h"
#include "hardware/fec.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const fec_names[] = {"none", "rs544", "rs546", "rs528", "rs272", NULL};
static const nv_fec named_fecs[] = {{0}, {544, 514, 10}, {546, 516, 10}, {528, 514, 10}, {272, 258, 10}};

/* Room for a field of any type. */
typedef union {
    bool flag;
    uint32_t count;
    double number;
    uint64_t bytes;
    int64_t time_ps;
    nv_fec fec;
    char name[NV_PARAM_NAME_BYTES];
} field;

static size_t field_size(nv_param_type type)
{
    if (type == NV_PARAM_FLAG)
        return sizeof(bool);
    if (type == NV_PARAM_NAME)
        return NV_PARAM_NAME_BYTES;
    if (type == NV_PARAM_COUNT || type == NV_PARAM_CHOICE || type == NV_PARAM_RELEASE)
        return sizeof(uint32_t);
    return type == NV_PARAM_FEC ? sizeof(nv_fec) : sizeof(double);
}

static field read_field(const nv_param *param, const void *object)
{
    field value = {0};
    memcpy(&value, (const char *)object + param->offset, field_size(param->type));
    return value;
}

const nv_param *nv_param_find(const nv_param_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->params[i].name, name) == 0)
            return &table->params[i];
    return NULL;
}

/* "rs(544,514)", "rs(255,239,8)", or with colons for use inside lists: "rs255:239:8". */
static bool scan_fec(const char *text, nv_fec *fec)
{
    uint32_t *parts[] = {&fec->n, &fec->k, &fec->symbol_bits};
    const char *at = text + (strncasecmp(text, "rs", 2) == 0 ? 2 : 0);
    size_t count = 0;
    for (at += strspn(at, " (-"); count < NV_COUNT(parts) && *at >= '0' && *at <= '9'; count++) {
        unsigned long number = strtoul(at, (char **)&at, 10);
        *parts[count] = (uint32_t)NV_MIN(number, UINT32_MAX);
        at += strspn(at, " ,:)");
    }
    return count >= 2 && *at == '\0';
}

bool nv_parse_fec(const char *text, nv_fec *fec, nv_error *error)
{
    *fec = (nv_fec){.symbol_bits = 10};
    if (!scan_fec(text, fec)) {
        uint32_t index = 0;
        if (strcasecmp(text, "off") != 0 && !nv_parse_choice(text, "FEC", fec_names, &index, error))
            return nv_fail(error, NV_BAD_INPUT,
                           "unknown FEC '%.60s'; choose from none, rs544, rs546, rs528, rs272, or write any "
                           "code as rs(N,K,SYMBOL_BITS)",
                           text);
        *fec = named_fecs[index];
        return true;
    }
    if (fec->symbol_bits < 2 || fec->symbol_bits > 16)
        return nv_fail(error, NV_BAD_INPUT, "'%.60s': a symbol has from 2 to 16 bits", text);
    if (fec->k == 0 || fec->k >= fec->n)
        return nv_fail(error, NV_BAD_INPUT, "'%.60s': K must be above 0 and below N", text);
    if (fec->n >= 1U << fec->symbol_bits)
        return nv_fail(error, NV_BAD_INPUT,
                       "'%.60s': a Reed-Solomon code on %u-bit symbols has at most %u; use larger symbols",
                       text, fec->symbol_bits, (1U << fec->symbol_bits) - 1);
    return true;
}

nv_shown nv_show_fec(nv_fec fec)
{
    nv_shown shown;
    snprintf(shown.text, sizeof shown.text, "rs(%u,%u,%u)", fec.n, fec.k, fec.symbol_bits);
    for (size_t i = 0; i < NV_COUNT(named_fecs); i++)
        if (memcmp(&fec, &named_fecs[i], sizeof fec) == 0)
            snprintf(shown.text, sizeof shown.text, "%s", fec_names[i]);
    return shown;
}

bool nv_parse_release(const char *text, uint32_t *release, nv_error *error)
{
    unsigned long parts[] = {0, 0, NV_LAST_PATCH};
    const char *at = text;
    size_t count = 0;
    while (count < NV_COUNT(parts) && (count == 0 || *at == '.') && isdigit((unsigned char)at[count > 0])) {
        parts[count] = strtoul(at + (count > 0), (char **)&at, 10);
        count++;
    }
    if (count < 2 || !strchr("+-", *at) || parts[0] > 99 || parts[1] > 99 || parts[2] > NV_LAST_PATCH)
        return nv_fail(error, NV_BAD_INPUT, "'%.60s' is not a version; write one such as 2.29 or 2.29.2",
                       text);
    *release = (uint32_t)NV_RELEASE(parts[0], parts[1], parts[2]);
    return true;
}

nv_shown nv_show_release(uint32_t release)
{
    nv_shown shown;
    snprintf(shown.text, sizeof shown.text, "%u.%u.%u", release / 10000, release / 100 % 100, release % 100);
    if (release % 100 == NV_LAST_PATCH)
        *strrchr(shown.text, '.') = '\0';
    return shown;
}

bool nv_param_is_name(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length > 0 && length < NV_PARAM_NAME_BYTES && !text[length];
}

static bool parse_field(const nv_param *param, const char *text, field *value, nv_error *error)
{
    uint64_t count = 0;
    switch (param->type) {
    case NV_PARAM_FLAG:
        return nv_parse_flag(text, &value->flag, error);
    case NV_PARAM_COUNT:
        if (!nv_parse_count(text, (uint64_t)param->min, (uint64_t)param->max, &count, error))
            return false;
        value->count = (uint32_t)count;
        return true;
    case NV_PARAM_NUMBER:
        return strchr(text, '%') && param->max <= 1 ? nv_parse_percent(text, &value->number, error)
                                                    : nv_parse_number(text, &value->number, error);
    case NV_PARAM_BYTES:
        return nv_parse_size(text, &value->bytes, error);
    case NV_PARAM_TIME:
        return nv_parse_time(text, &value->time_ps, error);
    case NV_PARAM_LONG_TIME:
        return nv_parse_long_time(text, &value->number, error);
    case NV_PARAM_GBS:
        return nv_parse_gbs(text, &value->number, error);
    case NV_PARAM_GBPS:
        return nv_parse_gbps(text, &value->number, error);
    case NV_PARAM_LENGTH:
        return nv_parse_length(text, &value->number, error);
    case NV_PARAM_NAME:
        strncpy(value->name, text, sizeof value->name - 1);
        return nv_param_is_name(text) ||
               nv_fail(error, NV_BAD_INPUT,
                       "'%.60s' is not a name; use up to %d letters, digits and underscores", text,
                       NV_PARAM_NAME_BYTES - 1);
    case NV_PARAM_RELEASE:
        return nv_parse_release(text, &value->count, error);
    case NV_PARAM_CHOICE:
        return nv_parse_choice(text, param->name, param->choices, &value->count, error);
    default:
        return nv_parse_fec(text, &value->fec, error);
    }
}

static double field_number(nv_param_type type, field value)
{
    switch (type) {
    case NV_PARAM_FLAG:
        return value.flag;
    case NV_PARAM_COUNT:
        return value.count;
    case NV_PARAM_BYTES:
        return (double)value.bytes;
    case NV_PARAM_TIME:
        return (double)value.time_ps;
    case NV_PARAM_CHOICE:
    case NV_PARAM_NAME:
    case NV_PARAM_FEC:
    case NV_PARAM_RELEASE:
        return NAN;
    default:
        return value.number;
    }
}

static nv_shown show_number(nv_param_type type, double number)
{
    static const char *const units[] = {[NV_PARAM_LONG_TIME] = " s",
                                        [NV_PARAM_GBS] = " GB/s",
                                        [NV_PARAM_GBPS] = " Gb/s",
                                        [NV_PARAM_LENGTH] = " m"};
    if (type == NV_PARAM_BYTES)
        return nv_show_size((uint64_t)NV_MIN(number, 0x1p63));
    if (type == NV_PARAM_TIME)
        return nv_show_exact_time((int64_t)NV_MIN(number, 0x1p62));
    bool in_hours = type == NV_PARAM_LONG_TIME && number > 0 && fmod(number, 3600) == 0;
    const char *unit = in_hours ? " h" : type < NV_COUNT(units) ? units[type] : NULL;
    nv_shown shown;
    snprintf(shown.text, sizeof shown.text, "%.30s%.6s",
             nv_show_number(in_hours ? number / 3600 : number).text, unit ? unit : "");
    return shown;
}

bool nv_param_parse(const nv_param *param, const char *text, void *object, nv_error *error)
{
    field value = {0};
    if (!parse_field(param, text, &value, error))
        return false;
    double number = field_number(param->type, value);
    if (param->type != NV_PARAM_FLAG && (number < param->min || number > param->max))
        return nv_fail(error, NV_BAD_INPUT, "'%.60s' is out of range; it must be from %s to %s", text,
                       show_number(param->type, param->min).text, show_number(param->type, param->max).text);
    memcpy((char *)object + param->offset, &value, field_size(param->type));
    return true;
}

nv_shown nv_param_show(const nv_param *param, const void *object)
{
    field value = read_field(param, object);
    if (param->type == NV_PARAM_FEC)
        return nv_show_fec(value.fec);
    if (param->type == NV_PARAM_RELEASE)
        return nv_show_release(value.count);
    if (param->type == NV_PARAM_FLAG)
        return value.flag ? (nv_shown){"true"} : (nv_shown){"false"};
    if (param->type != NV_PARAM_CHOICE && param->type != NV_PARAM_NAME)
        return show_number(param->type, field_number(param->type, value));
    nv_shown shown;
    snprintf(shown.text, sizeof shown.text, "%s", param->choices ? param->choices[value.count] : value.name);
    return shown;
}

double nv_param_number(const nv_param *param, const void *object)
{
    return field_number(param->type, read_field(param, object));
}
