/* Strict JSON reading. There is one tree, cJSON's: a value that was read is a cJSON node that also knows its
 * file, line and path. Every failure is NV_BAD_INPUT in the form "FILE:LINE: PATH: cause; remedy". */
#ifndef NV_BASE_JSON_JSON_H
#define NV_BASE_JSON_JSON_H

#include "base/limits.h"
#include "base/text/text.h"

#include <cjson/cJSON.h>

typedef enum {
    NV_JSON_NULL,
    NV_JSON_FLAG,
    NV_JSON_NUMBER,
    NV_JSON_STRING,
    NV_JSON_ARRAY,
    NV_JSON_OBJECT,
} nv_json_type;

typedef struct nv_json nv_json;
struct nv_json {
    cJSON node; /* for whatever takes a const cJSON *; cJSON_Duplicate makes a copy that can change */
    nv_json_type type;
    uint32_t line;
    uint32_t count;       /* of items */
    const nv_json *items; /* an array's elements or an object's members, in the file's order */
    const nv_json *parent;
    const char *key;  /* NULL unless a member of an object */
    const char *text; /* a string's content; a number, true, false or null as written; otherwise "" */
    double number;    /* 1 for true */
};

/* Both return the root, which owns every value and string under it. They refuse what is not JSON, and
 * duplicate keys. `name` stands for the text in messages. */
nv_json *nv_json_read(const char *path, nv_error *error);
nv_json *nv_json_parse(const char *text, const char *name, nv_error *error);
void nv_json_free(nv_json *root);

/* Declares `item` and visits each element or member. `container` may be NULL. */
#define NV_JSON_EACH(item, container)                                                                        \
    for (const nv_json *(item) = nv_json_first(container); (item); (item) = nv_json_next(item))
static inline const nv_json *nv_json_first(const nv_json *container)
{
    return container ? (const nv_json *)container->node.child : NULL;
}
static inline const nv_json *nv_json_next(const nv_json *item)
{
    return (const nv_json *)item->node.next;
}

/* NULL if `object` is NULL, is not an object or has no such key. */
const nv_json *nv_json_get(const nv_json *object, const char *key);
/* As nv_json_get, but a missing key is a failure. */
const nv_json *nv_json_need(const nv_json *object, const char *key, nv_error *error);

/* The path or name that the value was read from. */
const char *nv_json_file(const nv_json *value);
/* Adds "FILE:LINE: PATH". */
void nv_json_place(const nv_json *value, nv_text *place);
/* Fails at a value: with a new message, or with the one already in `error`. */
#define nv_json_fail(value, error, ...)                                                                      \
    (nv_fail(error, NV_BAD_INPUT, __VA_ARGS__), nv_json_fail_in(value, error))
bool nv_json_fail_in(const nv_json *value, nv_error *error);

/* `object` must be an object whose keys are all in `known`, which ends with NULL. "$schema" and "comment"
 * are allowed everywhere. */
bool nv_json_check_keys(const nv_json *object, const char *const *known, nv_error *error);
/* Whether a member is "$schema" or "comment", which carry no data. */
bool nv_json_is_remark(const nv_json *member);

/* "format" and "version" may be left out. If present they must be `format`, and at most `version`. */
bool nv_json_check_format(const nv_json *root, const char *format, uint32_t version, nv_error *error);

/* Typed values. A NULL `value` succeeds and leaves the result alone, so an optional key reads as
 * nv_json_size(nv_json_get(object, "size"), &size_bytes, error). Quantities are numbers, or strings in the
 * spellings of base/units.h. */
bool nv_json_expect(const nv_json *value, nv_json_type type, nv_error *error);
bool nv_json_string(const nv_json *value, const char **string, nv_error *error);
/* The text of a string, number or flag. */
bool nv_json_scalar(const nv_json *value, const char **text, nv_error *error);
bool nv_json_number(const nv_json *value, double min, double max, double *number, nv_error *error);
bool nv_json_count(const nv_json *value, uint32_t min, uint32_t max, uint32_t *count, nv_error *error);
bool nv_json_count64(const nv_json *value, uint64_t min, uint64_t max, uint64_t *count, nv_error *error);
bool nv_json_size(const nv_json *value, uint64_t *size_bytes, nv_error *error);
bool nv_json_time(const nv_json *value, int64_t *time_ps, nv_error *error);
/* `names` ends with NULL; `what` is as in nv_parse_choice. */
bool nv_json_choice(const nv_json *value, const char *what, const char *const *names, uint32_t *index,
                    nv_error *error);

/* Adds a string in quotes, escaped. */
void nv_json_add_string(nv_text *text, const char *string);
/* Adds a value as JSON on one line. */
void nv_json_add_value(nv_text *text, const nv_json *value);

#endif
