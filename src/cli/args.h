/* The command line: its words, and which rows of a command's table it shows as operands and as flags. */
#ifndef NV_CLI_ARGS_H
#define NV_CLI_ARGS_H

#include "study/study.h"

/* Adds to `values` the options and operands in `words`, which are those after the command's name. */
bool nv_args_parse(const nv_command *command, int count, char *const *words, cJSON *values, nv_error *error);

typedef struct {
    char text[80];
} nv_operand_form;

/* "TOPOLOGY LOG...", with optional operands in brackets. */
nv_operand_form nv_operands_of(const nv_command *command);
bool nv_takes_topology(const nv_command *command);

/* Whether help and completion show this row of `table` as a flag. */
bool nv_is_shown(nv_option_table table, const nv_option *option);

#endif
