/* A row of a run, as it stands in the "nvsim-result" document. */
#ifndef NV_STUDY_RUN_REPORT_RESULT_H
#define NV_STUDY_RUN_REPORT_RESULT_H

#include "study/run/run.h"

#define NV_RUN_RESULT_FORMAT "nvsim-result"

/* A new object. The times and bandwidths of a failed row are null. */
cJSON *nv_run_row_json(const nv_topology *topology, const nv_run_row *row);

#endif
