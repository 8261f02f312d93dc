/* Warnings for a --set that does less than it seems to: its gain is capped, or it leaves a layer idle. */
#ifndef NV_STUDY_RUN_WHAT_IF_H
#define NV_STUDY_RUN_WHAT_IF_H

#include "study/run/run.h"

/* Once every row is done. */
void nv_warn_of_what_ifs(nv_study *study, const nv_run *run);

#endif
