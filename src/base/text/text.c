/* Growing text, formatting into new strings, and lists of strings. */
#include "base/text/text.h"

#include <stdio.h>
#include <string.h>

char *nv_format_list(const char *format, va_list arguments)
{
    char *string = NULL;
    if (vasprintf(&string, format, arguments) < 0)
        nv_out_of_memory();
    return string;
}

char *nv_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *string = nv_format_list(format, arguments);
    va_end(arguments);
    return string;
}

void nv_text_add(nv_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *string = nv_format_list(format, arguments);
    va_end(arguments);
    nv_text_add_bytes(text, string, strlen(string));
    free(string);
}

void nv_text_add_bytes(nv_text *text, const void *bytes, size_t count)
{
    if (!text->chars || text->length + count >= text->capacity) {
        text->capacity = 2 * (text->length + count) + 16;
        text->chars = nv_realloc(text->chars, text->capacity, 1);
    }
    if (count > 0)
        memcpy(text->chars + text->length, bytes, count);
    text->length += count;
    text->chars[text->length] = '\0';
}

const char *nv_text_get(const nv_text *text)
{
    return text->chars ? text->chars : "";
}

void nv_text_free(nv_text *text)
{
    free(text->chars);
    *text = (nv_text){0};
}

void nv_strings_add(nv_strings *strings, const char *string)
{
    NV_PUSH(*strings, nv_strdup(string));
}

const char *nv_strings_keep(nv_strings *strings, char *string)
{
    NV_PUSH(*strings, string);
    return string;
}

void nv_strings_add_all(nv_strings *strings, const nv_strings *more)
{
    for (uint32_t i = 0; i < more->count; i++)
        nv_strings_add(strings, more->items[i]);
}

void nv_strings_add_new(nv_strings *strings, const nv_strings *more)
{
    for (uint32_t i = 0; i < more->count; i++)
        nv_strings_add_once(strings, more->items[i]);
}

uint32_t nv_strings_find(const nv_strings *strings, const char *string)
{
    for (uint32_t i = 0; i < strings->count; i++)
        if (strcmp(strings->items[i], string) == 0)
            return i;
    return NV_NONE;
}

void nv_strings_add_once(nv_strings *strings, const char *string)
{
    if (nv_strings_find(strings, string) == NV_NONE)
        nv_strings_add(strings, string);
}

void nv_strings_format_once(nv_strings *strings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *string = nv_format_list(format, arguments);
    va_end(arguments);
    nv_strings_add_once(strings, string);
    free(string);
}

bool nv_is_among(const char *word, const char *const *words)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words != NULL;
}

const char *nv_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

char *nv_strings_join_some(const nv_strings *strings, const char *separator, uint32_t most, const char *more)
{
    nv_text joined = {0};
    for (uint32_t i = 0; i < NV_MIN(strings->count, most); i++)
        nv_text_add(&joined, "%s%s", i > 0 ? separator : "", strings->items[i]);
    if (strings->count > most)
        nv_text_add(&joined, "%s", more);
    return joined.chars ? joined.chars : nv_strdup("");
}

char *nv_strings_join(const nv_strings *strings, const char *separator)
{
    return nv_strings_join_some(strings, separator, strings->count, "");
}

void nv_strings_free(nv_strings *strings)
{
    for (uint32_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (nv_strings){0};
}
