/* `nvsim train`, from its options to its result. */
#ifndef NV_STUDY_JOB_TRAIN_H
#define NV_STUDY_JOB_TRAIN_H

#include "study/job_inputs.h"

cJSON *nv_train_run(const nv_config *config, const nv_study_extras *extras, nv_error *error);

#endif
