/* An "nvsim-check" document for people and for CI servers. */
#ifndef NV_STUDY_CHECK_REPORT_H
#define NV_STUDY_CHECK_REPORT_H

#include "base/text/text.h"

#include <cjson/cJSON.h>

/* A verdict for each baseline, with the points that moved. */
void nv_check_text(nv_text *text, const cJSON *check);

/* The same as a page. */
void nv_check_page(const cJSON *check, nv_text *html);

/* JUnit XML: a suite for each baseline and a case for each point. */
void nv_check_junit(const cJSON *check, nv_text *xml);

#endif
