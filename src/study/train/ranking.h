/* Tries every way to split a job over its GPUs. */
#ifndef NV_STUDY_TRAIN_RANKING_H
#define NV_STUDY_TRAIN_RANKING_H

#include "study/train/step.h"

typedef enum {
    NV_LAYOUT_OK,
    NV_LAYOUT_FAILED,  /* the hardware cannot run one of its collectives, or a fault stops it */
    NV_LAYOUT_TOO_BIG, /* for a GPU's memory, and so not simulated */
} nv_layout_status;

/* The figures from `step_ps` on are for NV_LAYOUT_OK. */
typedef struct {
    nv_layout layout;
    nv_layout_status status;
    double memory_bytes;
    int64_t step_ps, bubble_ps, exposed_ps;
    double mfu;
} nv_ranked_layout;

typedef NV_ARRAY(nv_ranked_layout) nv_ranking;

/* Adds the layouts that divide the GPUs and the model, in no order. It fails if none of them fits in memory.
 */
bool nv_list_layouts(const nv_topology *topology, const nv_job *job, nv_ranking *ranking, nv_error *error);

/* Simulates those that fit, and sorts the fastest first. It fails if none of them can run. */
bool nv_rank_layouts(const nv_topology *topology, const nv_job *job, const nv_job_options *options,
                     nv_ranking *ranking, nv_error *error);

#endif
