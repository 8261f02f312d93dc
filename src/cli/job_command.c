#include "cli/job_command.h"

#include "report/fields.h"

const nv_option_group nv_page_options = {
    "Reports",
    (const nv_option[]){{.name = "html", .value = "FILE", .help = "write a self-contained report"}, {0}},
};

static bool write_reports(const nv_job_command *command, const nv_args *args, const cJSON *result,
                          const nv_text *html, nv_error *error)
{
    nv_text table = {0};
    command->write_table(&table, result);
    cJSON *rows = cJSON_Duplicate(command->csv_rows ? nv_member(result, command->csv_rows) : result, true);
    static const char *const not_figures[] = {"format", "version", "nvsim_version", "config"};
    for (size_t i = 0; !command->csv_rows && i < NV_COUNT(not_figures); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(rows, not_figures[i]);

    bool ok = nv_cli_report(args, &table, result, rows, error) &&
              (!html || nv_cli_write(args, "html", html, error));
    cJSON_Delete(rows);
    nv_text_free(&table);
    return ok;
}

bool nv_job_command_run(const nv_job_command *command, const nv_args *args, nv_error *error)
{
    static const char *const outputs[] = {"output", "html", NULL};
    if (!nv_cli_check_outputs(args, outputs, error))
        return false;

    nv_text html = {0};
    nv_strings warnings = {0};
    nv_progress progress = nv_progress_start("simulating");
    nv_study_extras extras = {nv_progress_update, &progress, nv_args_has(args, "html") ? &html : NULL,
                              &warnings};
    cJSON *result = command->run(&args->options, &extras, error);
    nv_progress_clear(&progress);
    nv_warn_all(&warnings);
    bool ok = result && write_reports(command, args, result, extras.html, error);

    cJSON_Delete(result);
    nv_strings_free(&warnings);
    nv_text_free(&html);
    return ok;
}
