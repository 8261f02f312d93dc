/* Keeps users' text as text in everything written. Bytes that are not UTF-8 become U+FFFD. */
#ifndef NV_REPORT_ESCAPE_H
#define NV_REPORT_ESCAPE_H

#include "base/text/text.h"

/* For the content or a quoted attribute of HTML, SVG or XML. */
void nv_add_markup(nv_text *out, const char *text);

/* A JSON string with its quotes, also safe inside an HTML script element. */
void nv_add_json_string(nv_text *out, const char *text);

/* A CSV field, quoted if need be. One that a spreadsheet would run as a formula gets a leading apostrophe. */
void nv_add_csv_field(nv_text *out, const char *text);

/* For a terminal: control characters, newlines among them, are spelled out as \xNN. */
void nv_add_printable(nv_text *out, const char *text);

#endif
