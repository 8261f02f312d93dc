/* A result is one block without pointers. A worker packs it, and the host only ever reads and frees it. */
#ifndef NV_API_RESULT_H
#define NV_API_RESULT_H

#include "base/text/text.h"

#include <cjson/cJSON.h>
#include <nvsim/nvsim.h>

/* Adds the bytes of a result to `block`. `rows` is a list of flat objects; `document` may be NULL. */
void nv_result_pack(const nv_error *outcome, const cJSON *document, const cJSON *rows,
                    const nv_strings *warnings, const char *output, nv_text *block);

/* A result with no rows, or NULL if memory ran out. It is safe to call in the host. */
nvsim_result *nv_result_of_error(const nv_error *error);

#endif
