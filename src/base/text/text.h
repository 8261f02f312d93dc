/* Growing text, and lists of strings. Both are empty when zeroed. */
#ifndef NV_BASE_TEXT_TEXT_H
#define NV_BASE_TEXT_TEXT_H

#include "base/error.h"
#include "base/memory.h"

#include <stdarg.h>

typedef struct {
    char *chars; /* NULL until something is added, then always terminated */
    size_t length;
    size_t capacity;
} nv_text;

void nv_text_add(nv_text *text, const char *format, ...) NV_PRINTF(2);
void nv_text_add_bytes(nv_text *text, const void *bytes, size_t count);
/* Never NULL. Valid until the text changes. */
const char *nv_text_get(const nv_text *text);
void nv_text_free(nv_text *text);

/* A new string, for the caller to free. */
char *nv_format(const char *format, ...) NV_PRINTF(1);
char *nv_format_list(const char *format, va_list arguments);

typedef NV_ARRAY(char *) nv_strings;

/* Appends a copy. */
void nv_strings_add(nv_strings *strings, const char *string);
/* Appends a string that the list then owns, and returns it. */
const char *nv_strings_keep(nv_strings *strings, char *string);
/* Appends a copy of each of `more`. */
void nv_strings_add_all(nv_strings *strings, const nv_strings *more);
/* Appends a copy of each of `more` that the list does not hold yet. */
void nv_strings_add_new(nv_strings *strings, const nv_strings *more);
/* Appends a copy, unless the list holds the string already. */
void nv_strings_add_once(nv_strings *strings, const char *string);
/* Formats a string, and appends it unless the list holds it already. */
void nv_strings_format_once(nv_strings *strings, const char *format, ...) NV_PRINTF(2);
/* The index of the first equal string, or NV_NONE. */
uint32_t nv_strings_find(const nv_strings *strings, const char *string);
/* A new string of them all, with `separator` between. */
char *nv_strings_join(const nv_strings *strings, const char *separator);
/* The same of the first `most`, followed by `more` if that leaves any out. */
char *nv_strings_join_some(const nv_strings *strings, const char *separator, uint32_t most, const char *more);
void nv_strings_free(nv_strings *strings);

/* Whether `word` is one of `words`, which end with NULL. */
bool nv_is_among(const char *word, const char *const *words);
/* What follows `prefix` in `text`, or NULL if it does not begin so. */
const char *nv_after(const char *text, const char *prefix);

#endif
