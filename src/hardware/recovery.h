/* The recovery layers above a link's own retry: their policies and times. */
#ifndef NV_HARDWARE_RECOVERY_H
#define NV_HARDWARE_RECOVERY_H

#include "hardware/param.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t detect_ps;
} nv_recovery_spec;

/* The parameters of the group "recovery". */
extern const nv_param_table nv_recovery_params;

#endif
