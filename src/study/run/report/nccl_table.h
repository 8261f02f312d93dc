/* A run as nccl-tests prints it: a table per collective. Rows have that tool's 13 columns and no others, and
 * whatever else there is to say goes on lines that start with '#'. */
#ifndef NV_STUDY_RUN_REPORT_NCCL_TABLE_H
#define NV_STUDY_RUN_REPORT_NCCL_TABLE_H

#include "study/run/run.h"

/* Adds the latest of the run's rows, after a header if it opens a table. */
void nv_nccl_table_add_row(const nv_run *run, nv_text *text);

/* Adds a footer if the latest row closes a table. */
void nv_nccl_table_end_row(const nv_run *run, nv_text *text);

#endif
