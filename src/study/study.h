/* Commands, and a study: one use of a command, from its options to its whole result. The command line, the
 * library, `sweep` and `check` all go through here, so they get the same result. */
#ifndef NV_STUDY_STUDY_H
#define NV_STUDY_STUDY_H

#include "base/option/option.h"
#include "sim/simulate.h"
#include "workload/job.h"

enum {
    NV_MAX_OPTION_GROUPS = 32,
    NV_MAX_EXAMPLES = 8,
};

typedef enum {
    NV_FORMAT_TABLE,
    NV_FORMAT_JSON,
    NV_FORMAT_CSV,
} nv_report_format;

typedef enum {
    NV_REMARK_NOTE,
    NV_REMARK_WARNING,
    NV_REMARK_ERROR,
} nv_remark_kind;

typedef struct nv_study nv_study;

/* Where a study sends its report, remarks and progress: a terminal, or the library's buffer. Only `print` is
 * required. */
typedef struct {
    void *self;
    nv_report_format format; /* of the report, unless the options choose one */
    bool (*print)(void *self, const nv_text *text, nv_error *error); /* standard output */
    void (*remark)(void *self, nv_remark_kind kind, const char *message);
    void (*begin_stage)(void *self, const char *label);
    void (*progress)(void *self, double done_share);   /* of the current stage */
    void (*forewarn)(void *self, const char *message); /* that the current stage will take long */
    /* A study whose topology is borrowed, not loaded again, if the source and the settings are the same. */
    const nv_study *kept;
} nv_console;

typedef struct nv_command nv_command;

/* The first member of every command's own struct, to which the command's functions cast it. */
struct nv_study {
    const nv_command *command;
    const nv_config *config;
    const nv_console *console; /* NULL under another command: it then prints and writes nothing */
    bool only_validates;       /* it will be prepared and not run */

    /* The options that commands share. */
    char *source, *job_path; /* of the topology and of the job, or NULL */
    nv_strings settings, env, fault_files;
    nv_sim_options sim;
    nv_report_format format;

    /* Set by nv_study_load. */
    nv_strings machine_settings; /* those of --set that are not a job's, and then --env */
    nv_topology *topology;
    nv_job job;
    nv_strings side_effects; /* of the settings on the machine; set by nv_study_find_side_effects */

    /* Set by `prepare`: the files and folders that `run` itself writes in the folder given to --output. */
    nv_strings own_files;

    /* The result. */
    cJSON *document;
    const char *rows; /* the document's list of rows, or NULL if it is its one row */
    void (*write_document)(nv_text *table, const cJSON *document); /* starts as the command's */
    const cJSON *csv_rows;                                         /* what CSV holds, if not those rows */
    nv_strings warnings;
    nv_strings closing_notes; /* said once everything is written */
    nv_error outcome;         /* NV_OK; or a failed job or check, which is a result all the same */
    bool reported;            /* the report needs no printing any more */
};

typedef struct {
    const char *command; /* "nvsim run dgx_h100" */
    const char *purpose;
} nv_example;

/* What a command does with a setting of the form job.PATH=VALUE. */
typedef enum {
    NV_TAKES_NO_JOB,    /* it goes to the machine, which refuses it */
    NV_TAKES_ONE_JOB,   /* nv_study_load applies it to the job of NV_JOB_ROW */
    NV_TAKES_MANY_JOBS, /* the command loads its own jobs, and finds it in nv_study.settings */
} nv_job_use;

struct nv_command {
    const char *name;
    const char *summary;     /* a phrase, for the list of commands */
    const char *description; /* sentences, which help wraps */
    nv_example examples[NV_MAX_EXAMPLES];
    const nv_option_group *groups[NV_MAX_OPTION_GROUPS]; /* in the order of help and of a saved "config" */
    bool passes_options_on; /* it also takes the options of every command in nv_repeatable_commands */
    bool runs_nccl_tests;   /* it simulates that benchmark, so NCCL_TESTS_* variables apply */
    nv_job_use jobs;
    size_t study_bytes; /* of its struct */

    /* Loads the inputs, and finds whatever can be found wrong without simulating; or NULL. */
    bool (*prepare)(nv_study *study, nv_error *error);
    /* Makes the result; or NULL if there is only a file to render. After a failure, no output is written. */
    bool (*run)(nv_study *study, nv_error *error);
    /* The report for people: from the document alone, or if that is not enough, from the study. A command
     * with neither has no report. */
    void (*write_document)(nv_text *table, const cJSON *document);
    void (*write_table)(nv_study *study, nv_text *table);
    void (*release)(nv_study *study); /* whatever its options do not own; or NULL */

    const char *rows; /* nv_study.rows starts as this */
    /* For repeatable commands. Fields are named as in the flattened row, and their lists end with NULL. */
    const char *format;               /* of its document: "nvsim-train" */
    const char *const *key_fields;    /* tell its rows apart; a curve is the rows that share the first */
    const char *const *metric_fields; /* compared by check, and averaged over seeds by sweep */
};

/* ---- The table of commands (commands.c). Lists end with NULL. ---- */

extern const nv_command *const nv_commands[];
/* Those whose saved "config" repeats them, so that they work under sweep and check; and their names. */
extern const nv_command *const nv_repeatable_commands[];
extern const char *const nv_repeatable_names[];

/* Fails with the nearest name if there is no such command. */
const nv_command *nv_command_find(const char *name, nv_error *error);

/* Every group that a command accepts: its own, then those that it passes on. Of rows with one key, the first
 * counts. */
typedef struct {
    const nv_option_group *groups[NV_MAX_OPTION_GROUPS];
} nv_accepted_options;
nv_accepted_options nv_command_options(const nv_command *command);

/* The row of a key that a study file or a saved "config" may hold for this command, or NULL. */
const nv_option *nv_config_option(const nv_command *command, const char *key);
/* Fails at a member of `object` that is neither such a key nor among `also`, which may be NULL. */
bool nv_check_config_keys(const nv_command *command, const nv_json *object, const char *const *also,
                          nv_error *error);
/* Whether such a key, of any repeatable command, names an input file. */
bool nv_is_path_key(const char *key);
/* Whether, in any command, a second value of this key joins the first instead of replacing it. It never
 * allocates. */
bool nv_key_adds_up(const char *key);

/* ---- Using a command (study.c) ---- */

/* Reads the options, or returns NULL. `config` and `console` outlive the study. */
nv_study *nv_study_create(const nv_command *command, const nv_config *config, const nv_console *console,
                          nv_error *error);
/* Prepares, checks the outputs, runs, and writes them. On true, study->outcome is the status. */
bool nv_study_execute(nv_study *study, nv_error *error);
/* In place of executing it: finds whatever can be found wrong without simulating. */
bool nv_study_validate(nv_study *study, nv_error *error);

/* A job that failed is a result: this moves its error to `outcome`. After any other failure it returns false,
 * and earlier files stay as they are. */
bool nv_study_keep_job_failure(nv_study *study, nv_error *error);
void nv_study_free(nv_study *study);

/* A repeatable command's document, for the caller to free. A job that cannot finish is a row whose "status"
 * is "failed", or NULL with NV_JOB_FAILED. */
cJSON *nv_command_repeat(const nv_command *command, const nv_config *config, nv_strings *warnings,
                         nv_error *error);

/* ---- For the commands themselves ---- */

/* Loads study->topology, and study->job if one is named, sharing --set out between them. */
bool nv_study_load(nv_study *study, nv_error *error);
void nv_study_find_side_effects(nv_study *study);
/* A new "config" for the study's document. */
cJSON *nv_study_config(const nv_study *study);
/* Makes study->document in the command's format, with its "config", and returns it. */
cJSON *nv_study_begin_document(nv_study *study);

/* Adds those warnings that are new to the result, and shows them at once. */
void nv_study_warn(nv_study *study, const char *format, ...) NV_PRINTF(2);
void nv_study_warn_all(nv_study *study, const nv_strings *warnings);
void nv_study_note(const nv_study *study, const char *format, ...) NV_PRINTF(2);

/* Starts a stage of the work, and returns where to report its progress. */
nv_progress nv_study_stage(const nv_study *study, const char *label);

/* ---- Outputs (output.c) ---- */

/* The file that an option names, or NULL if it is absent or is standard output. */
const char *nv_study_path(const nv_study *study, const char *key);
/* Fails if an output cannot be written, or would replace another output or any file read so far. */
bool nv_study_check_outputs(const nv_study *study, nv_error *error);
/* Renders and writes each output that was asked for, in the order of the rows. */
bool nv_study_write_outputs(nv_study *study, nv_error *error);
/* Refuses --plot unless the report is a table. It fits nv_option.applies. */
bool nv_needs_table(const void *study, const nv_config *config, const char *key, nv_error *error);

/* ---- The options that commands share (options.c, output.c) ---- */

extern const nv_option_group nv_topology_operand;   /* TOPOLOGY */
extern const nv_option_group nv_machine_options;    /* --set, --env */
extern const nv_option_group nv_simulation_options; /* --fidelity, --fault, --faults, --seed, -j */
extern const nv_option_group nv_report_options;     /* --format, --output */
extern const char *const nv_report_format_names[];

/* Single rows, for a command's own groups. Each takes further members of the row. */
#define NV_TOPOLOGY_ROW(...)                                                                                 \
    {                                                                                                        \
        "topology", NV_FIELD(text, nv_study, source), .operand = true, .is_input = true, __VA_ARGS__         \
    }
#define NV_JOB_ROW(...)                                                                                      \
    {                                                                                                        \
        "job", NV_FIELD(text, nv_study, job_path), .value = "JOB.json", .is_input = true, __VA_ARGS__        \
    }
#define NV_SEED_ROW                                                                                          \
    {                                                                                                        \
        "seed", NV_FIELD(whole, nv_study, sim.seed), .by_default = "1", .saved = NV_SAVED_ALWAYS,            \
                                                     .value = "N",                                           \
                                                     .help = "the same input and seed give the same result"  \
    }
#define NV_JOBS_ROW                                                                                          \
    {                                                                                                        \
        "jobs", 'j', NV_FIELD(count, nv_study, sim.jobs), .max = NV_MAX_WORKERS, .saved = NV_SAVED_NEVER,    \
                                                          .value = "N",                                      \
                                                          .help = "worker processes (default: one per core)" \
    }
#define NV_FORMAT_ROW(phrase)                                                                                \
    {                                                                                                        \
        "format", NV_FIELD(choice, nv_study, format),                                                        \
            .choices = nv_report_format_names, .by_default = "table", .value = "FORMAT", .help = (phrase)    \
    }
#define NV_FILE_ROW(key, ...)                                                                                \
    {                                                                                                        \
        key, .type = &nv_output_option, .value = "FILE", __VA_ARGS__                                         \
    }
#define NV_PAGE_ROW(renderer)                                                                                \
    NV_FILE_ROW("html", .render = (renderer), .help = "write a self-contained report")

#endif
