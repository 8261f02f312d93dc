/* A model's shape from a Hugging Face config.json. */
#ifndef NV_WORKLOAD_TRAINING_CONFIG_H
#define NV_WORKLOAD_TRAINING_CONFIG_H

#include "workload/job.h"

/* Sets the fields of `model` that the file gives, and leaves the rest. A shape that nv_model cannot hold,
 * such as experts in every second layer, is NV_BAD_INPUT. */
bool nv_model_read_config(const char *path, nv_model *model, nv_error *error);

#endif
