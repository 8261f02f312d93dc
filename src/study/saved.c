/* Reads and writes saved results, and turns the paths in them from one folder to another. */
#include "study/saved.h"

#include "base/text/file.h"
#include "report/table.h"
#include "study/study.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

/* Whether `path` exists as an input of the option `key`. A trace may be a folder, but a topology may not: a
 * folder named dgx_h100 must not hide the shipped machine. */
static bool is_input(const char *key, const char *path)
{
    return nv_is_regular_file(path) || (nv_is_folder(path) && strcmp(key, "topology") != 0);
}

char *nv_resolve_path(const char *file, const char *key, const char *path)
{
    char *beside = nv_path_beside(file, path);
    /* If it is nowhere, the message should name the place where it belongs. */
    if (is_input(key, beside) || (strpbrk(path, "/.") && !is_input(key, path)))
        return beside;
    free(beside);
    return nv_strdup(path);
}

/* The relative path from `folder` to `target`. Both are absolute, with symbolic links resolved. */
static char *path_between(const char *folder, const char *target)
{
    char *from = nv_format("%s/", strcmp(folder, "/") == 0 ? "" : folder);
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == target[i]; i++)
        if (from[i] == '/')
            shared = i + 1;
    nv_text path = {0};
    for (const char *rest = from + shared; *rest; rest++)
        if (*rest == '/')
            nv_text_add(&path, "../");
    nv_text_add(&path, "%s", target + shared);
    free(from);
    return path.chars;
}

static char *real_folder_of(const char *file)
{
    char *folder = nv_path_beside(file, ".");
    char *real = realpath(folder, NULL);
    free(folder);
    return real;
}

/* A pipe, a device or a descriptor has no folder that its reader would know. */
static bool has_own_folder(const char *path)
{
    struct stat found;
    if (nv_after(path, "/dev/std") || nv_after(path, "/dev/fd/"))
        return false;
    return stat(path, &found) != 0 || S_ISREG(found.st_mode);
}

/* Only folders are resolved, so that a path that is itself a link stays one. */
static char *path_seen_from(const char *file, const char *key, const char *path)
{
    char *bare = nv_strdup(path);
    for (size_t end = strlen(bare); end > 1 && bare[end - 1] == '/'; end--)
        bare[end - 1] = '\0';
    char *from = real_folder_of(file);
    char *to = real_folder_of(bare);
    char *seen = NULL;
    if (from && to && is_input(key, path) && has_own_folder(file)) {
        const char *slash = strrchr(bare, '/');
        char *target = nv_format("%s/%s", strcmp(to, "/") == 0 ? "" : to, slash ? slash + 1 : bare);
        seen = path_between(from, target);
        free(target);
    }
    free(from);
    free(to);
    free(bare);
    return seen ? seen : nv_strdup(path);
}

char *nv_path_seen_from(const char *file, const char *path)
{
    return path_seen_from(file, "topology", path);
}

typedef char *(*path_rewriter)(const char *file, const char *key, const char *path);

/* One value of the option `key`. Of the settings, only one names a file. */
static void rewrite_value(cJSON *value, const char *key, const char *file, path_rewriter rewrite)
{
    const char *given = cJSON_GetStringValue(value), *start = given;
    if (given && strcmp(key, "set") == 0)
        start =
            fnmatch(NV_JOB_SETTING_PREFIX "*model.config=*", given, 0) == 0 ? strchr(given, '=') + 1 : NULL;
    if (!start)
        return;
    char *path = rewrite(file, key, start);
    char *text = nv_format("%.*s%s", (int)(start - given), given, path);
    cJSON_SetValuestring(value, text);
    free(text);
    free(path);
}

static void rewrite_paths(cJSON *config, const char *file, path_rewriter rewrite)
{
    for (cJSON *member = cJSON_IsObject(config) ? config->child : NULL; member; member = member->next) {
        if (!nv_is_path_key(member->string) && strcmp(member->string, "set") != 0)
            continue;
        bool is_list = cJSON_IsArray(member);
        for (cJSON *item = is_list ? member->child : member; item; item = is_list ? item->next : NULL)
            rewrite_value(item, member->string, file, rewrite);
    }
}

void nv_resolve_paths(cJSON *config, const char *file)
{
    rewrite_paths(config, file, nv_resolve_path);
}

void nv_write_result(nv_text *out, const cJSON *document, const char *path)
{
    if (!path) {
        nv_write_json(out, document);
        return;
    }
    cJSON *copy = cJSON_Duplicate(document, true);
    rewrite_paths(cJSON_GetObjectItemCaseSensitive(copy, "config"), path, path_seen_from);
    nv_write_json(out, copy);
    cJSON_Delete(copy);
}

/* The length of the word at `text` if it is one that Python writes for a number that is not finite. */
static size_t non_finite_length(const char *text)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < NV_COUNT(words); i++)
        if (nv_after(text, words[i]))
            return strlen(words[i]);
    return 0;
}

/* Copies JSON with those words as null, so that `check` fails the one point, and does not refuse the file. */
static void add_with_nan_as_null(nv_text *out, const char *json)
{
    bool in_string = false;
    const char *copied = json;
    for (const char *at = json; *at; at++) {
        if (in_string && at[0] == '\\' && at[1]) {
            at++;
        } else if (*at == '"') {
            in_string = !in_string;
        } else if (!in_string && non_finite_length(at) > 0) {
            nv_text_add(out, "%.*snull", (int)(at - copied), copied);
            copied = at + non_finite_length(at);
            at = copied - 1;
        }
    }
    nv_text_add(out, "%s", copied);
}

static nv_json *read_source(const char *path, nv_error *error)
{
    char *text = nv_read_text(path, error);
    if (!text)
        return NULL;
    nv_text json = {0};
    add_with_nan_as_null(&json, text);
    free(text);
    nv_json *source = nv_json_parse(json.chars, nv_file_name(path), error);
    nv_text_free(&json);
    return source;
}

bool nv_saved_result_read(const char *path, nv_saved_result *result, nv_error *error)
{
    *result = (nv_saved_result){.source = read_source(path, error)};
    if (!result->source)
        return false;
    const nv_json *format = nv_json_get(result->source, "format");
    const nv_json *config = nv_json_get(result->source, "config");
    if (!format || !config)
        return nv_fail(
            error, NV_BAD_INPUT,
            "%s: not a saved result, which has \"format\" and \"config\"; make one with 'nvsim run "
            "TOPOLOGY --output FILE.json'",
            nv_file_name(path));
    if (!nv_json_string(format, &result->format, error) ||
        !nv_json_check_format(result->source, result->format, 1, error) ||
        !nv_json_expect(config, NV_JSON_OBJECT, error))
        return false;

    result->document = cJSON_Duplicate(&result->source->node, true);
    cJSON *values = cJSON_GetObjectItemCaseSensitive(result->document, "config");
    nv_resolve_paths(values, path);
    result->config = (nv_config){.values = values, .origin = config};
    return true;
}

void nv_saved_result_free(nv_saved_result *result)
{
    nv_json_free(result->source);
    cJSON_Delete(result->document);
    *result = (nv_saved_result){0};
}
