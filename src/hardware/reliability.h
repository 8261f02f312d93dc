/* How often components fail, and how long they take to repair. */
#ifndef NV_HARDWARE_RELIABILITY_H
#define NV_HARDWARE_RELIABILITY_H

#include "hardware/param.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double gpu_mtbf_s;
} nv_reliability_spec;

/* The parameters of the group "reliability". */
extern const nv_param_table nv_reliability_params;

#endif
