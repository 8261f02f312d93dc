/* Saved results, and the paths in them. A result names its input files relative to itself, so that the two
 * can move together, as in a repository. */
#ifndef NV_STUDY_SAVED_H
#define NV_STUDY_SAVED_H

#include "base/option/config.h"

typedef struct {
    nv_json *source;  /* as read, for messages */
    cJSON *document;  /* a copy, with the paths in its "config" usable from the current folder */
    nv_config config; /* that member */
    const char *format;
} nv_saved_result;

/* Reads the JSON result of any command that records a "config". Free it whatever the outcome. */
bool nv_saved_result_read(const char *path, nv_saved_result *result, nv_error *error);
void nv_saved_result_free(nv_saved_result *result);

/* Writes `document` as it should stand in the file `path`; with NULL, its paths stay as they are. */
void nv_write_result(nv_text *out, const cJSON *document, const char *path);

/* `path` as written for the option `key` in `file`, made usable from the current folder, for the caller to
 * free. If nothing of that name is beside the file, it stays as written: a shipped machine, or a path in
 * redirected output. */
char *nv_resolve_path(const char *file, const char *key, const char *path);
/* Applies nv_resolve_path to every path in a configuration. */
void nv_resolve_paths(cJSON *config, const char *file);

/* The `path` of a topology, usable from the current folder, as `file` should write it. */
char *nv_path_seen_from(const char *file, const char *path);

#endif
