/* Takes a command from its options to its result. */
#include "study/study.h"

#include "report/table.h"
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
    nv_strings_free(&study->machine_settings);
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
            nv_strings_add_all(warnings, &study->warnings);
        } else {
            *error = study->outcome;
        }
        cJSON_Delete(rows);
    }
    nv_study_free(study);
    return document;
}

static bool has_same_machine(const nv_study *study, const nv_study *other)
{
    const nv_strings *ours = &study->machine_settings;
    bool same =
        other && strcmp(other->source, study->source) == 0 && other->machine_settings.count == ours->count;
    for (uint32_t i = 0; same && i < ours->count; i++)
        same = strcmp(ours->items[i], other->machine_settings.items[i]) == 0;
    return same;
}

static void warn_of_benchmark_variables(nv_study *study)
{
    for (uint32_t i = 0; i < study->machine_settings.count; i++) {
        const char *setting = study->machine_settings.items[i];
        if (nv_after(setting, "NCCL_TESTS_"))
            nv_study_warn(study, "%.*s belongs to nccl-tests, and has no effect on %s",
                          (int)strcspn(setting, "="), setting, study->command->name);
    }
}

static bool load_machine(nv_study *study, nv_error *error)
{
    const nv_study *kept = kept_by(study);
    study->topology = has_same_machine(study, kept)
                          ? kept->topology
                          : nv_topology_load(study->source, &study->machine_settings, error);
    if (study->topology && !study->command->runs_nccl_tests)
        warn_of_benchmark_variables(study);
    return study->topology != NULL;
}

bool nv_study_load(nv_study *study, nv_error *error)
{
    nv_job_use jobs = study->command->jobs;
    nv_strings job_settings = {0};
    for (uint32_t i = 0; i < study->settings.count; i++) {
        const char *setting = study->settings.items[i];
        bool is_job = jobs != NV_TAKES_NO_JOB && nv_is_job_setting(setting);
        nv_strings_add(is_job ? &job_settings : &study->machine_settings, setting);
    }
    nv_strings_add_all(&study->machine_settings, &study->env);
    bool ok = load_machine(study, error);
    if (ok && study->job_path)
        ok = nv_job_load(study->job_path, &job_settings, study->topology, &study->job, error);
    else if (ok && job_settings.count > 0 && jobs == NV_TAKES_ONE_JOB)
        ok = nv_fail(error, NV_BAD_INPUT, "--set %.100s: there is no job to change; name one with --job",
                     job_settings.items[0]);
    nv_strings_free(&job_settings);
    return ok;
}

void nv_study_find_side_effects(nv_study *study)
{
    const nv_study *kept = kept_by(study);
    if (kept && kept->topology == study->topology)
        nv_strings_add_all(&study->side_effects, &kept->side_effects);
    else
        nv_find_side_effects(study->topology, study->source, &study->machine_settings, &study->side_effects);
}

cJSON *nv_study_config(const nv_study *study)
{
    return nv_options_save(study->command->groups, study);
}

cJSON *nv_study_begin_document(nv_study *study)
{
    study->document = nv_report_create(study->command->format);
    cJSON_AddItemToObject(study->document, "config", nv_study_config(study));
    return study->document;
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
