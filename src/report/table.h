/* A report is built once, as JSON, and written from that as JSON text, CSV or an aligned table. `rows` is a
 * list of objects, or one object. */
#ifndef NV_REPORT_TABLE_H
#define NV_REPORT_TABLE_H

#include "base/text/text.h"

#include <cjson/cJSON.h>

/* A new object holding "format", "version": 1 and "nvsim_version". */
cJSON *nv_report_create(const char *format);

/* Adds a number rounded to `decimals`, so that noise in the last bits stays out of saved files. */
void nv_report_add_rounded(cJSON *object, const char *key, double value, int decimals);
/* The same with nine significant digits. Both add null for a value that is not finite. */
void nv_report_add_figure(cJSON *object, const char *key, double value);

/* Adds a time in milliseconds, rounded to the nanosecond. */
void nv_report_add_ms(cJSON *object, const char *key, double time_ps);

/* A new object of scalars. A member of a nested object becomes PARENT_KEY, but those of "counters" keep
 * their names. A list of scalars becomes one text, joined by semicolons; other lists are left out. */
cJSON *nv_report_flatten(const cJSON *row);

/* A string, number or flag as plain text, unescaped; nothing for any other value. */
void nv_write_scalar(nv_text *out, const cJSON *value);

/* Indented, with a final newline. Numbers are the shortest that read back exactly. */
void nv_write_json(nv_text *out, const cJSON *document);

/* Flattened rows, with a column for every key that any of them has. */
void nv_write_csv(nv_text *out, const cJSON *rows);

enum {
    NV_SMALL_FIGURES = -2 /* as `decimals`: three, or three significant digits if that shows more */
};

typedef struct {
    const char *key; /* in the flattened row */
    const char *title;
    int decimals; /* of numbers; -1 for as many as they need */
} nv_column;

/* A line of titles and a line per row, text to the left and numbers to the right. `columns` ends with {0}.
 * A value that a row lacks is shown as a dash. */
void nv_write_table(nv_text *out, const cJSON *rows, const nv_column *columns);

/* Adds words and a line end to a line that is `indent` characters long. Lines break at NV_LINE_WIDTH, and
 * continue with that indent. */
enum {
    NV_LINE_WIDTH = 100
};
void nv_write_wrapped(nv_text *out, const char *words, int indent);

#endif
