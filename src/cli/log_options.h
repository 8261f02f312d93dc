/* What the commands that read nccl-tests logs share. */
#ifndef NV_CLI_LOG_OPTIONS_H
#define NV_CLI_LOG_OPTIONS_H

#include "cli/command.h"
#include "study/measured/measured.h"

extern const nv_option_group nv_log_options;

/* Loads the operands TOPOLOGY LOG..., and prints the warnings. Free the result whatever the outcome. */
bool nv_cli_measured(const nv_args *args, nv_measured *measured, nv_error *error);

#endif
