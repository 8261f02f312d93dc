/* `nvsim availability`, from its options to its result. */
#ifndef NV_STUDY_AVAILABILITY_STUDY_H
#define NV_STUDY_AVAILABILITY_STUDY_H

#include "study/train/inputs.h"

/* What a job does when it is out of spares; NULL-terminated. */
extern const char *const nv_shortage_names[];

cJSON *nv_availability_run(const nv_config *config, const nv_study_extras *extras, nv_error *error);

#endif
