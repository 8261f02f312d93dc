/* The rows of a command's document, as CSV, the library, `sweep` and `check` see them. */
#ifndef NV_STUDY_ROWS_H
#define NV_STUDY_ROWS_H

#include "base/intern.h"
#include "base/map.h"
#include "study/study.h"

/* A new list of flattened rows: those under `key`, or with NULL the document itself. `document` may be NULL.
 */
cJSON *nv_result_rows(const cJSON *document, const char *key);

bool nv_row_has_failed(const cJSON *row);

/* Why the job of one of these rows could not finish, or NULL if all did. */
const char *nv_rows_failure(const cJSON *rows);

/* A number that is equal for rows of different results that stand for the same point. The results share
 * `points`. Rows of one result can have the same key fields, as sizes that round alike do, so `seen` counts
 * them; it starts empty for each result. */
uint32_t nv_row_identity(const nv_command *command, const cJSON *row, nv_interner *points, nv_map *seen);

#endif
