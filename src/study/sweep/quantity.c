/* Finds the first kind of quantity that every value of a varied name can be read as. */
#include "study/sweep/quantity.h"

#include "base/units.h"
#include "report/fields.h"

#include <math.h>
#include <string.h>

static bool parse_size(const char *text, double *size, nv_error *error)
{
    uint64_t size_bytes = 0;
    bool ok = nv_parse_size(text, &size_bytes, error);
    *size = (double)size_bytes;
    return ok;
}

static const nv_quantity length = {nv_parse_length, "m", 1, NV_SCALE_LOG};
static const nv_quantity quantities[] = {
    {nv_parse_number, NULL, 1, NV_SCALE_LOG},  {nv_parse_long_time, "s", 1, NV_SCALE_LOG},
    {parse_size, "B", 1, NV_SCALE_BYTES},      {nv_parse_gbs, "GB/s", 1e9, NV_SCALE_LOG},
    {nv_parse_percent, NULL, 1, NV_SCALE_LOG},
};

double nv_quantity_value(const nv_quantity *kind, const char *text)
{
    double value = NAN;
    return kind->parse(text, &value, &(nv_error){0}) ? value : NAN;
}

static bool reads_all(const nv_quantity *kind, const cJSON *axis)
{
    const cJSON *value = nv_member(axis, "values")->child;
    while (value && !isnan(nv_quantity_value(kind, value->valuestring)))
        value = value->next;
    return !value;
}

const nv_quantity *nv_quantity_of(const cJSON *axis)
{
    /* Only its name tells a length of "3m" from a size. */
    const char *parameter = strrchr(nv_string(axis, "name"), '.');
    if (parameter && strcmp(parameter, ".length") == 0)
        return reads_all(&length, axis) ? &length : NULL;
    for (size_t i = 0; i < NV_COUNT(quantities); i++)
        if (reads_all(&quantities[i], axis))
            return &quantities[i];
    return NULL;
}
