/* A row's faults on a page. */
#ifndef NV_STUDY_RUN_REPORT_FAULT_VIEW_H
#define NV_STUDY_RUN_REPORT_FAULT_VIEW_H

#include "sim/row.h"

/* Adds a timeline of the row's log, and a table of what absorbed each fault; nothing if the log is empty.
 * Elements with the same history, such as the links of a dead switch, share a line. */
void nv_page_faults(nv_text *html, const nv_row *row);

#endif
