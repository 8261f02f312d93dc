/* Named parameters. One table per struct drives data files, topology files, --set, help and calibration. */
#ifndef NV_HARDWARE_PARAM_H
#define NV_HARDWARE_PARAM_H

#include "base/units.h"
#include "hardware/fec.h"

#include <stddef.h>

/* What a value means, and the C type of its field. */
typedef enum {
    NV_PARAM_FLAG,      /* bool */
    NV_PARAM_COUNT,     /* uint32_t */
    NV_PARAM_NUMBER,    /* double, with no unit */
    NV_PARAM_BYTES,     /* uint64_t */
    NV_PARAM_TIME,      /* int64_t picoseconds, written with a unit */
    NV_PARAM_LONG_TIME, /* double seconds, written with a unit */
    NV_PARAM_GBS,       /* double, 10^9 bytes a second */
    NV_PARAM_GBPS,      /* double, 10^9 bits a second */
    NV_PARAM_CHOICE,    /* an enum, named by `choices` */
    NV_PARAM_FEC,       /* nv_fec */
    NV_PARAM_LENGTH,    /* double metres */
    NV_PARAM_RELEASE,   /* uint32_t, as NV_RELEASE makes it */
    NV_PARAM_NAME,      /* char[NV_PARAM_NAME_BYTES] */
} nv_param_type;

enum {
    NV_PARAM_NAME_BYTES = 32
};

/* Whether `text` is short enough, and only letters, digits and underscores, to be an NV_PARAM_NAME. */
bool nv_param_is_name(const char *text);

/* A release of software as one number. One that is named without a patch stands for its last. */
#define NV_RELEASE(major, minor, patch) (10000U * (major) + 100U * (minor) + (patch))
#define NV_LAST_PATCH 99

/* "2.29", "2.29.2", or as packages and logs have it: "2.29.2-1", "2.29.2+cuda12.9". */
bool nv_parse_release(const char *text, uint32_t *release, nv_error *error);
nv_shown nv_show_release(uint32_t release);

typedef struct {
    const char *name; /* the part of a path after its group: "lane_gbps" in nvlink.lane_gbps */
    nv_param_type type;
    size_t offset;
    double min, max; /* in the field's unit, inclusive */
    const char *help;
    const char *const *choices; /* NULL-terminated, in the enum's order */
} nv_param;

typedef struct {
    const nv_param *params;
    size_t count;
} nv_param_table;

/* NULL if the table has no such name. */
const nv_param *nv_param_find(const nv_param_table *table, const char *name);

/* Reads `text` into the parameter's field of `object`, within its range. */
bool nv_param_parse(const nv_param *param, const char *text, void *object, nv_error *error);

/* The field as text that reads back exactly. */
nv_shown nv_param_show(const nv_param *param, const void *object);

/* The field in its own unit; NAN for a choice, a name, a code or a release. */
double nv_param_number(const nv_param *param, const void *object);

/* A code by its name, or as "rs(N,K,SYMBOL_BITS)"; and the reverse. */
bool nv_parse_fec(const char *text, nv_fec *fec, nv_error *error);
nv_shown nv_show_fec(nv_fec fec);

#endif
