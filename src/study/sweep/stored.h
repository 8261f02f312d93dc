/* A finished sweep, read back from its folder, for `check` and `report`. Nothing is simulated or written. */
#ifndef NV_STUDY_SWEEP_STORED_H
#define NV_STUDY_SWEEP_STORED_H

#include "study/sweep/results.h"

typedef struct {
    nv_sweep sweep;
    nv_sweep_folder folder;
    nv_sweep_results results;
} nv_stored_sweep;

/* `path` outlives `stored`, which must not move. Free it whatever the outcome. */
bool nv_stored_sweep_read(const char *path, nv_stored_sweep *stored, nv_error *error);
void nv_stored_sweep_free(nv_stored_sweep *stored);

/* Adds the files of the folder's points that have a result, and counts those that have none. */
bool nv_stored_sweep_list(const char *path, nv_strings *files, uint32_t *failed_count, nv_error *error);

#endif
