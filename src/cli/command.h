/* A command is one file, cmd_NAME.c, that defines `const nv_command nv_command_NAME`; the build finds it.
 * Its tables drive parsing, --help, the man page and the shells' completion. */
#ifndef NV_CLI_COMMAND_H
#define NV_CLI_COMMAND_H

#include "base/option/config.h"

typedef struct {
    const char *name;  /* "job-mtbf", whose key among the parsed options is "job_mtbf" */
    const char *value; /* what help calls its value ("FILE", "N"), or NULL for a flag */
    const char *help;  /* a phrase with no final stop; NULL hides the option */
    char letter;
    bool repeats;               /* its values collect in a list; otherwise the last one counts */
    const char *const *choices; /* NULL-terminated: the only values accepted, which help lists */
    const char *by_default;     /* the choice that is taken without the option */
    const char *const
        *offers;         /* NULL-terminated: what completion offers, where the command checks the value */
    const char *refusal; /* for another tool's option that has no meaning here: why not */
} nv_option;

typedef struct {
    const char *title;
    const nv_option *options; /* ends with {0} */
} nv_option_group;

typedef struct {
    const char *command; /* "nvsim run dgx_h100" */
    const char *purpose;
} nv_example;

typedef struct {
    nv_strings operands;
    nv_config options; /* also holds the operands TOPOLOGY and JOB.json, as "topology" and "job" */
} nv_args;

enum {
    NV_MAX_OPTION_GROUPS = 12,
    NV_MAX_EXAMPLES = 8
};

typedef struct {
    const char *name;
    const char *operands;    /* "TOPOLOGY LOG..." */
    const char *summary;     /* a phrase, for the list of commands */
    const char *description; /* sentences, which help wraps */
    uint32_t min_operands, max_operands;
    const nv_option_group *groups[NV_MAX_OPTION_GROUPS];
    nv_example examples[NV_MAX_EXAMPLES];
    /* On false, the message goes to stderr and error->status becomes the exit status. */
    bool (*run)(const nv_args *args, nv_error *error);
} nv_command;

/* Every command, in the order of --help, and NULL-terminated. */
extern const nv_command *const nv_commands[];

/* `words` are those after the command's name. Free `args` whatever the outcome. */
bool nv_args_parse(const nv_command *command, int count, char *const *words, nv_args *args, nv_error *error);
void nv_args_free(nv_args *args);

typedef NV_ARRAY(const nv_option *) nv_options;

/* Those of all its groups, hidden ones too. The caller frees `items`. */
nv_options nv_command_options(const nv_command *command);

/* The key of an option among the parsed ones, for the caller to free. */
char *nv_option_key(const nv_option *option);

/* The value of an option that takes one, or NULL. */
const char *nv_args_text(const nv_args *args, const char *key);
bool nv_args_has(const nv_args *args, const char *key);

#endif
