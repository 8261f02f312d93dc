/* --help, and the parts of it that the man page repeats. */
#ifndef NV_CLI_HELP_H
#define NV_CLI_HELP_H

#include "cli/args.h"

extern const char nv_help_purpose[];  /* a phrase that follows "nvsim" */
extern const char nv_help_topology[]; /* a sentence */
extern const nv_example nv_help_examples[NV_MAX_EXAMPLES];
extern const char *const nv_help_statuses[NV_SYSTEM_ERROR + 1];

/* Adds an option's help, with its choices and its default. */
void nv_help_meaning(nv_text *text, const nv_option *option);

void nv_help_overview(nv_text *text);
void nv_help_command(nv_text *text, const nv_command *command);

#endif
