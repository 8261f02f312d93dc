/* Writes the elements of an HTML page: sections, figures, tables and the chooser. */
#include "report/page/page.h"

#include "report/escape.h"
#include "report/fields.h"
#include "report/page/assets.h"

#include <math.h>
#include <stdarg.h>

enum {
    MAX_TABLE_ROWS = 2000,
    MAX_DECIMALS = 3,
};

static void add_element(nv_text *html, const char *open, const char *text, const char *close)
{
    nv_text_add(html, "%s", open);
    nv_add_markup(html, text);
    nv_text_add(html, "%s", close);
}

static void add_formatted(nv_text *html, const char *open, const char *close, const char *format,
                          va_list arguments)
{
    char *text = nv_format_list(format, arguments);
    add_element(html, open, text, close);
    free(text);
}

void nv_page_begin(nv_text *html, const char *title, const char *subtitle)
{
    nv_text_add(html, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n");
    add_element(html, "<title>", title, "</title>\n");
    nv_text_add(html, "<style>\n%s</style>\n</head>\n<body>\n<section>\n", (const char *)nv_page_css);
    add_element(html, "<h1>", title, "</h1>\n");
    if (subtitle && *subtitle)
        add_element(html, "<p class=\"subtitle\">", subtitle, "</p>\n");
}

void nv_page_end(nv_text *html)
{
    nv_text_add(html,
                "</section>\n<footer>Simulated by nvsim " NVSIM_VERSION
                ". Bandwidth is per direction, and a GB is "
                "10<sup>9</sup> bytes.</footer>\n<script>\n%s</script>\n</body>\n</html>\n",
                (const char *)nv_page_js);
}

void nv_page_end_with_config(nv_text *html, const cJSON *document)
{
    nv_page_section(html, "Configuration");
    nv_page_settings(html, nv_member(document, "config"));
    nv_page_end(html);
}

void nv_page_section(nv_text *html, const char *heading)
{
    add_element(html, "</section>\n<section>\n<h2>", heading, "</h2>\n");
}

void nv_page_paragraph(nv_text *html, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted(html, "<p>", "</p>\n", format, arguments);
    va_end(arguments);
}

void nv_page_warning(nv_text *html, const char *text)
{
    add_element(html, "<p class=\"warning\">", text, "</p>\n");
}

void nv_page_warnings(nv_text *html, const nv_strings *texts)
{
    for (uint32_t i = 0; i < texts->count; i++)
        nv_page_warning(html, texts->items[i]);
}

void nv_page_figure(nv_text *html, const char *label, const char *value_format, ...)
{
    va_list arguments;
    va_start(arguments, value_format);
    add_element(html, "<div class=\"figure\"><span>", label, "</span>");
    add_formatted(html, "<b>", "</b></div>\n", value_format, arguments);
    va_end(arguments);
}

typedef struct {
    const char *key;
    bool numeric;
    int decimals; /* enough for every number in it, so that they line up */
} column;

/* Whether a number is too large or too small to show without an exponent. */
static bool is_extreme(double number)
{
    return number != 0 && (fabs(number) < 1e-3 || fabs(number) >= 1e18);
}

static column measure_column(const cJSON *rows, const char *key)
{
    column column = {.key = key};
    for (const cJSON *row = rows->child; row; row = row->next) {
        const cJSON *value = nv_member(row, key);
        if (!cJSON_IsNumber(value))
            continue;
        column.numeric = true;
        while (column.decimals < MAX_DECIMALS && !is_extreme(value->valuedouble) &&
               fabs(remainder(value->valuedouble * pow(10, column.decimals), 1)) > 1e-6)
            column.decimals++;
    }
    return column;
}

static void add_cell(nv_text *html, const cJSON *value, const column *column)
{
    nv_text text = {0};
    if (!cJSON_IsNumber(value) || !isfinite(value->valuedouble))
        nv_write_scalar(&text, value);
    else if (is_extreme(value->valuedouble))
        nv_text_add(&text, "%.3g", value->valuedouble);
    else
        nv_text_add(&text, "%.*f", column->decimals, value->valuedouble + 0.0); /* never -0 */
    add_element(html, column->numeric ? "<td class=\"n\">" : "<td>", nv_text_get(&text), "</td>");
    nv_text_free(&text);
}

void nv_page_table(nv_text *html, const cJSON *rows, const char *const *keys)
{
    if (!rows || !rows->child)
        return;
    NV_ARRAY(column) columns = {0};
    for (uint32_t i = 0; keys && keys[i]; i++)
        NV_PUSH(columns, measure_column(rows, keys[i]));
    for (const cJSON *member = rows->child->child; member && !keys; member = member->next)
        if (member->string && !cJSON_IsObject(member) && !cJSON_IsArray(member))
            NV_PUSH(columns, measure_column(rows, member->string));

    nv_text_add(html, "<div class=\"table\"><table>\n<tr>");
    for (uint32_t i = 0; i < columns.count; i++)
        add_element(html, columns.items[i].numeric ? "<th class=\"n\">" : "<th>", columns.items[i].key,
                    "</th>");
    const cJSON *row = rows->child;
    for (int shown = 0; row && shown < MAX_TABLE_ROWS; row = row->next, shown++) {
        nv_text_add(html, "</tr>\n<tr>");
        for (uint32_t i = 0; i < columns.count; i++)
            add_cell(html, nv_member(row, columns.items[i].key), &columns.items[i]);
    }
    nv_text_add(html, "</tr>\n</table></div>\n");
    if (row)
        nv_page_paragraph(html, "%d more rows are left out.", cJSON_GetArraySize(rows) - MAX_TABLE_ROWS);
    free(columns.items);
}

static void describe_setting(nv_text *text, const cJSON *value, bool nested)
{
    bool is_object = cJSON_IsObject(value);
    if (!is_object && !cJSON_IsArray(value)) {
        nv_write_scalar(text, value);
        return;
    }
    nv_text_add(text, "%s", nested ? "(" : "");
    for (const cJSON *item = value->child; item; item = item->next) {
        if (is_object)
            nv_text_add(text, "%s=", item->string);
        describe_setting(text, item, true);
        nv_text_add(text, "%s", item->next ? "; " : "");
    }
    nv_text_add(text, "%s", nested ? ")" : "");
}

void nv_page_settings(nv_text *html, const cJSON *object)
{
    if (!cJSON_IsObject(object))
        return;
    nv_text_add(html, "<dl>\n");
    for (const cJSON *member = object->child; member; member = member->next) {
        nv_text value = {0};
        describe_setting(&value, member, false);
        add_element(html, "<dt>", member->string, "</dt>");
        add_element(html, "<dd>", value.length > 0 ? value.chars : "none", "</dd>\n");
        nv_text_free(&value);
    }
    nv_text_add(html, "</dl>\n");
}

void nv_page_chooser(nv_text *html, const char *label, const nv_strings *options, uint32_t chosen)
{
    add_element(html, "<p class=\"chooser\"><label>", label,
                " <select id=\"chooser\" autocomplete=\"off\">\n");
    for (uint32_t i = 0; i < options->count; i++)
        add_element(html, i == chosen ? "<option selected>" : "<option>", options->items[i], "</option>\n");
    nv_text_add(html, "</select></label></p>\n");
}

void nv_page_begin_option(nv_text *html, uint32_t option, bool chosen)
{
    nv_text_add(html, "<div data-option=\"%u\"%s>\n", option, chosen ? "" : " hidden");
}

void nv_page_end_option(nv_text *html)
{
    nv_text_add(html, "</div>\n");
}
