/* The page of saved results, and the parts that it shares with the page of a run. */
#ifndef NV_REPORT_PAGE_RESULT_PAGE_H
#define NV_REPORT_PAGE_RESULT_PAGE_H

#include "report/chart/curves.h"

/* The rows whose details a page holds; its curves and its table have the rest too. */
enum {
    NV_PAGE_MAX_CHOICES = 256
};

/* Overlays "nvsim-result" documents. `title` may be NULL. */
void nv_result_page_html(const nv_named_result *results, uint32_t count, const char *title, nv_text *html);

/* The curves of "nvsim-result" documents, as a stand-alone SVG file. */
void nv_result_page_svg(const nv_named_result *results, uint32_t count, nv_curves_view view, nv_text *svg);

/* Adds the chooser of rows. Returns the row that it starts on: one that failed, or the first curve's largest.
 */
uint32_t nv_page_row_chooser(nv_text *html, const nv_named_result *results, uint32_t count,
                             const nv_curves *curves);

/* The waterfall and the verdict of a row's "explain". */
void nv_page_explanation(nv_text *html, const cJSON *row, const cJSON *explain);

/* The closing sections: the table of rows and the configuration. */
void nv_page_records(nv_text *html, const nv_named_result *results, uint32_t count);

#endif
