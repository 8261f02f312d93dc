/* Answers a request in a worker: turns a setup into options, runs the command, and packs its result. */
#include "api/answer.h"

#include "api/result.h"
#include "base/text/suggest.h"
#include "report/fields.h"
#include "study/rows.h"

#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static bool add_option(cJSON *values, const nv_command *command, const nv_setup_entry *entry, nv_error *error)
{
    nv_accepted_options accepted = nv_command_options(command);
    NV_ARRAY(const char *) keys = {0};
    NV_EACH_OPTION (option, accepted.groups)
        if (option->type)
            NV_PUSH(keys, option->key);
    NV_PUSH(keys, NULL);
    bool is_option = entry->kind == NV_ENTRY_OPTION;
    uint32_t index = 0;
    bool ok = nv_parse_choice(is_option ? entry->name : "set", "option", keys.items, &index, error);
    if (ok) {
        nv_shown number = nv_show_number(entry->number);
        const char *value = entry->kind == NV_ENTRY_NUMBER ? number.text : entry->value;
        char *text = is_option ? nv_strdup(value) : nv_format("%s=%s", entry->name, value);
        const char *key = keys.items[index];
        (nv_key_adds_up(key) ? nv_config_append : nv_config_put)(values, key, nv_owned_string_json(text));
    }
    free(keys.items);
    return ok || nv_fail_in(error, "nvsim_%s", command->name);
}

static bool add_entries(cJSON *values, const nv_command *command, const nv_request *asked, nv_error *error)
{
    for (size_t i = 0; i < asked->setup->count; i++) {
        const nv_setup_entry *entry = &asked->setup->entries[i];
        bool is_of_machine = entry->kind != NV_ENTRY_OPTION || strcmp(entry->name, "topology") == 0 ||
                             strcmp(entry->name, "set") == 0 || strcmp(entry->name, "env") == 0;
        if ((is_of_machine || asked->kind == NV_REQUEST_COMMAND) &&
            !add_option(values, command, entry, error))
            return false;
    }
    return true;
}

/* What the study would have shown on a terminal. */
typedef struct {
    nv_worker *worker;
    nv_text output;
    nv_strings notes;
    nv_task_progress progress;
} transcript;

static bool keep_output(void *self, const nv_text *text, nv_error *error)
{
    (void)error;
    nv_text_add_bytes(&((transcript *)self)->output, nv_text_get(text), text->length);
    return true;
}

static void keep_note(void *self, nv_remark_kind kind, const char *message)
{
    if (kind == NV_REMARK_NOTE)
        nv_strings_add(&((transcript *)self)->notes, message);
}

/* At most a thousand reports a stage, so that a host that is not listening seldom holds the work up. */
static void send_progress(void *self, double done_share)
{
    transcript *said = self;
    if (done_share > 0 && done_share < said->progress.done_share + 1e-3)
        return;
    said->progress.done_share = done_share;
    nv_worker_send(said->worker, &said->progress, sizeof said->progress);
}

static void begin_stage(void *self, const char *label)
{
    transcript *said = self;
    snprintf(said->progress.stage, sizeof said->progress.stage, "%s", label);
    send_progress(said, 0);
}

/* Reads the options into `values`, which must outlive the study. */
static nv_study *create_study(const nv_request *asked, cJSON *values, const nv_config *config,
                              const nv_console *console, nv_error *error)
{
    const nv_command *command = nv_command_find(asked->command, error);
    return command && add_entries(values, command, asked, error)
               ? nv_study_create(command, config, console, error)
               : NULL;
}

static bool run_command(const nv_request *asked, nv_worker *worker, nv_text *block, nv_error *error)
{
    cJSON *values = cJSON_CreateObject();
    const nv_config config = {.values = values};
    transcript said = {.worker = worker};
    const nv_console console = {.self = &said,
                                .format = NV_FORMAT_JSON,
                                .print = keep_output,
                                .remark = keep_note,
                                .begin_stage = begin_stage,
                                .progress = send_progress,
                                .kept = asked->kept};
    nv_study *study = create_study(asked, values, &config, &console, error);
    bool ok = study && nv_study_execute(study, error);
    if (ok) {
        cJSON *rows = nv_result_rows(study->document, study->rows);
        const char *failure = study->command->format ? nv_rows_failure(rows) : NULL;
        if (failure) /* the row says which collective and size, so the message need not */
            nv_fail(&study->outcome, NV_JOB_FAILED, "%s", failure);
        nv_result_pack(&(nv_result_parts){study->outcome, study->document, rows, study->warnings, said.notes,
                                          nv_text_get(&said.output)},
                       block);
        cJSON_Delete(rows);
    }
    nv_study_free(study);
    nv_text_free(&said.output);
    nv_strings_free(&said.notes);
    cJSON_Delete(values);
    return ok;
}

static void add_option_row(cJSON *rows, const nv_option *option)
{
    cJSON *row = nv_add_row(rows);
    cJSON_AddStringToObject(row, "name", option->key);
    cJSON_AddStringToObject(row, "type", option->type->name);
    cJSON_AddBoolToObject(row, "operand", option->operand);
    cJSON_AddBoolToObject(row, "input", option->is_input);
    if (option->by_default)
        cJSON_AddStringToObject(row, "default", option->by_default);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        nv_config_append(row, "choices", cJSON_CreateString(*choice));
    if (option->help)
        cJSON_AddStringToObject(row, "help", option->help);
}

static bool list_options(const nv_request *asked, nv_text *block, nv_error *error)
{
    const nv_command *command = asked->command ? nv_command_find(asked->command, error) : NULL;
    if (asked->command && !command)
        return false;
    cJSON *document = nv_report_create("nvsim-options");
    cJSON *list = cJSON_AddArrayToObject(document, "results");
    for (const nv_command *const *each = nv_commands; !command && *each; each++) {
        cJSON *row = nv_add_row(list);
        cJSON_AddStringToObject(row, "name", (*each)->name);
        cJSON_AddStringToObject(row, "help", (*each)->summary);
    }
    nv_accepted_options accepted = command ? nv_command_options(command) : (nv_accepted_options){0};
    NV_EACH_OPTION (option, accepted.groups)
        if (option->type && nv_option_find(accepted.groups, option->key) == option)
            add_option_row(list, option);
    cJSON *rows = nv_result_rows(document, "results");
    nv_result_pack(&(nv_result_parts){.document = document, .rows = rows, .output = ""}, block);
    cJSON_Delete(rows);
    cJSON_Delete(document);
    return true;
}

static void *allocate(size_t size_bytes)
{
    return nv_alloc(1, size_bytes);
}

/* A worker inherits the host's locale, rounding mode, signals and allocator. No result may depend on them. */
static void reset_process_state(void)
{
    uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); /* setlocale needs a lock that a thread may hold */
    fesetenv(FE_DFL_ENV);
    (void)signal(SIGCHLD, SIG_DFL);
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free}); /* by itself, cJSON drops what it has no room for */
}

bool nv_answer(void *request, uint32_t index, nv_worker *worker, nv_text *block, nv_error *error)
{
    (void)index;
    const nv_request *asked = request;
    reset_process_state();
    return asked->kind == NV_REQUEST_OPTIONS ? list_options(asked, block, error)
                                             : run_command(asked, worker, block, error);
}

const nv_study *nv_load_machine(const nvsim_setup *setup, nv_error *error)
{
    reset_process_state();
    cJSON *values = cJSON_CreateObject();
    const nv_config *config = nv_copy(&(nv_config){.values = values}, 1, sizeof(nv_config));
    nv_study *study =
        create_study(&(nv_request){NV_REQUEST_MACHINE, "info", .setup = setup}, values, config, NULL, error);
    if (study && !study->source)
        nv_fail(error, NV_BAD_INPUT, "nvsim_keep: the setup names no topology");
    if (!study || !study->source || !nv_study_load(study, error))
        return NULL;
    nv_study_find_side_effects(study);
    return study;
}
