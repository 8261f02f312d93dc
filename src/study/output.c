/* A study's outputs: the report in its format, and every file that an option names. They are all checked
 * here before the work starts, and written here after it. */
#include "report/output.h"
#include "base/text/file.h"
#include "base/text/inputs.h"
#include "report/table.h"
#include "study/rows.h"
#include "study/saved.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* A file that will be written, or a folder that will be filled. */
typedef struct {
    const char *key; /* of the option that names it */
    const char *path;
    char *place;
} output;

typedef NV_ARRAY(output) output_list;

static void add_output(output_list *outputs, const char *key, const char *path)
{
    /* A device, a pipe or an open descriptor is written in place, so it can be shared. */
    struct stat found;
    bool is_stream = stat(path, &found) == 0 && !S_ISREG(found.st_mode) && !S_ISDIR(found.st_mode);
    if (!is_stream && !nv_output_is_descriptor(path))
        NV_PUSH(*outputs, (output){key, path, nv_output_place(path)});
}

static bool is_within(const char *place, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(place, folder, length) == 0 && (place[length] == '/' || place[length] == '\0');
}

static bool is_standard_output(const char *path)
{
    struct stat found, printed;
    return stat(path, &found) == 0 && fstat(STDOUT_FILENO, &printed) == 0 && found.st_dev == printed.st_dev &&
           found.st_ino == printed.st_ino;
}

static bool check_output(const nv_study *study, const output_list *outputs, uint32_t index, nv_error *error)
{
    const output *self = &outputs->items[index];
    if (nv_is_input(self->path))
        return nv_config_fail(study->config, self->key, error, "%s is also an input; choose another name",
                              self->path);
    if (strcmp(self->key, "output") != 0 && is_standard_output(self->path))
        return nv_config_fail(study->config, self->key, error,
                              "standard output also goes to %s; give each a file of its own", self->path);
    for (const output *earlier = outputs->items; earlier < self; earlier++)
        if (is_within(self->place, earlier->place) || is_within(earlier->place, self->place))
            return nv_config_fail(study->config, self->key, error,
                                  "--%s also writes %s; give each a file of its own", earlier->key,
                                  self->path);
    return true;
}

/* Fails if `path` cannot be written. A file in a folder that the command has yet to make passes untried. */
static bool check_writable(const nv_study *study, const char *path, nv_error *error)
{
    char *beside = nv_path_beside(path, "."), *folder = nv_output_place(beside);
    char *made = study->own_files.count > 0 ? nv_output_place(study->own_files.items[0]) : NULL;
    bool comes_later = made && access(folder, F_OK) != 0 && is_within(made, folder);
    free(made);
    free(folder);
    free(beside);
    return comes_later || nv_output_check(path, error);
}

bool nv_study_check_outputs(const nv_study *study, nv_error *error)
{
    output_list outputs = {0};
    for (uint32_t i = 0; i < study->own_files.count; i++)
        add_output(&outputs, "output", study->own_files.items[i]);
    nv_strings named = {0};
    NV_EACH_OPTION (option, study->command->groups) {
        const char *path = option->render ? nv_study_path(study, option->key) : NULL;
        if (path) {
            add_output(&outputs, option->key, path);
            nv_strings_add(&named, path);
        }
    }
    bool ok = true;
    for (uint32_t i = 0; ok && i < outputs.count; i++)
        ok = check_output(study, &outputs, i, error);
    for (uint32_t i = 0; ok && i < named.count; i++)
        ok = check_writable(study, named.items[i], error);
    for (uint32_t i = 0; i < outputs.count; i++)
        free(outputs.items[i].place);
    free(outputs.items);
    nv_strings_free(&named);
    return ok;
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
    /* Check again, since the work may have read more files. A sweep reads its own files by design, so they
     * are left out. */
    nv_strings_free(&study->own_files);
    if (!nv_study_check_outputs(study, error))
        return false;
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
