/* One self-contained HTML page, written from top to bottom into an nv_text. Every string is plain text and is
 * escaped here. Charts (chart.h) are drawn straight into the same text, and sit two abreast where they fit.
 */
#ifndef NV_REPORT_PAGE_PAGE_H
#define NV_REPORT_PAGE_PAGE_H

#include "base/text/text.h"

#include <cjson/cJSON.h>

/* `subtitle` may be NULL. */
void nv_page_begin(nv_text *html, const char *title, const char *subtitle);
void nv_page_end(nv_text *html);
/* Ends the page after a last section, which lists the "config" of a result. */
void nv_page_end_with_config(nv_text *html, const cJSON *document);

/* Starts a section, which lasts until the next. */
void nv_page_section(nv_text *html, const char *heading);
void nv_page_paragraph(nv_text *html, const char *format, ...) NV_PRINTF(2);
void nv_page_warning(nv_text *html, const char *text);
void nv_page_warnings(nv_text *html, const nv_strings *texts);

/* A headline figure, such as "Step time", "412 ms". Consecutive ones share a line. */
void nv_page_figure(nv_text *html, const char *label, const char *value_format, ...) NV_PRINTF(3);

/* `rows` is an array of objects. `keys` names the columns, and ends with NULL; if it is NULL, they are the
 * first row's keys that hold plain values. Beyond 2,000 rows it says how many it left out. */
void nv_page_table(nv_text *html, const cJSON *rows, const char *const *keys);

/* An object as a list of names and values, such as a configuration. */
void nv_page_settings(nv_text *html, const cJSON *object);

/* A drop-down list; at most one to a page. Whatever is written between nv_page_begin_option(i) and
 * nv_page_end_option shows only while option i (from 0) is chosen. */
void nv_page_chooser(nv_text *html, const char *label, const nv_strings *options, uint32_t chosen);
void nv_page_begin_option(nv_text *html, uint32_t option, bool chosen);
void nv_page_end_option(nv_text *html);

#endif
