/* Flattens a document into rows, and matches the rows of two documents. */
#include "study/rows.h"

#include "report/fields.h"

#include <string.h>

/* The row of a document that has no list of rows: its members, without those that describe the document
 * itself. */
static cJSON *flatten_findings(const cJSON *result)
{
    static const char *const envelope[] = {"format", "version", "nvsim_version",
                                           "config", "sweep",   "warnings"};
    cJSON *findings = cJSON_Duplicate(result, true);
    for (size_t i = 0; i < NV_COUNT(envelope); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(findings, envelope[i]);
    cJSON *row = nv_report_flatten(findings);
    cJSON_Delete(findings);
    return row;
}

cJSON *nv_result_rows(const cJSON *document, const char *key)
{
    cJSON *rows = cJSON_CreateArray();
    if (document && !key) {
        cJSON_AddItemToArray(rows, flatten_findings(document));
        return rows;
    }
    const cJSON *list = nv_member(document, key);
    for (const cJSON *row = cJSON_IsArray(list) ? list->child : NULL; row; row = row->next)
        cJSON_AddItemToArray(rows, cJSON_IsObject(row) ? nv_report_flatten(row) : cJSON_CreateObject());
    return rows;
}

bool nv_row_has_failed(const cJSON *row)
{
    const char *status = cJSON_GetStringValue(nv_member(row, "status"));
    return status && strcmp(status, "failed") == 0;
}

const char *nv_rows_failure(const cJSON *rows)
{
    for (const cJSON *row = rows->child; row; row = row->next) {
        const char *cause = cJSON_GetStringValue(nv_member(row, "error"));
        if (nv_row_has_failed(row))
            return cause ? cause : "the job could not finish";
    }
    return NULL;
}

uint32_t nv_row_identity(const nv_command *command, const cJSON *row, nv_interner *points, nv_map *seen)
{
    nv_text name = {0};
    for (const char *const *field = command->key_fields; field && *field; field++) {
        nv_write_scalar(&name, nv_member(row, *field));
        nv_text_add_bytes(&name, "", 1);
    }
    uint32_t first = nv_intern(points, nv_text_get(&name), name.length);
    uint32_t last = nv_map_get(seen, first);
    uint32_t occurrence = last == NV_NONE ? 0 : last + 1;
    nv_map_put(seen, first, occurrence);
    nv_text_add(&name, "%u", occurrence);
    uint32_t identity = nv_intern(points, name.chars, name.length);
    nv_text_free(&name);
    return identity;
}
