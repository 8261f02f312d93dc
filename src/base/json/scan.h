/* The syntax check that runs before cJSON, which accepts more than JSON and keeps no line numbers. */
#ifndef NV_BASE_JSON_SCAN_H
#define NV_BASE_JSON_SCAN_H

#include "base/error.h"
#include "base/memory.h"

typedef struct {
    uint32_t line;
    uint32_t offset; /* of the value's first character */
} nv_json_mark;

typedef NV_ARRAY(nv_json_mark) nv_json_marks;

/* Appends a mark for every value, in the order in which they begin. */
bool nv_json_scan(const char *text, const char *name, nv_json_marks *marks, nv_error *error);

#endif
