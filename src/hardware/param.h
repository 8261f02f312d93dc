/* Named parameters. One table per struct drives data files, topology files, --set, help and calibration. */
#ifndef NV_HARDWARE_PARAM_H
#define NV_HARDWARE_PARAM_H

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
} nv_param_type;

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

#endif
