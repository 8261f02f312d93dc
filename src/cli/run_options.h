/* The options of `run` that `sweep` takes too. */
#ifndef NV_CLI_RUN_OPTIONS_H
#define NV_CLI_RUN_OPTIONS_H

#include "cli/command.h"

extern const nv_option_group nv_traffic_options;
extern const nv_option_group nv_nccl_tests_options;

#endif
