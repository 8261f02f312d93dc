/* Writes the JSON of a report as JSON text, as CSV or as an aligned table. */
#include "report/table.h"

#include "base/clock.h"
#include "base/units.h"
#include "report/escape.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

cJSON *nv_report_create(const char *format)
{
    cJSON *report = cJSON_CreateObject();
    cJSON_AddStringToObject(report, "format", format);
    cJSON_AddNumberToObject(report, "version", 1);
    cJSON_AddStringToObject(report, "nvsim_version", NVSIM_VERSION);
    return report;
}

static void add_or_null(cJSON *object, const char *key, double value)
{
    cJSON_AddItemToObject(object, key, isfinite(value) ? cJSON_CreateNumber(value) : cJSON_CreateNull());
}

void nv_report_add_figure(cJSON *object, const char *key, double value)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.9g", value);
    add_or_null(object, key, strtod(digits, NULL));
}

void nv_report_add_rounded(cJSON *object, const char *key, double value, int decimals)
{
    double scale = pow(10, decimals);
    bool has_room = fabs(value) * scale < 1e15;
    add_or_null(object, key, has_room ? round(value * scale) / scale : value);
}

void nv_report_add_ms(cJSON *object, const char *key, double time_ps)
{
    nv_report_add_rounded(object, key, time_ps / NV_MS, 6);
}

static void add_number(nv_text *out, double value)
{
    if (value == floor(value) && fabs(value) < 1e19)
        nv_text_add(out, "%.0f", value == 0 ? 0.0 : value);
    else
        nv_text_add(out, "%s", nv_show_number(value).text);
}

static bool is_nested(const cJSON *value)
{
    return cJSON_IsArray(value) || cJSON_IsObject(value);
}

static bool holds_nested(const cJSON *container)
{
    for (const cJSON *item = container->child; item; item = item->next)
        if (is_nested(item))
            return true;
    return false;
}

static bool is_missing(const cJSON *value)
{
    return !value || cJSON_IsNull(value) || (cJSON_IsNumber(value) && !isfinite(value->valuedouble));
}

void nv_write_scalar(nv_text *out, const cJSON *value)
{
    if (is_missing(value))
        return;
    if (cJSON_IsString(value))
        nv_text_add(out, "%s", value->valuestring);
    else if (cJSON_IsNumber(value))
        add_number(out, value->valuedouble);
    else if (cJSON_IsBool(value))
        nv_text_add(out, "%s", cJSON_IsTrue(value) ? "true" : "false");
}

static void add_joined(cJSON *flat, const char *key, const cJSON *list)
{
    nv_text joined = {0};
    for (const cJSON *item = list->child; item; item = item->next) {
        nv_write_scalar(&joined, item);
        nv_text_add(&joined, "%s", item->next ? ";" : "");
    }
    cJSON_AddStringToObject(flat, key, nv_text_get(&joined));
    nv_text_free(&joined);
}

static void flatten_into(cJSON *flat, const char *prefix, const cJSON *object)
{
    for (const cJSON *member = object->child; member; member = member->next) {
        char *key = nv_format("%s%s%s", prefix, *prefix ? "_" : "", member->string);
        if (cJSON_IsObject(member))
            flatten_into(flat, strcmp(key, "counters") == 0 ? "" : key, member);
        else if (!cJSON_IsArray(member))
            cJSON_AddItemToObject(flat, key, cJSON_Duplicate(member, false));
        else if (member->child && !holds_nested(member))
            add_joined(flat, key, member);
        free(key);
    }
}

cJSON *nv_report_flatten(const cJSON *row)
{
    cJSON *flat = cJSON_CreateObject();
    flatten_into(flat, "", row);
    return flat;
}

/* One object stands for a list of one row. */
static const cJSON *first_row(const cJSON *rows)
{
    return rows && cJSON_IsArray(rows) ? rows->child : rows;
}

static const cJSON *next_row(const cJSON *rows, const cJSON *row)
{
    return row == rows ? NULL : row->next;
}

static void add_json(nv_text *out, const cJSON *value, int indent);

static void add_json_container(nv_text *out, const cJSON *container, int indent)
{
    bool is_object = cJSON_IsObject(container);
    bool one_line = !container->child || (!is_object && !holds_nested(container));
    nv_text_add(out, "%c", is_object ? '{' : '[');
    for (const cJSON *item = container->child; item; item = item->next) {
        if (!one_line)
            nv_text_add(out, "\n%*s", indent + 2, "");
        if (is_object) {
            nv_add_json_string(out, item->string);
            nv_text_add(out, ": ");
        }
        add_json(out, item, indent + 2);
        if (item->next)
            nv_text_add(out, "%s", one_line ? ", " : ",");
    }
    if (!one_line)
        nv_text_add(out, "\n%*s", indent, "");
    nv_text_add(out, "%c", is_object ? '}' : ']');
}

static void add_json(nv_text *out, const cJSON *value, int indent)
{
    if (is_missing(value))
        nv_text_add(out, "null");
    else if (is_nested(value))
        add_json_container(out, value, indent);
    else if (cJSON_IsString(value))
        nv_add_json_string(out, value->valuestring);
    else
        nv_write_scalar(out, value);
}

void nv_write_json(nv_text *out, const cJSON *document)
{
    add_json(out, document, 0);
    nv_text_add(out, "\n");
}

static void add_csv_line(nv_text *out, const nv_strings *keys, const cJSON *row)
{
    for (uint32_t i = 0; i < keys->count; i++) {
        nv_text field = {0};
        nv_write_scalar(&field, cJSON_GetObjectItemCaseSensitive(row, keys->items[i]));
        nv_add_csv_field(out, nv_text_get(&field));
        nv_text_add(out, "%c", i + 1 < keys->count ? ',' : '\n');
        nv_text_free(&field);
    }
}

void nv_write_csv(nv_text *out, const cJSON *rows)
{
    nv_strings keys = {0};
    for (const cJSON *row = first_row(rows); row; row = next_row(rows, row)) {
        cJSON *flat = nv_report_flatten(row);
        for (const cJSON *member = flat->child; member; member = member->next)
            nv_strings_add_once(&keys, member->string);
        cJSON_Delete(flat);
    }

    for (uint32_t i = 0; i < keys.count; i++) {
        nv_add_csv_field(out, keys.items[i]);
        nv_text_add(out, "%c", i + 1 < keys.count ? ',' : '\n');
    }
    for (const cJSON *row = first_row(rows); row; row = next_row(rows, row)) {
        cJSON *flat = nv_report_flatten(row);
        add_csv_line(out, &keys, flat);
        cJSON_Delete(flat);
    }
    nv_strings_free(&keys);
}

static void add_cell(nv_strings *cells, const cJSON *value, int decimals)
{
    nv_text plain = {0};
    if (is_missing(value))
        nv_text_add(&plain, "-");
    else if (cJSON_IsNumber(value) && decimals == NV_SMALL_FIGURES)
        nv_text_add(&plain, value->valuedouble == 0 || fabs(value->valuedouble) >= 0.1 ? "%.3f" : "%#.3g",
                    value->valuedouble);
    else if (cJSON_IsNumber(value) && decimals >= 0)
        nv_text_add(&plain, "%.*f", decimals, value->valuedouble);
    else
        nv_write_scalar(&plain, value);

    nv_text cell = {0};
    nv_add_printable(&cell, nv_text_get(&plain));
    nv_strings_add(cells, nv_text_get(&cell));
    nv_text_free(&cell);
    nv_text_free(&plain);
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

typedef struct {
    int width;
    bool numeric;
} column_layout;

static void add_aligned(nv_text *out, const nv_strings *cells, column_layout *layout, uint32_t column_count)
{
    for (uint32_t i = 0; i < cells->count; i++)
        layout[i % column_count].width = NV_MAX(layout[i % column_count].width, width_of(cells->items[i]));

    int blanks = 0; /* held back until text follows, so that no line ends in spaces */
    for (uint32_t i = 0; i < cells->count; i++) {
        const column_layout *column = &layout[i % column_count];
        const char *cell = cells->items[i];
        int padding = column->width - width_of(cell);
        blanks += column->numeric ? padding : 0;
        if (*cell) {
            nv_text_add(out, "%*s%s", blanks, "", cell);
            blanks = 0;
        }
        blanks += (column->numeric ? 0 : padding) + 2;
        if (i % column_count == column_count - 1) {
            nv_text_add(out, "\n");
            blanks = 0;
        }
    }
}

void nv_write_table(nv_text *out, const cJSON *rows, const nv_column *columns)
{
    nv_strings cells = {0};
    for (const nv_column *column = columns; column->key; column++) {
        cJSON title = {.type = cJSON_String, .valuestring = (char *)column->title};
        add_cell(&cells, &title, 0);
    }
    uint32_t column_count = cells.count;
    if (column_count == 0)
        return;

    column_layout *layout = NV_NEW(column_layout, column_count);
    for (const cJSON *row = first_row(rows); row; row = next_row(rows, row)) {
        cJSON *flat = nv_report_flatten(row);
        for (uint32_t i = 0; i < column_count; i++) {
            const cJSON *value = cJSON_GetObjectItemCaseSensitive(flat, columns[i].key);
            layout[i].numeric |= cJSON_IsNumber(value) != 0;
            add_cell(&cells, value, columns[i].decimals);
        }
        cJSON_Delete(flat);
    }
    add_aligned(out, &cells, layout, column_count);
    free(layout);
    nv_strings_free(&cells);
}

void nv_write_wrapped(nv_text *out, const char *words, int indent)
{
    int column = indent;
    while (*words) {
        int length = (int)strcspn(words, " ");
        if (column > indent && column + 1 + length > NV_LINE_WIDTH) {
            nv_text_add(out, "\n%*s", indent, "");
            column = indent;
        }
        int gap = column > indent;
        nv_text_add(out, "%*s%.*s", gap, "", length, words);
        column += gap + length;
        words += length;
        words += strspn(words, " ");
    }
    nv_text_add(out, "\n");
}
