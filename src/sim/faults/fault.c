/* Parses and checks the text of a fault. */
#include "sim/faults/fault.h"

#include "base/text/lines.h"
#include "base/text/suggest.h"
#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

typedef enum {
    FIELD_ON,
    FIELD_AT,
    FIELD_FOR, /* the last that every kind takes */
    FIELD_RATE,
    FIELD_TO,
    FIELD_OVER,
    FIELD_LENGTH,
    FIELD_GAP,
    FIELD_OUTAGE,
    FIELD_COUNT,
} field;

const char *const nv_fault_kind_names[] = {"ber",         "burst",    "lane_down", "link_down", "link_flap",
                                           "switch_down", "gpu_down", "link_slow", "gpu_slow",  NULL};
const char *const nv_fault_keys[] = {"kind", "on",     "at",  "for",    "rate", "to",
                                     "over", "length", "gap", "outage", NULL};
static const char *const *const field_names = nv_fault_keys + 1;

/* Assumed, and listed in docs/faults.md. */
#define DEFAULT_BER 1e-4
#define DEFAULT_WORSENING_PS (10 * NV_MS)
#define DEFAULT_BURST_BER 0.1
#define DEFAULT_BURST_BITS 1e3
#define DEFAULT_GAP_BITS 1e7
#define DEFAULT_FLAPS_PER_S 100.0
#define DEFAULT_OUTAGE_PS (100 * NV_US)
#define DEFAULT_SLOW_RATE 0.5

#define LEAST_SLOW_RATE 0.001

static bool kind_takes(nv_fault_kind kind, field name)
{
    static const unsigned own_fields[] = {
        [NV_FAULT_BER] = 1U << FIELD_RATE | 1U << FIELD_TO | 1U << FIELD_OVER,
        [NV_FAULT_BURST] = 1U << FIELD_RATE | 1U << FIELD_LENGTH | 1U << FIELD_GAP,
        [NV_FAULT_LINK_FLAP] = 1U << FIELD_RATE | 1U << FIELD_OUTAGE,
        [NV_FAULT_LINK_SLOW] = 1U << FIELD_RATE,
        [NV_FAULT_GPU_SLOW] = 1U << FIELD_RATE,
    };
    return name <= FIELD_FOR || (own_fields[kind] >> name & 1) != 0;
}

static bool fail_not_taken(nv_fault_kind kind, field name, nv_error *error)
{
    nv_text taken = {0};
    for (field other = 0; other < FIELD_COUNT; other++)
        if (kind_takes(kind, other))
            nv_text_add(&taken, "%s%s", taken.length > 0 ? ", " : "", field_names[other]);
    nv_fail(error, NV_BAD_INPUT, "%s has no '%s'; its fields are %s", nv_fault_kind_names[kind],
            field_names[name], nv_text_get(&taken));
    nv_text_free(&taken);
    return false;
}

/* Cuts `text` up, leaving each field's value in `values`. */
static bool split_fields(char *text, nv_fault_kind *kind, const char **values, nv_error *error)
{
    const char *first = nv_trim(strsep(&text, ","));
    if (strchr(first, '='))
        return nv_fail(error, NV_BAD_INPUT,
                       "a fault begins with its kind, as in ber,rate=1e-6 or link_down,on=gpu0/link3");
    uint32_t index = 0;
    if (!nv_parse_choice(first, "kind of fault", nv_fault_kind_names, &index, error))
        return false;
    *kind = index;

    while (text) {
        char *value = strsep(&text, ",");
        const char *name = nv_trim(strsep(&value, "="));
        if (!value)
            return nv_fail(error, NV_BAD_INPUT,
                           "'%s' is not FIELD=VALUE; commas separate fields, so use a decimal point, and "
                           "one fault for each target",
                           name);
        if (!nv_parse_choice(name, "field", field_names, &index, error))
            return false;
        if (!kind_takes(*kind, index))
            return fail_not_taken(*kind, index, error);
        if (values[index])
            return nv_fail(error, NV_BAD_INPUT, "'%s' is given twice", name);
        values[index] = nv_trim(value);
        if (values[index][0] == '\0')
            return nv_fail(error, NV_BAD_INPUT, "'%s' has no value", name);
    }
    return true;
}

/* read_time and read_number leave the result alone if the field was not given. */

static bool read_time(const char **values, field name, int64_t *time_ps, nv_error *error)
{
    if (!values[name])
        return true;
    if (!nv_parse_time(values[name], time_ps, error))
        return nv_fail_in(error, "%s", field_names[name]);
    if (*time_ps == 0 && name != FIELD_AT)
        return nv_fail(error, NV_BAD_INPUT, "%s: must be longer than 0", field_names[name]);
    return true;
}

typedef struct {
    const char *what;
    double min, max;
} range;

static const range error_rates = {"a bit error rate", 0, 0.5};
static const range bit_counts = {"a number of bits", 1, 1e18};
static const range flap_rates = {"a number of flaps a second", 1e-6, 1e9};

static bool read_number(const char **values, field name, range allowed, double *number, nv_error *error)
{
    if (!values[name])
        return true;
    if (!nv_parse_number(values[name], number, error))
        return nv_fail_in(error, "%s", field_names[name]);
    if (*number < allowed.min || *number > allowed.max)
        return nv_fail(error, NV_BAD_INPUT, "%s: %s is impossible; give %s from %s to %s", field_names[name],
                       values[name], allowed.what, nv_show_number(allowed.min).text,
                       nv_show_number(allowed.max).text);
    return true;
}

static bool read_ber(const char **values, nv_fault *fault, nv_error *error)
{
    fault->rate = DEFAULT_BER;
    if (values[FIELD_TO])
        fault->over_ps = fault->for_ps < NV_NEVER ? fault->for_ps : DEFAULT_WORSENING_PS;
    if (!read_number(values, FIELD_RATE, error_rates, &fault->rate, error) ||
        !read_number(values, FIELD_TO, error_rates, &fault->final_rate, error) ||
        !read_time(values, FIELD_OVER, &fault->over_ps, error))
        return false;
    if (values[FIELD_OVER] && !values[FIELD_TO])
        return nv_fail(error, NV_BAD_INPUT, "'over' needs 'to', the rate to be reached in that time");
    if (values[FIELD_TO] && (fault->rate == 0 || fault->final_rate == 0))
        return nv_fail(error, NV_BAD_INPUT,
                       "a rate changes by equal ratios, so 'rate' and 'to' must be above 0; try 1e-15");
    return true;
}

static bool read_burst(const char **values, nv_fault *fault, nv_error *error)
{
    nv_burst *burst = &fault->burst;
    *burst = (nv_burst){DEFAULT_BURST_BER, DEFAULT_BURST_BITS, DEFAULT_GAP_BITS};
    return read_number(values, FIELD_RATE, error_rates, &burst->ber, error) &&
           read_number(values, FIELD_LENGTH, bit_counts, &burst->length_bits, error) &&
           read_number(values, FIELD_GAP, bit_counts, &burst->gap_bits, error);
}

/* `for` alone means one outage of that length. */
static bool read_flap(const char **values, nv_fault *fault, nv_error *error)
{
    bool single = values[FIELD_FOR] && !values[FIELD_RATE] && !values[FIELD_OUTAGE];
    fault->rate = single ? 0 : DEFAULT_FLAPS_PER_S;
    fault->outage_ps = single ? fault->for_ps : DEFAULT_OUTAGE_PS;
    return read_number(values, FIELD_RATE, flap_rates, &fault->rate, error) &&
           read_time(values, FIELD_OUTAGE, &fault->outage_ps, error);
}

static bool read_slow(const char *rate, nv_fault *fault, nv_error *error)
{
    fault->rate = DEFAULT_SLOW_RATE;
    if (rate && !(strchr(rate, '%') ? nv_parse_percent : nv_parse_number)(rate, &fault->rate, error))
        return nv_fail_in(error, "rate");
    return (fault->rate >= LEAST_SLOW_RATE && fault->rate <= 1) ||
           nv_fail(error, NV_BAD_INPUT,
                   "rate: %.40s is impossible; give the share of the normal rate that is left, from %g to 1",
                   rate, LEAST_SLOW_RATE);
}

static bool read_fields(const char **values, nv_fault *fault, nv_error *error)
{
    fault->target = values[FIELD_ON] ? nv_strdup(values[FIELD_ON]) : NULL;
    fault->timed = values[FIELD_AT] != NULL;
    if (!read_time(values, FIELD_AT, &fault->at_ps, error) ||
        !read_time(values, FIELD_FOR, &fault->for_ps, error))
        return false;
    switch (fault->kind) {
    case NV_FAULT_BER:
        return read_ber(values, fault, error);
    case NV_FAULT_BURST:
        return read_burst(values, fault, error);
    case NV_FAULT_LINK_FLAP:
        return read_flap(values, fault, error);
    case NV_FAULT_LINK_SLOW:
    case NV_FAULT_GPU_SLOW:
        return read_slow(values[FIELD_RATE], fault, error);
    default:
        return true;
    }
}

bool nv_fault_parse(const char *spec, nv_fault *fault, nv_error *error)
{
    *fault = (nv_fault){.spec = nv_strdup(spec), .for_ps = NV_NEVER};
    char *text = nv_strdup(spec);
    const char *values[FIELD_COUNT] = {0};
    bool parsed = split_fields(text, &fault->kind, values, error) && read_fields(values, fault, error);
    free(text);
    return parsed;
}

void nv_fault_free(nv_fault *fault)
{
    free(fault->spec);
    free(fault->target);
    free(fault->devices.items);
    free(fault->sites.items);
    *fault = (nv_fault){0};
}

/* Whenever a fault changes, each of its links weighs all its faults again. */
static bool check_overlaps(const nv_faults *faults, const nv_topology *topology, nv_error *error)
{
    uint32_t *counts = NV_NEW(uint32_t, faults->count > 0 ? topology->link_count : 0);
    for (uint32_t i = 0; i < faults->count; i++)
        for (uint32_t site = 0; site < faults->items[i].sites.count; site++)
            counts[faults->items[i].sites.items[site].link]++;
    uint64_t overlaps = 0;
    for (uint32_t i = 0; i < faults->count; i++) {
        const nv_fault *fault = &faults->items[i];
        uint64_t changes = (uint64_t)(fault->timed || fault->kind == NV_FAULT_LINK_FLAP) +
                           (fault->for_ps < NV_NEVER) + (fault->over_ps > 0 ? NV_WORSENING_STEPS : 0);
        for (uint32_t site = 0; site < fault->sites.count; site++)
            overlaps += changes * counts[fault->sites.items[site].link];
    }
    free(counts);
    return overlaps <= NV_MAX_FAULT_OVERLAPS ||
           nv_fail(error, NV_BAD_INPUT,
                   "too many faults with times share links: their changes times the faults on those links "
                   "come to "
                   "%" PRIu64
                   ", over the limit of %d; narrow their targets, or use 'to' for a rate that climbs",
                   overlaps, NV_MAX_FAULT_OVERLAPS);
}

bool nv_faults_read(const nv_strings *specs, const nv_topology *topology, nv_faults *faults, nv_error *error)
{
    *faults = (nv_faults){0};
    if (specs->count > NV_MAX_FAULTS)
        return nv_fail(error, NV_BAD_INPUT, "%u faults are more than the limit of %d; use wildcards",
                       specs->count, NV_MAX_FAULTS);
    uint64_t site_count = 0;
    for (uint32_t i = 0; i < specs->count; i++) {
        NV_PUSH(*faults, (nv_fault){0});
        nv_fault *fault = &faults->items[i];
        if (!nv_fault_parse(specs->items[i], fault, error) || !nv_fault_find_sites(fault, topology, error))
            return nv_fail_in(error, "fault '%.200s'", specs->items[i]);
        site_count += fault->sites.count;
        if (site_count > NV_MAX_FAULT_SITES)
            return nv_fail(error, NV_BAD_INPUT,
                           "the faults together strike links more than the limit of %d times; narrow their "
                           "targets",
                           NV_MAX_FAULT_SITES);
    }
    return check_overlaps(faults, topology, error);
}

void nv_faults_free(nv_faults *faults)
{
    for (uint32_t i = 0; i < faults->count; i++)
        nv_fault_free(&faults->items[i]);
    free(faults->items);
    *faults = (nv_faults){0};
}
