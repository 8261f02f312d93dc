/* Short ways to read and build the JSON of our own reports. */
#ifndef NV_REPORT_FIELDS_H
#define NV_REPORT_FIELDS_H

#include "report/table.h"

/* NULL if `object` is NULL or lacks the key. */
static inline const cJSON *nv_member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* NAN unless the member is a number. */
static inline double nv_number(const cJSON *object, const char *key)
{
    return cJSON_GetNumberValue(nv_member(object, key));
}

/* Empty unless the member is a string. */
static inline const char *nv_string(const cJSON *object, const char *key)
{
    const char *string = cJSON_GetStringValue(nv_member(object, key));
    return string ? string : "";
}

/* Appends an empty object to a list, and returns it. */
static inline cJSON *nv_add_row(cJSON *rows)
{
    cJSON *row = cJSON_CreateObject();
    cJSON_AddItemToArray(rows, row);
    return row;
}

/* A blank line and a table, unless `rows` is NULL or empty. */
static inline void nv_write_section(nv_text *out, const cJSON *rows, const nv_column *columns)
{
    if (!rows || !rows->child)
        return;
    nv_text_add(out, "\n");
    nv_write_table(out, rows, columns);
}

#endif
