/* Finds a topology file on disk or among the shipped ones, parses it and checks its top level. */
#include "topology/load/sources.h"

#include "base/limits.h"
#include "base/text/file.h"
#include "base/text/suggest.h"
#include "hardware/shipped.h"

#include <string.h>
#include <sys/stat.h>

static uint64_t count_values(const nv_json *value)
{
    uint64_t count = 1 + strlen(value->text) / 64;
    NV_JSON_EACH (item, value)
        count += count_values(item);
    return count;
}

static bool check_top(const nv_json *root, nv_error *error)
{
    static const char *const keys[] = {"format",  "version", "name",    "description", "extends", "variables",
                                       "require", "set",     "devices", "links",       NULL};
    return nv_json_check_format(root, "nvsim-topology", 1, error) && nv_json_check_keys(root, keys, error) &&
           nv_json_expect(nv_json_get(root, "name"), NV_JSON_STRING, error) &&
           nv_json_expect(nv_json_get(root, "description"), NV_JSON_STRING, error) &&
           nv_json_expect(nv_json_get(root, "require"), NV_JSON_OBJECT, error) &&
           nv_json_expect(nv_json_get(root, "set"), NV_JSON_OBJECT, error) &&
           nv_json_expect(nv_json_get(root, "devices"), NV_JSON_ARRAY, error) &&
           nv_json_expect(nv_json_get(root, "links"), NV_JSON_ARRAY, error);
}

/* Takes over `source`. Returns the file's number, or NV_NONE on failure. */
static uint32_t add(nv_sources *sources, nv_source_file source, nv_error *error)
{
    NV_PUSH(sources->files, source);
    if (!source.root || !check_top(source.root, error))
        return NV_NONE;
    sources->values += count_values(source.root);
    if (sources->files.count <= NV_MAX_TOPOLOGY_FILES && sources->values <= NV_MAX_JSON_VALUES)
        return sources->files.count - 1;
    nv_json_fail(source.root, error, "the topology's files pass the limit of %d files or %d values in all",
                 NV_MAX_TOPOLOGY_FILES, NV_MAX_JSON_VALUES);
    return NV_NONE;
}

static uint32_t open_shipped(nv_sources *sources, const nv_shipped_file *file, nv_error *error)
{
    for (uint32_t i = 0; i < sources->files.count; i++)
        if (sources->files.items[i].shipped == file->path)
            return i;
    return add(sources, (nv_source_file){nv_json_parse(file->text, file->path, error), NULL, file->path},
               error);
}

static uint32_t open_file(nv_sources *sources, const char *path, nv_error *error)
{
    char *identity = realpath(path, NULL);
    for (uint32_t i = 0; identity && i < sources->files.count; i++) {
        if (sources->files.items[i].identity && strcmp(sources->files.items[i].identity, identity) == 0) {
            free(identity);
            return i;
        }
    }
    return add(sources, (nv_source_file){nv_json_read(path, error), identity, NULL}, error);
}

static const nv_json *root_of(const nv_sources *sources, uint32_t file)
{
    return file == NV_NONE ? NULL : sources->files.items[file].root;
}

static const nv_shipped_file *find_bare(const char *name)
{
    char *path = nv_format("%s.json", name);
    const nv_shipped_file *file = nv_shipped_find(path);
    free(path);
    return file;
}

static void fail_missing(const char *path, nv_error *error)
{
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    char *stem = nv_format("%.*s", (int)strcspn(base, "."), base);
    nv_strings names = {0};
    nv_shipped_machines(&names);
    NV_PUSH(names, NULL);
    const char *nearest = nv_nearest(stem, (const char *const *)names.items);
    if (nearest)
        nv_fail(error, NV_BAD_INPUT, "%.600s: no such file or shipped topology; did you mean '%s'?", path,
                nearest);
    else
        nv_fail(error, NV_BAD_INPUT,
                "%.600s: no such file or shipped topology; 'nvsim info' lists the shipped ones", path);
    nv_strings_free(&names);
    free(stem);
}

const nv_json *nv_sources_open(nv_sources *sources, const char *path_or_name, nv_error *error)
{
    struct stat status;
    bool exists = stat(path_or_name, &status) == 0 || nv_is_inline_json(path_or_name);
    const nv_shipped_file *shipped = strchr(path_or_name, '/') ? NULL : find_bare(path_or_name);
    if (shipped) /* even if a folder or a saved result here has taken the name */
        return root_of(sources, open_shipped(sources, shipped, error));
    if (exists)
        return root_of(sources, open_file(sources, path_or_name, error));
    fail_missing(path_or_name, error);
    return NULL;
}

const nv_json *nv_sources_parse(nv_sources *sources, const char *text, const char *path, nv_error *error)
{
    return root_of(sources,
                   add(sources, (nv_source_file){nv_json_parse(text, path, error), NULL, NULL}, error));
}

static bool is_shipped(const nv_sources *sources, const nv_json *value)
{
    while (value->parent)
        value = value->parent;
    for (uint32_t i = 0; i < sources->files.count; i++)
        if (sources->files.items[i].root == value)
            return sources->files.items[i].shipped != NULL;
    return false;
}

/* A path that leads nowhere may name a shipped file, so that a copy of a shipped topology works anywhere. */
static uint32_t resolve(nv_sources *sources, const nv_json *reference, nv_error *error)
{
    const nv_shipped_file *bare = find_bare(reference->text);
    if (bare)
        return open_shipped(sources, bare, error);
    char *path = nv_path_beside(nv_json_file(reference), reference->text);
    for (char *at = path + strlen(path) - strlen(reference->text); *at; at++)
        if (*at == '\\') /* as written on Windows */
            *at = '/';
    struct stat status;
    bool exists = !is_shipped(sources, reference) && stat(path, &status) == 0;
    const nv_shipped_file *shipped = nv_shipped_find(is_shipped(sources, reference) ? path : reference->text);
    uint32_t file = NV_NONE;
    if (exists && !S_ISREG(status.st_mode)) {
        nv_json_fail(reference, error, "%.600s is not a regular file", path);
    } else if (exists) {
        file = open_file(sources, path, error);
    } else if (shipped) {
        file = open_shipped(sources, shipped, error);
    } else {
        fail_missing(path, error);
        nv_json_fail_in(reference, error);
    }
    free(path);
    return file;
}

const nv_json *nv_sources_follow(nv_sources *sources, const nv_json *reference, nv_error *error)
{
    if (reference->type == NV_JSON_OBJECT && strcmp(reference->key, "include") == 0)
        return check_top(reference, error) ? reference : NULL;
    uint32_t file = nv_map_get(&sources->followed, (uintptr_t)reference);
    if (file == NV_NONE && nv_json_expect(reference, NV_JSON_STRING, error))
        file = resolve(sources, reference, error);
    if (file != NV_NONE)
        nv_map_put(&sources->followed, (uintptr_t)reference, file);
    return root_of(sources, file);
}

void nv_sources_free(nv_sources *sources)
{
    for (uint32_t i = 0; i < sources->files.count; i++) {
        nv_json_free(sources->files.items[i].root);
        free(sources->files.items[i].identity);
    }
    free(sources->files.items);
    nv_map_free(&sources->followed);
}
