/* Reads the values of a varied name as numbers, for charts and for the numeric columns. */
#ifndef NV_STUDY_SWEEP_QUANTITY_H
#define NV_STUDY_SWEEP_QUANTITY_H

#include "report/chart/chart.h"

#include <cjson/cJSON.h>

typedef struct {
    bool (*parse)(const char *text, double *value, nv_error *error);
    const char *unit;    /* of the values that it gives, or NULL */
    double base_units;   /* in that unit: bytes, seconds, bytes a second or metres */
    nv_scale wide_scale; /* for values that span decades */
} nv_quantity;

extern const nv_quantity nv_size_quantity, nv_time_quantity;

/* What an option or a parameter takes, or NULL if its name does not tell. */
const nv_quantity *nv_quantity_named(const char *name);

/* What all the values of an entry of a sweep's "vary" are, or NULL if they are just names. */
const nv_quantity *nv_quantity_of(const cJSON *axis);

/* NAN if the text is no such quantity. */
double nv_quantity_value(const nv_quantity *kind, const char *text);

#endif
