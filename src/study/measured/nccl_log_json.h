/* The JSON that nccl-tests writes with -J, turned into the text that it prints, so that one reader serves
 * both. */
#ifndef NV_STUDY_MEASURED_NCCL_LOG_JSON_H
#define NV_STUDY_MEASURED_NCCL_LOG_JSON_H

#include "base/text/text.h"

/* Whether a file's text begins as that JSON does, or holds it in a Markdown fence and holds no table. Then it
 * blanks all that lies outside the fence, and keeps the lines' numbers. */
bool nv_nccl_isolate_json(char *text);

/* Adds the text, and for each of its lines the line of the JSON that it came from. Of the environment, only
 * NCCL's variables and CUDA_VISIBLE_DEVICES are taken. Free both results either way. */
bool nv_nccl_json_to_text(const char *json, const char *name, nv_text *text, nv_indices *lines,
                          nv_error *error);

#endif
