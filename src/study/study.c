/* Takes a command from its options to its result. */
#include "study/study.h"

#include "study/rows.h"
#include "topology/side_effects.h"

#include <string.h>
#include <unistd.h>

nv_study *nv_study_create(const nv_command *command, const nv_config *config, const nv_console *console,
                          nv_error *error)
{
    nv_study *study = nv_alloc(1, command->study_bytes);
    *study = (nv_study){.command = command,
                        .config = config,
                        .console = console,
                        .rows = command->rows,
                        .write_document = command->write_document};
    if (nv_options_read(command->groups, config, study, error))
        return study;
    nv_study_free(study);
    return NULL;
}

static const nv_study *kept_by(const nv_study *study)
{
    return study->console ? study->console->kept : NULL;
}

void nv_study_free(nv_study *study)
{
    if (!study)
        return;
    if (study->command->release)
        study->command->release(study);
    nv_job_free(&study->job);
    if (!kept_by(study) || study->topology != kept_by(study)->topology)
        nv_topology_free(study->topology);
    cJSON_Delete(study->document);
    nv_strings_free(&study->side_effects);
    nv_strings_free(&study->own_files);
    nv_strings_free(&study->warnings);
    nv_strings_free(&study->closing_notes);
    nv_options_release(study->command->groups, study);
    free(study);
}

static void remark(const nv_study *study, nv_remark_kind kind, const char *message)
{
    if (study->console && study->console->remark)
        study->console->remark(study->console->self, kind, message);
}

/* A result depends only on what its "config" records, and so never on the caller's environment. */
static void hint_at_env(const nv_study *study)
{
    if (!nv_option_find(nv_command_options(study->command).groups, "env"))
        return;
    for (char **variable = environ; *variable; variable++) {
        bool given = false;
        for (uint32_t i = 0; i < study->env.count; i++)
            given |= strncmp(study->env.items[i], *variable, strcspn(*variable, "=") + 1) == 0;
        if (nv_env_is_variable(*variable) && !given) {
            int length = (int)NV_MIN(strcspn(*variable, "="), 60);
            nv_study_note(study,
                          "%.*s is set, but NCCL's variables in nvsim's own environment change nothing; "
                          "to simulate one, pass --env %.*s=VALUE",
                          length, *variable, length, *variable);
            return;
        }
    }
}

bool nv_study_keep_job_failure(nv_study *study, nv_error *error)
{
    if (error->status != NV_JOB_FAILED)
        return false;
    study->outcome = *error;
    *error = (nv_error){0};
    return true;
}

bool nv_study_execute(nv_study *study, nv_error *error)
{
    const nv_command *command = study->command;
    hint_at_env(study);
    if ((command->prepare && !command->prepare(study, error)) || !nv_study_check_outputs(study, error) ||
        (command->run && !command->run(study, error)))
        return false;
    if (study->console && !nv_study_write_outputs(study, error)) {
        if (study->outcome.status == NV_JOB_FAILED)
            remark(study, NV_REMARK_ERROR, study->outcome.message);
        return false;
    }
    nv_assert_no_stale_error(error);
    for (uint32_t i = 0; i < study->closing_notes.count; i++)
        remark(study, NV_REMARK_NOTE, study->closing_notes.items[i]);
    return true;
}

bool nv_study_validate(nv_study *study, nv_error *error)
{
    study->only_validates = true;
    return !study->command->prepare || study->command->prepare(study, error);
}

cJSON *nv_command_repeat(const nv_command *command, const nv_config *config, nv_strings *warnings,
                         nv_error *error)
{
    nv_study *study = nv_study_create(command, config, NULL, error);
    cJSON *document = NULL;
    if (study && nv_study_execute(study, error)) {
        cJSON *rows = nv_result_rows(study->document, study->rows);
        if (study->outcome.status == NV_OK || nv_rows_failure(rows)) {
            document = study->document;
            study->document = NULL;
            for (uint32_t i = 0; i < study->warnings.count; i++)
                nv_strings_add(warnings, study->warnings.items[i]);
        } else {
            *error = study->outcome;
        }
        cJSON_Delete(rows);
    }
    nv_study_free(study);
    return document;
}

/* Its --set, and then its --env. */
static const char *machine_setting(const nv_study *study, uint32_t index)
{
    uint32_t count = study->settings.count;
    return index < count ? study->settings.items[index] : study->env.items[index - count];
}

static bool has_machine(const nv_study *kept, const char *source, const nv_strings *settings)
{
    bool same = kept && strcmp(kept->source, source) == 0 &&
                kept->settings.count + kept->env.count == settings->count;
    for (uint32_t i = 0; same && i < settings->count; i++)
        same = strcmp(settings->items[i], machine_setting(kept, i)) == 0;
    return same;
}

static void warn_of_benchmark_variables(nv_study *study, const nv_strings *settings)
{
    static const char prefix[] = "NCCL_TESTS_";
    if (nv_option_find(study->command->groups, "collective"))
        return;
    for (uint32_t i = 0; i < settings->count; i++)
        if (strncmp(settings->items[i], prefix, strlen(prefix)) == 0)
            nv_study_warn(study, "%.*s belongs to nccl-tests, and has no effect on %s",
                          (int)strcspn(settings->items[i], "="), settings->items[i], study->command->name);
}

bool nv_study_load(nv_study *study, nv_error *error)
{
    bool loads_own_jobs = nv_option_find(study->command->groups, "workloads") != NULL;
    bool takes_job = loads_own_jobs || nv_option_find(study->command->groups, "job");
    nv_strings of_machine = {0}, of_job = {0};
    for (uint32_t i = 0; i < study->settings.count; i++) {
        const char *setting = study->settings.items[i];
        bool is_job =
            takes_job && strncmp(setting, NV_JOB_SETTING_PREFIX, strlen(NV_JOB_SETTING_PREFIX)) == 0;
        nv_strings_add(is_job ? &of_job : &of_machine, setting);
    }
    for (uint32_t i = 0; i < study->env.count; i++)
        nv_strings_add(&of_machine, study->env.items[i]);
    study->topology = has_machine(kept_by(study), study->source, &of_machine)
                          ? kept_by(study)->topology
                          : nv_topology_load(study->source, &of_machine, error);
    bool ok = study->topology != NULL;
    if (ok)
        warn_of_benchmark_variables(study, &of_machine);
    if (ok && study->job_path)
        ok = nv_job_load(study->job_path, &of_job, study->topology, &study->job, error);
    else if (ok && of_job.count > 0 && !loads_own_jobs)
        ok = nv_fail(error, NV_BAD_INPUT, "--set %.100s: there is no job to change; name one with --job",
                     of_job.items[0]);
    nv_strings_free(&of_machine);
    nv_strings_free(&of_job);
    return ok;
}

void nv_study_find_side_effects(nv_study *study)
{
    const nv_study *kept = kept_by(study);
    if (!kept || kept->topology != study->topology) {
        nv_strings settings = {0};
        for (uint32_t i = 0; i < study->settings.count + study->env.count; i++)
            nv_strings_add(&settings, machine_setting(study, i));
        nv_find_side_effects(study->topology, study->source, &settings, &study->side_effects);
        nv_strings_free(&settings);
        return;
    }
    for (uint32_t i = 0; i < kept->side_effects.count; i++)
        nv_strings_add(&study->side_effects, kept->side_effects.items[i]);
}

cJSON *nv_study_config(const nv_study *study)
{
    return nv_options_save(study->command->groups, study);
}

void nv_study_warn(nv_study *study, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *warning = nv_format_list(format, arguments);
    va_end(arguments);
    uint32_t earlier = study->warnings.count;
    nv_strings_add_once(&study->warnings, warning);
    if (study->warnings.count > earlier)
        remark(study, NV_REMARK_WARNING, warning);
    free(warning);
}

void nv_study_warn_all(nv_study *study, const nv_strings *warnings)
{
    for (uint32_t i = 0; i < warnings->count; i++)
        nv_study_warn(study, "%s", warnings->items[i]);
}

void nv_study_note(const nv_study *study, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *note = nv_format_list(format, arguments);
    va_end(arguments);
    remark(study, NV_REMARK_NOTE, note);
    free(note);
}

nv_progress nv_study_stage(const nv_study *study, const char *label)
{
    const nv_console *console = study->console;
    if (!console || !console->progress)
        return (nv_progress){0};
    console->begin_stage(console->self, label);
    return (nv_progress){console->progress, console->self, 0, 1, console->forewarn};
}
