/* The options that commands share, and what they do. */
#ifndef NV_CLI_COMMON_H
#define NV_CLI_COMMON_H

#include "cli/command.h"
#include "cli/terminal.h"
#include "study/run/run.h"

typedef enum {
    NV_FORMAT_TABLE,
    NV_FORMAT_JSON,
    NV_FORMAT_CSV
} nv_report_format;

/* In the enum's order, and NULL-terminated. */
extern const char *const nv_report_format_names[];

extern const nv_option_group nv_report_options;     /* --format, --output */
extern const nv_option_group nv_topology_options;   /* --set */
extern const nv_option_group nv_simulation_options; /* --fidelity, --fault, --faults, --seed, -j */

/* Loads the operand TOPOLOGY with --set applied, and prints its warnings. */
nv_topology *nv_cli_topology(const nv_args *args, nv_error *error);

/* --format, or else what the name given to --output ends in, or else a table. */
nv_report_format nv_cli_format(const nv_args *args);

/* Fails now, rather than after a long simulation, if --output, --html or the like cannot be written, or
 * would replace an input or each other. Every option whose key is in the NULL-terminated `keys` is such a
 * file. */
bool nv_cli_check_outputs(const nv_args *args, const char *const *keys, nv_error *error);

/* The file that option `key` names, or NULL for stdout. */
const char *nv_cli_output_path(const nv_args *args, const char *key);

/* Writes to the file that option `key` names, or to stdout if it is absent or "-". */
bool nv_cli_write(const nv_args *args, const char *key, const nv_text *text, nv_error *error);

/* Writes to --output whichever the format asks for: `table`, `document` as JSON, or `rows` as CSV. Paths
 * in the document's "config" are written relative to the output file. */
bool nv_cli_report(const nv_args *args, const nv_text *table, const cJSON *document, const cJSON *rows,
                   nv_error *error);

#endif
