/* A study's outputs: the report in its format, and every file that an option names. They are all checked
 * here before the work starts, and written here after it. */
#include "report/output.h"
#include "report/table.h"
#include "study/rows.h"
#include "study/saved.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

const char *const nv_report_format_names[] = {"table", "json", "csv", NULL};

const char *nv_study_path(const nv_study *study, const char *key)
{
    const char *path = cJSON_GetStringValue(nv_config_find(study->config, key));
    return path && strcmp(path, "-") != 0 ? path : NULL;
}

/* Without --format, the ending of the name given to --output chooses, and failing that the console. */
static bool choose_format(void *self, const nv_config *config, nv_error *error)
{
    (void)error;
    nv_study *study = self;
    if (nv_config_find(config, "format"))
        return true;
    const char *path = nv_study_path(study, "output");
    const char *dot = path ? strrchr(path, '.') : NULL;
    study->format = study->console ? study->console->format : NV_FORMAT_JSON;
    for (size_t i = 0; dot && nv_report_format_names[i]; i++)
        if (strcasecmp(dot + 1, nv_report_format_names[i]) == 0)
            study->format = (nv_report_format)i;
    return true;
}

bool nv_needs_table(const void *study, const nv_config *config, const char *key, nv_error *error)
{
    (void)config;
    return ((const nv_study *)study)->format == NV_FORMAT_TABLE ||
           nv_fail(error, NV_BAD_INPUT, "--%s goes under the table; with JSON or CSV, use --svg FILE", key);
}

/* `path` is the file that it will stand in, or NULL. */
static void write_report(nv_study *study, const char *path, nv_text *out)
{
    study->reported = true;
    if (study->format == NV_FORMAT_TABLE && study->write_document) {
        study->write_document(out, study->document);
    } else if (study->format == NV_FORMAT_TABLE) {
        study->command->write_table(study, out);
    } else if (study->format == NV_FORMAT_JSON) {
        nv_write_result(out, study->document, path);
    } else {
        cJSON *rows = nv_result_rows(study->document, study->rows);
        nv_write_csv(out, study->csv_rows ? study->csv_rows : rows);
        cJSON_Delete(rows);
    }
}

static void render_report(void *study, nv_text *out)
{
    write_report(study, nv_study_path(study, "output"), out);
}

const nv_option_group nv_report_options = {
    "Output",
    (const nv_option[]){
        NV_FORMAT_ROW("how to write the result"),
        NV_FILE_ROW("output", .by_default = "-", .render = render_report,
                    .help = "write to this file, not to standard output; .json and .csv imply their format"),
        {0},
    },
    .unsaved = true,
    .finish = choose_format,
};

/* Devices and pipes can be shared. */
static bool same_file(const char *one, const char *other)
{
    struct stat first;
    struct stat second;
    if (stat(one, &first) != 0 || stat(other, &second) != 0)
        return strcmp(one, other) == 0;
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool overwrites_input(const nv_study *study, const char *path)
{
    struct stat found;
    if (stat(path, &found) != 0)
        return false;
    nv_accepted_options accepted = nv_command_options(study->command);
    nv_strings inputs = {0};
    NV_EACH_OPTION (option, accepted.groups)
        if (option->is_input)
            (void)nv_config_all(study->config, option->key, &inputs, &(nv_error){0});
    bool overwrites = false;
    for (uint32_t i = 0; i < inputs.count; i++)
        overwrites |= same_file(path, inputs.items[i]);
    nv_strings_free(&inputs);
    return overwrites;
}

static bool check_output(const nv_study *study, const nv_option *output, const char *path, nv_error *error)
{
    if (overwrites_input(study, path))
        return nv_config_fail(study->config, output->key, error, "%s is also an input; choose another name",
                              path);
    NV_EACH_OPTION (earlier, study->command->groups) {
        if (earlier == output)
            return nv_output_check(path, error);
        const char *other = earlier->render ? nv_study_path(study, earlier->key) : NULL;
        if (other && same_file(path, other))
            return nv_config_fail(study->config, output->key, error,
                                  "--%s also writes %s; give each a file of its own", earlier->key, path);
    }
    return true;
}

bool nv_study_check_outputs(const nv_study *study, nv_error *error)
{
    NV_EACH_OPTION (option, study->command->groups) {
        const char *path = option->render ? nv_study_path(study, option->key) : NULL;
        if (path && !check_output(study, option, path, error))
            return false;
    }
    return true;
}

/* Frees `text`. A NULL `path` is standard output. */
static bool deliver(const nv_study *study, const char *path, nv_text *text, nv_error *error)
{
    bool ok =
        path ? nv_output_write(path, text, error) : study->console->print(study->console->self, text, error);
    nv_text_free(text);
    return ok;
}

bool nv_study_write_outputs(nv_study *study, nv_error *error)
{
    bool has_report = study->write_document || study->command->write_table;
    if (has_report && !study->document) /* one rank's share of a sweep */
        return true;
    nv_text text = {0};
    NV_EACH_OPTION (option, study->command->groups) {
        if (!option->render || !(option->by_default || nv_config_find(study->config, option->key)))
            continue;
        option->render(study, &text);
        if (!deliver(study, nv_study_path(study, option->key), &text, error))
            return false;
    }
    if (!has_report || study->reported)
        return true;
    write_report(study, NULL, &text);
    return deliver(study, NULL, &text, error);
}
