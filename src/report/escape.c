/* Escapes text for markup, JSON, CSV and terminals, one UTF-8 character at a time. */
#include "report/escape.h"

#include <string.h>

enum {
    REPLACEMENT = 0xfffd
};

typedef struct {
    uint32_t code;
    const char *bytes;
    size_t length;
} character;

/* Reads the character at *text, which is not the end, and moves past it. */
static character next_character(const char **text)
{
    static const uint32_t smallest_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)*text;
    size_t length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xc0 ? 0 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = length == 1 ? bytes[0] : bytes[0] & (0xffU >> (length + 1));
    size_t read = 1;
    for (; read < length && (bytes[read] & 0xc0) == 0x80; read++)
        code = code << 6 | (bytes[read] & 0x3fU);

    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    if (read != length || bytes[0] >= 0xf8 || code < smallest_code[length] || code > 0x10ffff || surrogate) {
        *text += 1;
        return (character){REPLACEMENT, "\xef\xbf\xbd", 3};
    }
    *text += length;
    return (character){code, (const char *)bytes, length};
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

static bool is_among(uint32_t code, const char *ascii)
{
    return code < 0x80 && strchr(ascii, (int)code);
}

void nv_add_markup(nv_text *out, const char *text)
{
    while (*text) {
        character next = next_character(&text);
        bool forbidden_in_xml = (is_control(next.code) && !is_among(next.code, "\t\n\r")) ||
                                next.code == 0xfffe || next.code == 0xffff;
        if (next.code == '&')
            nv_text_add(out, "&amp;");
        else if (next.code == '<')
            nv_text_add(out, "&lt;");
        else if (next.code == '>')
            nv_text_add(out, "&gt;");
        else if (is_among(next.code, "\"'"))
            nv_text_add(out, "&#%u;", next.code);
        else if (forbidden_in_xml)
            nv_text_add(out, "\xef\xbf\xbd");
        else
            nv_text_add_bytes(out, next.bytes, next.length);
    }
}

void nv_add_json_string(nv_text *out, const char *text)
{
    nv_text_add_bytes(out, "\"", 1);
    while (*text) {
        character next = next_character(&text);
        if (is_among(next.code, "\"\\"))
            nv_text_add(out, "\\%c", (int)next.code);
        else if (next.code == '\n')
            nv_text_add(out, "\\n");
        else if (is_control(next.code) || next.code == '<' || next.code == 0x2028 || next.code == 0x2029)
            nv_text_add(out, "\\u%04x", next.code);
        else
            nv_text_add_bytes(out, next.bytes, next.length);
    }
    nv_text_add_bytes(out, "\"", 1);
}

static bool reads_as_formula(const char *text)
{
    const char *start = text + strspn(text, " \t\r\n");
    if (!*start || !strchr("=+-@", *start))
        return false;
    char *end = NULL;
    (void)strtod(start, &end);
    return *end != '\0';
}

void nv_add_csv_field(nv_text *out, const char *text)
{
    /* Spreadsheets in some locales also split at semicolons and tabs. */
    const char *quote = strpbrk(text, ",;\"\t\r\n") ? "\"" : "";
    nv_text_add(out, "%s%s", quote, reads_as_formula(text) ? "'" : "");
    while (*text) {
        character next = next_character(&text);
        if (next.code == '"')
            nv_text_add(out, "\"\"");
        else if (is_control(next.code) && next.code != '\n')
            nv_text_add(out, "\\x%02x", next.code);
        else
            nv_text_add_bytes(out, next.bytes, next.length);
    }
    nv_text_add(out, "%s", quote);
}

void nv_add_printable(nv_text *out, const char *text)
{
    while (*text) {
        character next = next_character(&text);
        if (is_control(next.code))
            nv_text_add(out, "\\x%02x", next.code);
        else
            nv_text_add_bytes(out, next.bytes, next.length);
    }
}
