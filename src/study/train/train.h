/* `nvsim train`, from its options to its result. */
#ifndef NV_STUDY_TRAIN_TRAIN_H
#define NV_STUDY_TRAIN_TRAIN_H

#include "study/train/inputs.h"

cJSON *nv_train_run(const nv_config *config, const nv_study_extras *extras, nv_error *error);

#endif
