/* The HTML page of a run. Rows are digested as they arrive, so that their links need not be kept. */
#ifndef NV_STUDY_RUN_REPORT_PAGE_H
#define NV_STUDY_RUN_REPORT_PAGE_H

#include "study/run/run.h"

#include <cjson/cJSON.h>

typedef struct nv_run_page nv_run_page;

/* `topology` outlives the page. */
nv_run_page *nv_run_page_create(const nv_topology *topology);
void nv_run_page_free(nv_run_page *page);

/* `row` was simulated with `all_links`, which the caller may then trim. */
void nv_run_page_add(nv_run_page *page, const nv_run_row *row);

/* `result` is the run's "nvsim-result" document, with the same rows in the same order. */
void nv_run_page_html(const nv_run_page *page, const cJSON *result, nv_text *html);

/* For other pages: the explanation, faults and drawing of one row that was simulated with `all_links`. */
void nv_page_row_details(nv_text *html, const nv_topology *topology, const nv_run_row *row);

#endif
