/* Which GPU plays which part of a job, and where its checkpoint goes. */
#ifndef NV_WORKLOAD_TRAINING_PLACEMENT_H
#define NV_WORKLOAD_TRAINING_PLACEMENT_H

#include "workload/training/layout.h"

#define NV_AXIS_BIT(axis) (1U << (axis))

/* Adds the devices of one pipeline stage, a group at a time, and returns the size of a group. The members of
 * a group differ only along `axes`, a set of NV_AXIS_BIT. Here NV_AXIS_DATA counts the copies of one expert,
 * so a whole data-parallel group is that axis together with NV_AXIS_EXPERT. */
uint32_t nv_place_groups(const nv_job *job, nv_layout layout, uint32_t stage, unsigned axes,
                         nv_indices *devices);

/* Adds each GPU in use, followed by the device that takes its share of the checkpoint. */
bool nv_place_checkpoint(const nv_job *job, nv_layout layout, nv_paths *paths, nv_indices *pairs,
                         nv_error *error);

#endif
