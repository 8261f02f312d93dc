/* A row's event log: faults, changes of state, and which layer absorbed each fault at what cost. */
#ifndef NV_STUDY_RUN_REPORT_EVENT_LOG_H
#define NV_STUDY_RUN_REPORT_EVENT_LOG_H

#include "report/table.h"
#include "sim/row.h"

/* The value of a row's key "events": a list of {at_us, element, event, layer, cost_us, detail}. `at_us` is
 * null for what happened before the start. If the log was full, a last event "dropped" says so. */
cJSON *nv_event_log_json(const nv_row *row);

/* Adds the log as a table, in lines that start with '#'. */
void nv_event_log_text(const nv_row *row, nv_text *text);

/* nv_write_table behind a '#' on every line, which readers of nccl-tests' table skip. */
void nv_add_remark_table(nv_text *text, const cJSON *rows, const nv_column *columns);

#endif
