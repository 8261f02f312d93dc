/* A run as its "nvsim-result" document. */
#ifndef NV_STUDY_RUN_REPORT_RESULT_H
#define NV_STUDY_RUN_REPORT_RESULT_H

#include "study/run/run.h"

#define NV_RUN_RESULT_FORMAT "nvsim-result"

/* One entry of "results". */
cJSON *nv_run_row_json(const nv_topology *topology, const nv_run_row *row);

/* Takes `rows` as its "results". With NULL, it makes them from the rows that have finished. */
cJSON *nv_run_result_json(const nv_run *run, cJSON *rows);

#endif
