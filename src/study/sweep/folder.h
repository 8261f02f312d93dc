/* A sweep's folder: sweep.json says which study it belongs to, and points/ has a file for each finished
 * point. Every file appears whole or not at all, so any number of processes can fill it, and be killed. */
#ifndef NV_STUDY_SWEEP_FOLDER_H
#define NV_STUDY_SWEEP_FOLDER_H

#include "study/sweep/shard.h"
#include "study/sweep/sweep.h"

typedef struct {
    const nv_sweep *sweep; /* validated */
    const char *path;
    /* Set by nv_sweep_folder_open. */
    char digest[20];        /* that ties the points to the study */
    char other_version[20]; /* of the nvsim that began the folder, or empty if it was this one */
} nv_sweep_folder;

/* What a point's file holds. */
typedef struct {
    nv_status status; /* NV_OK; NV_JOB_FAILED; or another, for a failure that a rerun tries again */
    char *failure;    /* NULL if NV_OK */
    cJSON *result;    /* NULL if it failed before it had one */
    nv_strings warnings;
} nv_sweep_point;

/* Adds the paths of all that a sweep writes there. */
void nv_sweep_folder_list(const nv_sweep_folder *folder, nv_strings *paths);

/* Creates the folder, or finds that it belongs to this study. */
bool nv_sweep_folder_open(nv_sweep_folder *folder, nv_error *error);

/* For the caller to free. */
char *nv_sweep_point_path(const nv_sweep_folder *folder, uint32_t index);
/* `found` is false if the file is absent or damaged. One from another study is an error. */
bool nv_sweep_point_read(const nv_sweep_folder *folder, uint32_t index, nv_sweep_point *point, bool *found,
                         nv_error *error);
void nv_sweep_point_free(nv_sweep_point *point);

/* Adds the points of a shard that are still to run. */
bool nv_sweep_find_pending(const nv_sweep_folder *folder, nv_shard shard, nv_indices *pending,
                           nv_error *error);

/* Runs the points on `jobs` processes, and saves each as it finishes or fails. */
bool nv_sweep_run(const nv_sweep_folder *folder, const nv_indices *points, uint32_t jobs,
                  nv_progress progress, nv_error *error);

/* How many points have no file yet. */
uint32_t nv_sweep_count_absent(const nv_sweep_folder *folder);

#endif
