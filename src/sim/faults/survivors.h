/* Which GPUs a job can go on with once the fabric is cut. */
#ifndef NV_SIM_FAULTS_SURVIVORS_H
#define NV_SIM_FAULTS_SURVIVORS_H

#include "topology/paths/path.h"

/* Marks in `lost`, which has an entry for each device, the GPUs outside the largest piece that is left of
 * their NVLink domain, and then those outside the largest set of domains that still reach each other. */
void nv_mark_cut_off_gpus(nv_paths *paths, bool *lost);

#endif
