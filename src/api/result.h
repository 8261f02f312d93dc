/* A result is one block without pointers. A worker packs it, and the host only ever reads and frees it. */
#ifndef NV_API_RESULT_H
#define NV_API_RESULT_H

#include "base/text/text.h"

#include <cjson/cJSON.h>
#include <nvsim/nvsim.h>

typedef struct {
    nv_error outcome;
    const cJSON *document; /* or NULL */
    const cJSON *rows;     /* a list of flat objects */
    nv_strings warnings, notes;
    const char *output;
} nv_result_parts;

/* Adds the bytes of a result to `block`. */
void nv_result_pack(const nv_result_parts *parts, nv_text *block);

/* A result with no rows, or NULL if memory ran out. It is safe to call in the host. */
nvsim_result *nv_result_of_error(const nv_error *error);

#endif
