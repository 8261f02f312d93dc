/* Packs a result into one block in a worker, and reads that block in the host. */
#include "api/result.h"

#include "report/fields.h"

#include <assert.h>
#include <math.h>
#include <string.h>

static_assert((int)NVSIM_OUT_OF_TOLERANCE == NV_OUT_OF_TOLERANCE && (int)NVSIM_BAD_INPUT == NV_BAD_INPUT &&
                  (int)NVSIM_JOB_FAILED == NV_JOB_FAILED && (int)NVSIM_SYSTEM_ERROR == NV_SYSTEM_ERROR,
              "the public statuses are the internal ones");

typedef struct {
    double number;  /* or NaN */
    size_t text_at; /* from the start of the block, or 0 for none */
} cell;

struct nvsim_result {
    nv_error error;
    size_t field_count, warning_count, note_count, row_count;
    cell json, rows_json, output;
    cell cells[]; /* the fields' names, each row, the warnings and the notes; the texts follow them */
};

/* ---- In a worker ---- */

typedef struct {
    NV_ARRAY(cell) cells;
    nv_text texts;
    size_t texts_at;
} packer;

static cell keep_text(packer *self, const char *text)
{
    cell kept = {NAN, self->texts_at + self->texts.length};
    nv_text_add_bytes(&self->texts, text, strlen(text) + 1);
    return kept;
}

static cell keep_value(packer *self, const cJSON *value)
{
    nv_text text = {0};
    nv_write_scalar(&text, value);
    cell kept = text.chars ? keep_text(self, text.chars) : (cell){0};
    kept.number = cJSON_IsBool(value) ? cJSON_IsTrue(value) != 0 : cJSON_GetNumberValue(value);
    nv_text_free(&text);
    return kept;
}

static cell keep_json(packer *self, const cJSON *value)
{
    nv_text json = {0};
    if (value)
        nv_write_json(&json, value);
    cell kept = value ? keep_text(self, json.chars) : (cell){0};
    nv_text_free(&json);
    return kept;
}

void nv_result_pack(const nv_result_parts *parts, nv_text *block)
{
    const cJSON *rows = parts->rows;
    nvsim_result head = {
        .error = parts->outcome, .warning_count = parts->warnings.count, .note_count = parts->notes.count};
    nv_strings fields = {0};
    for (const cJSON *row = rows->child; row; row = row->next, head.row_count++)
        for (const cJSON *member = row->child; member; member = member->next)
            nv_strings_add_once(&fields, member->string);
    head.field_count = fields.count;

    size_t cell_count = (1 + head.row_count) * head.field_count + head.warning_count + head.note_count;
    packer self = {.texts_at = offsetof(nvsim_result, cells) + cell_count * sizeof(cell)};
    for (uint32_t i = 0; i < fields.count; i++)
        NV_PUSH(self.cells, keep_text(&self, fields.items[i]));
    for (const cJSON *row = rows->child; row; row = row->next)
        for (uint32_t i = 0; i < fields.count; i++)
            NV_PUSH(self.cells, keep_value(&self, nv_member(row, fields.items[i])));
    for (uint32_t i = 0; i < parts->warnings.count; i++)
        NV_PUSH(self.cells, keep_text(&self, parts->warnings.items[i]));
    for (uint32_t i = 0; i < parts->notes.count; i++)
        NV_PUSH(self.cells, keep_text(&self, parts->notes.items[i]));
    head.json = keep_json(&self, parts->document);
    head.rows_json = keep_json(&self, rows);
    head.output = keep_text(&self, parts->output);

    nv_text_add_bytes(block, &head, offsetof(nvsim_result, cells));
    if (cell_count > 0)
        nv_text_add_bytes(block, self.cells.items, cell_count * sizeof(cell));
    nv_text_add_bytes(block, self.texts.chars, self.texts.length);
    nv_text_free(&self.texts);
    free(self.cells.items);
    nv_strings_free(&fields);
}

/* ---- In the host ---- */

nvsim_result *nv_result_of_error(const nv_error *error)
{
    nvsim_result *result = calloc(1, sizeof *result);
    if (result)
        result->error = *error;
    return result;
}

void nvsim_result_free(nvsim_result *result)
{
    free(result);
}

nvsim_status nvsim_status_of(const nvsim_result *result)
{
    return result ? (nvsim_status)result->error.status : NVSIM_SYSTEM_ERROR;
}

const char *nvsim_error(const nvsim_result *result)
{
    return result ? result->error.message : "out of memory";
}

size_t nvsim_row_count(const nvsim_result *result)
{
    return result ? result->row_count : 0;
}

static const char *text_of(const nvsim_result *result, const cell *found)
{
    return found && found->text_at > 0 ? (const char *)result + found->text_at : NULL;
}

const char *nvsim_field(const nvsim_result *result, size_t index)
{
    return result && index < result->field_count ? text_of(result, &result->cells[index]) : NULL;
}

/* The warnings, and then the notes. */
static const cell *remarks_of(const nvsim_result *result)
{
    return &result->cells[(1 + result->row_count) * result->field_count];
}

const char *nvsim_warning(const nvsim_result *result, size_t index)
{
    return result && index < result->warning_count ? text_of(result, remarks_of(result) + index) : NULL;
}

const char *nvsim_note(const nvsim_result *result, size_t index)
{
    return result && index < result->note_count
               ? text_of(result, remarks_of(result) + result->warning_count + index)
               : NULL;
}

static const cell *find_cell(const nvsim_result *result, size_t row, const char *field)
{
    if (!field || row >= nvsim_row_count(result))
        return NULL;
    const char *name = NULL;
    for (size_t i = 0; (name = nvsim_field(result, i)); i++)
        if (strcmp(name, field) == 0)
            return &result->cells[(1 + row) * result->field_count + i];
    return NULL;
}

double nvsim_number(const nvsim_result *result, size_t row, const char *field)
{
    const cell *found = find_cell(result, row, field);
    return found ? found->number : NAN;
}

const char *nvsim_text(const nvsim_result *result, size_t row, const char *field)
{
    return text_of(result, find_cell(result, row, field));
}

const char *nvsim_json(const nvsim_result *result)
{
    return result ? text_of(result, &result->json) : NULL;
}

const char *nvsim_output(const nvsim_result *result)
{
    return result ? text_of(result, &result->output) : NULL;
}

const char *nvsim_rows_json(const nvsim_result *result)
{
    return result ? text_of(result, &result->rows_json) : NULL;
}
