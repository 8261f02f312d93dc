/* How a GPU generation runs NCCL: channels, launch and step delays, and the tuning model. */
#ifndef NV_HARDWARE_NCCL_H
#define NV_HARDWARE_NCCL_H

#include "hardware/param.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t launch_ps;
} nv_nccl_spec;

/* The parameters of the group "nccl". */
extern const nv_param_table nv_nccl_params;

#endif
