/* The functions that load and simulate. Everything below them may abort on a lack of memory or a broken
 * assertion, so all of it runs in a worker process, whose end is an error like any other. */
#include "api/result.h"
#include "api/setup.h"
#include "base/text/suggest.h"
#include "base/workers.h"
#include "report/fields.h"
#include "study/rows.h"

#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <string.h>

typedef struct request request;
struct request {
    bool (*answer)(const request *asked, nv_text *block, nv_error *error);
    const char *command;
    const nvsim_setup *setup;
    bool machine_only; /* of the setup's options, only the topology and its settings count */
};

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

static bool add_entries(cJSON *values, const nv_command *command, const request *asked, nv_error *error)
{
    for (size_t i = 0; i < asked->setup->count; i++) {
        const nv_setup_entry *entry = &asked->setup->entries[i];
        bool is_of_machine = entry->kind != NV_ENTRY_OPTION || strcmp(entry->name, "topology") == 0 ||
                             strcmp(entry->name, "set") == 0;
        if ((is_of_machine || !asked->machine_only) && !add_option(values, command, entry, error))
            return false;
    }
    return true;
}

static bool keep_output(void *output, const nv_text *text, nv_error *error)
{
    (void)error;
    nv_text_add_bytes(output, nv_text_get(text), text->length);
    return true;
}

static bool run_command(const request *asked, nv_text *block, nv_error *error)
{
    const nv_command *command = nv_command_find(asked->command, error);
    cJSON *values = cJSON_CreateObject();
    const nv_config config = {.values = values};
    nv_text output = {0};
    const nv_console console = {.self = &output, .format = NV_FORMAT_JSON, .print = keep_output};
    nv_study *study = command && add_entries(values, command, asked, error)
                          ? nv_study_create(command, &config, &console, error)
                          : NULL;
    bool ok = study && nv_study_execute(study, error);
    if (ok) {
        cJSON *rows = nv_result_rows(study->document, study->rows);
        const char *failure = command->format ? nv_rows_failure(rows) : NULL;
        if (failure) /* the row says which collective and size, so the message need not */
            nv_fail(&study->outcome, NV_JOB_FAILED, "%s", failure);
        nv_result_pack(&study->outcome, study->document, rows, &study->warnings, nv_text_get(&output), block);
        cJSON_Delete(rows);
    }
    nv_study_free(study);
    nv_text_free(&output);
    cJSON_Delete(values);
    return ok;
}

static void add_option_row(cJSON *rows, const nv_option *option)
{
    cJSON *row = nv_add_row(rows);
    cJSON_AddStringToObject(row, "name", option->key);
    cJSON_AddStringToObject(row, "type", option->type->name);
    cJSON_AddBoolToObject(row, "operand", option->operand);
    if (option->by_default)
        cJSON_AddStringToObject(row, "default", option->by_default);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        nv_config_append(row, "choices", cJSON_CreateString(*choice));
    if (option->help)
        cJSON_AddStringToObject(row, "help", option->help);
}

static bool list_options(const request *asked, nv_text *block, nv_error *error)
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
    nv_result_pack(&(nv_error){NV_OK, ""}, document, rows, &(nv_strings){0}, "", block);
    cJSON_Delete(rows);
    cJSON_Delete(document);
    return true;
}

static void *allocate(size_t size_bytes)
{
    return nv_alloc(1, size_bytes);
}

/* A worker inherits these from the host, and results must not depend on them. */
static void reset_process_state(void)
{
    uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); /* setlocale needs a lock that a thread may hold */
    fesetenv(FE_DFL_ENV);
    (void)signal(SIGCHLD, SIG_DFL);
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free}); /* by itself, cJSON drops what it has no room for */
}

static bool work(void *self, uint32_t index, nv_worker *worker, nv_text *block, nv_error *error)
{
    (void)index;
    (void)worker;
    const request *asked = self;
    reset_process_state();
    return asked->answer(asked, block, error);
}

static nvsim_result *ask_worker(request asked)
{
    nv_error error = {0};
    nvsim_result *result = nv_worker_call(work, &asked, &error);
    return result ? result : nv_result_of_error(&error);
}

static nvsim_result *call(const char *command, const nvsim_setup *setup, bool machine_only)
{
    if (!setup)
        return nv_result_of_error(
            &(nv_error){NV_SYSTEM_ERROR, "the setup is NULL, as after a lack of memory"});
    if (!command)
        return nv_result_of_error(&(nv_error){NV_BAD_INPUT, "nvsim_call: an argument is NULL"});
    return setup->error.status == NV_OK ? ask_worker((request){run_command, command, setup, machine_only})
                                        : nv_result_of_error(&setup->error);
}

nvsim_result *nvsim_call(const char *command, const nvsim_setup *setup)
{
    return call(command, setup, false);
}

nvsim_result *nvsim_options(const char *command)
{
    return ask_worker((request){.answer = list_options, .command = command});
}

nvsim_result *nvsim_info(const nvsim_setup *setup)
{
    return call("info", setup, true);
}

nvsim_result *nvsim_run(const nvsim_setup *setup)
{
    return call("run", setup, false);
}

nvsim_result *nvsim_train(const nvsim_setup *setup)
{
    return call("train", setup, false);
}

nvsim_result *nvsim_availability(const nvsim_setup *setup)
{
    return call("availability", setup, false);
}
