#include "study/study.h"

#include "base/random.h"
#include "base/units.h"
#include "report/fields.h"

#include <string.h>

const nv_study_kind *const nv_study_kinds[] = {&nv_run_study, &nv_train_study, &nv_availability_study, NULL};
const char *const nv_study_names[] = {"run", "train", "availability", NULL};

const nv_study_kind *nv_study_kind_of(const char *format)
{
    for (const nv_study_kind *const *kind = nv_study_kinds; *kind; kind++)
        if (strcmp((*kind)->format, format) == 0)
            return *kind;
    return NULL;
}

bool nv_is_listed(const char *const *names, const char *name)
{
    for (; *names; names++)
        if (strcmp(*names, name) == 0)
            return true;
    return false;
}

/* A result that is its own row also holds these, which are about the document. */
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

cJSON *nv_study_rows(const nv_study_kind *kind, const cJSON *result)
{
    cJSON *rows = cJSON_CreateArray();
    if (result && !kind->rows) {
        cJSON_AddItemToArray(rows, flatten_findings(result));
        return rows;
    }
    const cJSON *list = nv_member(result, kind->rows);
    for (const cJSON *row = cJSON_IsArray(list) ? list->child : NULL; row; row = row->next)
        cJSON_AddItemToArray(rows, cJSON_IsObject(row) ? nv_report_flatten(row) : cJSON_CreateObject());
    return rows;
}

bool nv_study_row_failed(const cJSON *row)
{
    const char *status = cJSON_GetStringValue(nv_member(row, "status"));
    return status && strcmp(status, "failed") == 0;
}

const char *nv_study_failure(const cJSON *rows)
{
    for (const cJSON *row = rows->child; row; row = row->next) {
        const char *cause = cJSON_GetStringValue(nv_member(row, "error"));
        if (nv_study_row_failed(row))
            return cause ? cause : "the job could not finish";
    }
    return NULL;
}

uint64_t nv_study_row_id(const nv_study_kind *kind, const cJSON *row, nv_map *seen)
{
    uint64_t hash = 0;
    for (const char *const *field = kind->key_fields; field && *field; field++)
        hash = nv_digest_json(hash, nv_member(row, *field));
    uint32_t last = nv_map_get(seen, hash);
    uint32_t occurrence = last == NV_NONE ? 0 : last + 1;
    nv_map_put(seen, hash, occurrence);
    return nv_hash_more(hash, occurrence);
}

uint64_t nv_digest_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = nv_hash_more(hash, (unsigned char)*text);
    return nv_hash_more(hash, 0);
}

uint64_t nv_digest_json(uint64_t hash, const cJSON *value)
{
    if (cJSON_IsString(value))
        return nv_digest_text(hash, value->valuestring);
    if (cJSON_IsNumber(value))
        return nv_digest_text(hash, nv_show_number(value->valuedouble).text);

    uint64_t content = (uint64_t)cJSON_IsTrue(value);
    for (const cJSON *item = value ? value->child : NULL; item; item = item->next) {
        if (cJSON_IsObject(value))
            content += nv_digest_json(nv_digest_text(0, item->string), item);
        else
            content = nv_digest_json(content, item);
    }
    return nv_hash_more(hash, content);
}
