/* The head of a comparison's report: the verdict, the causes, and the evidence besides the rows. */
#ifndef NV_STUDY_COMPARE_REPORT_VERDICT_H
#define NV_STUDY_COMPARE_REPORT_VERDICT_H

#include "study/compare/compare.h"

void nv_add_verdict_json(const nv_comparison *comparison, cJSON *report);

/* Both write what that added, for a terminal and for a page. */
void nv_write_verdict(const cJSON *report, nv_text *text);
void nv_page_verdict(const cJSON *report, nv_text *html);

#endif
