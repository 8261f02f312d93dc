/* The functions that load and simulate. Everything below them may abort on a lack of memory or a broken
 * assertion, so all of it runs in a worker process, whose end is an error like any other. */
#include "api/result.h"
#include "api/setup.h"
#include "base/text/suggest.h"
#include "base/units.h"
#include "base/workers.h"
#include "study/info/machine.h"
#include "study/run/run.h"
#include "study/study.h"

#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <string.h>

typedef struct {
    const nv_study_kind *kind;
    const nvsim_setup *setup;
} request;

static cJSON *describe_machine(const nv_config *config, nv_strings *warnings, nv_error *error)
{
    nv_topology *topology = nv_config_topology(config, error);
    if (!topology)
        return NULL;
    for (uint32_t i = 0; i < topology->warnings.count; i++)
        nv_strings_add(warnings, topology->warnings.items[i]);
    cJSON *document = nv_machine_json(topology, error);
    nv_topology_free(topology);
    return document;
}

/* It lists no keys, since it describes the machine of any setup. */
static const nv_study_kind info_study = {.name = "info", .run = describe_machine};

static void add_setting(cJSON *values, const nv_setup_entry *entry)
{
    nv_shown number = nv_show_number(entry->number);
    char *setting =
        nv_format("%s=%s", entry->name, entry->kind == NV_ENTRY_NUMBER ? number.text : entry->value);
    nv_config_append(values, "set", cJSON_CreateString(setting));
    free(setting);
}

static bool add_option(cJSON *values, const nv_study_kind *kind, const nv_setup_entry *entry, nv_error *error)
{
    const char *key = entry->name;
    if (kind->keys) {
        uint32_t index = 0;
        if (!nv_parse_choice(entry->name, "option", kind->keys, &index, error))
            return nv_fail_in(error, "nvsim_%s", kind->name);
        key = kind->keys[index];
    }
    if (nv_option_adds_up(key))
        nv_config_append(values, key, cJSON_CreateString(entry->value));
    else
        nv_config_put(values, key, cJSON_CreateString(entry->value));
    return true;
}

static bool add_entries(cJSON *values, const request *asked, nv_error *error)
{
    for (size_t i = 0; i < asked->setup->count; i++) {
        const nv_setup_entry *entry = &asked->setup->entries[i];
        if (entry->kind != NV_ENTRY_OPTION)
            add_setting(values, entry);
        else if (!add_option(values, asked->kind, entry, error))
            return false;
    }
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

static void pack(const nv_study_kind *kind, const cJSON *document, const nv_strings *warnings, nv_text *block)
{
    cJSON *rows = nv_study_rows(kind, document);
    nv_error outcome = {NV_OK, ""};
    const char *failure = nv_study_failure(rows);
    if (failure)
        nv_fail(&outcome, NV_JOB_FAILED, "%s", failure);
    nv_result_pack(&outcome, document, rows, warnings, block);
    cJSON_Delete(rows);
}

static bool work(void *self, uint32_t index, nv_worker *worker, nv_text *block, nv_error *error)
{
    (void)index;
    (void)worker;
    const request *asked = self;
    reset_process_state();
    cJSON *values = cJSON_CreateObject();
    cJSON *document = NULL;
    nv_strings warnings = {0};
    if (add_entries(values, asked, error))
        document = asked->kind->run(&(nv_config){.values = values}, &warnings, error);
    if (document)
        pack(asked->kind, document, &warnings, block);
    nv_strings_free(&warnings);
    cJSON_Delete(document);
    cJSON_Delete(values);
    return block->length > 0;
}

static nvsim_result *call(const nv_study_kind *kind, const nvsim_setup *setup)
{
    nv_error error = {NV_SYSTEM_ERROR, "the setup is NULL, as after a lack of memory"};
    if (setup)
        error = setup->error;
    nvsim_result *result =
        error.status == NV_OK ? nv_worker_call(work, &(request){kind, setup}, &error) : NULL;
    return result ? result : nv_result_of_error(&error);
}

nvsim_result *nvsim_info(const nvsim_setup *setup)
{
    return call(&info_study, setup);
}

nvsim_result *nvsim_run(const nvsim_setup *setup)
{
    return call(&nv_run_study, setup);
}

nvsim_result *nvsim_train(const nvsim_setup *setup)
{
    return call(&nv_train_study, setup);
}

nvsim_result *nvsim_availability(const nvsim_setup *setup)
{
    return call(&nv_availability_study, setup);
}
