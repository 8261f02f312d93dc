/* Checks JSON's syntax strictly, names the usual mistakes, and marks where each value begins. */
#include "base/json/scan.h"

#include "base/json/json.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"

typedef struct {
    const char *text;
    const char *name;
    const char *at;
    uint32_t line;
    nv_json_marks *marks;
    nv_error *error;
} scanner;

static bool refuse(const scanner *scan, const char *cause)
{
    return nv_fail(scan->error, NV_BAD_INPUT, "%s:%u: %s", scan->name, scan->line, cause);
}

static bool sees(const scanner *scan, const char *word)
{
    return nv_after(scan->at, word);
}

static void skip_space(scanner *scan)
{
    for (; *scan->at && strchr(" \t\r\n", *scan->at); scan->at++)
        scan->line += *scan->at == '\n';
}

/* Names the usual ways in which text is nearly JSON, or else says what should have come. */
static bool refuse_unexpected(const scanner *scan, const char *expected)
{
    if (*scan->at == '\0')
        return nv_fail(scan->error, NV_BAD_INPUT,
                       "%s:%u: the file ends where %s should come; is it cut short?", scan->name, scan->line,
                       expected);
    if (sees(scan, "//") || sees(scan, "/*") || sees(scan, "#"))
        return refuse(scan, "JSON has no comments; remove this one, or make it a \"comment\" key");
    if (sees(scan, "```"))
        return refuse(scan, "a Markdown fence is not JSON; remove it");
    if (sees(scan, "NaN") || sees(scan, "Infinity") || sees(scan, "-Infinity"))
        return refuse(scan, "NaN and Infinity are not JSON; write a finite number");
    if (sees(scan, "'"))
        return refuse(scan, "single quotes are not JSON; use double quotes");
    if (sees(scan, "“") || sees(scan, "”") || sees(scan, "„") || sees(scan, "‘"))
        return refuse(scan, "curly quotes are not JSON; use plain double quotes");
    if (sees(scan, "\u00a0") || sees(scan, "\u200b") || sees(scan, "\ufeff"))
        return refuse(scan, "an invisible character (a no-break or zero-width space) is not JSON; remove it");
    int length = 0;
    while (length < 20 && isprint((unsigned char)scan->at[length]))
        length++;
    if (length == 0)
        return nv_fail(scan->error, NV_BAD_INPUT, "%s:%u: not JSON: expected %s, found the byte 0x%02x",
                       scan->name, scan->line, expected, (unsigned char)*scan->at);
    return nv_fail(scan->error, NV_BAD_INPUT, "%s:%u: not JSON: expected %s, found '%.*s'", scan->name,
                   scan->line, expected, length, scan->at);
}

static bool scan_string(scanner *scan)
{
    for (scan->at++; *scan->at != '"'; scan->at++) {
        if (*scan->at == '\0' || *scan->at == '\n')
            return refuse(scan, "a string is not closed on its line; add the closing quote");
        if ((unsigned char)*scan->at < ' ')
            return refuse(scan, "a string holds a raw tab or control character; write a tab as \\t");
        if (*scan->at != '\\')
            continue;
        scan->at++;
        if (sees(scan, "u0000"))
            return refuse(scan, "a string holds \\u0000; remove it");
        bool is_code = *scan->at == 'u';
        for (int i = 1; is_code && i <= 4; i++)
            is_code = isxdigit((unsigned char)scan->at[i]);
        if (!is_code && (*scan->at == '\0' || !strchr("\"\\/bfnrt", *scan->at)))
            return refuse(scan, "a string has a backslash that begins no escape; write \\\\, or / in a path");
    }
    scan->at++;
    return true;
}

static bool skip_digits(const char **at)
{
    const char *first = *at;
    *at += strspn(first, DIGITS);
    return *at > first;
}

static bool scan_number(scanner *scan)
{
    const char *end = scan->at + (*scan->at == '-');
    bool valid = !(end[0] == '0' && isdigit((unsigned char)end[1])) && skip_digits(&end);
    if (valid && *end == '.') {
        end++;
        valid = skip_digits(&end);
    }
    if (valid && (*end == 'e' || *end == 'E')) {
        end += end[1] == '-' || end[1] == '+' ? 2 : 1;
        valid = skip_digits(&end);
    }
    if (!valid)
        return refuse_unexpected(scan, "a number such as 5, 0.5 or 1e-12");
    if (isalpha((unsigned char)end[strspn(end, " ")]) || *end == '%')
        return refuse(scan, "a number with a unit must be in double quotes, as in \"10us\"");
    double number = 0;
    if (end - scan->at > 60)
        return refuse(scan, "a number is longer than the limit of 60 characters");
    if (!nv_scan_number(scan->at, &number, &end) || !isfinite(number))
        return refuse(scan, "a number is too large; the limit is 1e308");
    scan->at = end;
    return true;
}

static bool scan_key(scanner *scan)
{
    if (isdigit((unsigned char)*scan->at) && scan->at[-1] == ',' && isdigit((unsigned char)scan->at[-2]))
        return refuse(scan, "a number has a decimal comma or a thousands separator; write a decimal point "
                            "and no separators");
    if (*scan->at != '"')
        return refuse_unexpected(scan, "a key in double quotes");
    if (!scan_string(scan))
        return false;
    skip_space(scan);
    if (*scan->at != ':')
        return refuse_unexpected(scan, "':' after the key");
    scan->at++;
    return true;
}

static bool scan_value(scanner *scan, uint32_t depth);

static bool scan_container(scanner *scan, uint32_t depth)
{
    if (depth >= NV_MAX_JSON_DEPTH)
        return nv_fail(scan->error, NV_BAD_INPUT, "%s:%u: nesting is deeper than the limit of %d levels",
                       scan->name, scan->line, NV_MAX_JSON_DEPTH);
    char close = *scan->at++ == '{' ? '}' : ']';
    skip_space(scan);
    while (*scan->at != close) {
        if ((close == '}' && !scan_key(scan)) || !scan_value(scan, depth + 1))
            return false;
        skip_space(scan);
        if (*scan->at == close)
            break;
        if (*scan->at != ',')
            return refuse_unexpected(scan, close == '}' ? "a comma or '}'" : "a comma or ']'");
        scanner comma = *scan;
        scan->at++;
        skip_space(scan);
        if (*scan->at == close)
            return refuse(&comma, "a trailing comma is not JSON; remove it");
    }
    scan->at++;
    return true;
}

static bool scan_value(scanner *scan, uint32_t depth)
{
    skip_space(scan);
    if (scan->marks->count >= NV_MAX_JSON_VALUES)
        return nv_fail(scan->error, NV_BAD_INPUT, "%s:%u: the file holds more than the limit of %d values",
                       scan->name, scan->line, NV_MAX_JSON_VALUES);
    NV_PUSH(*scan->marks, (nv_json_mark){scan->line, (uint32_t)(scan->at - scan->text)});
    if (*scan->at == '{' || *scan->at == '[')
        return scan_container(scan, depth);
    if (*scan->at == '"')
        return scan_string(scan);
    if (*scan->at == '-' || *scan->at == '+' || *scan->at == '.' || isdigit((unsigned char)*scan->at))
        return scan_number(scan);
    if (!sees(scan, "true") && !sees(scan, "false") && !sees(scan, "null"))
        return refuse_unexpected(scan, "a value (text goes in double quotes)");
    scan->at += *scan->at == 'f' ? 5 : 4;
    return true;
}

bool nv_json_scan(const char *text, const char *name, nv_json_marks *marks, nv_error *error)
{
    scanner scan = {.text = text, .name = name, .at = text, .line = 1, .marks = marks, .error = error};
    skip_space(&scan);
    if (*scan.at == '\0')
        return nv_fail(error, NV_BAD_INPUT, "%s: the file is empty; it should hold JSON", name);
    if (!scan_value(&scan, 0))
        return false;
    skip_space(&scan);
    return *scan.at == '\0' || refuse_unexpected(&scan, "nothing after the end of the value");
}
