/* Finding and reading the files of one load, each once. */
#ifndef NV_TOPOLOGY_LOAD_SOURCES_H
#define NV_TOPOLOGY_LOAD_SOURCES_H

#include "base/json/json.h"
#include "base/map.h"

typedef struct {
    nv_json *root;
    char *identity;      /* the same for every path to one file */
    const char *shipped; /* its path among the shipped files, or NULL for a file on disk */
} nv_source_file;

typedef struct {
    NV_ARRAY(nv_source_file) files;
    nv_map followed; /* a reference, by address, to its file */
    uint64_t values;
} nv_sources;

/* Each returns a file's root, whose format and top-level keys have been checked. */
const nv_json *nv_sources_open(nv_sources *sources, const char *path_or_name, nv_error *error);
const nv_json *nv_sources_parse(nv_sources *sources, const char *text, const char *path, nv_error *error);
/* `reference` is the value of an "extends" or "include". */
const nv_json *nv_sources_follow(nv_sources *sources, const nv_json *reference, nv_error *error);

void nv_sources_free(nv_sources *sources);

#endif
