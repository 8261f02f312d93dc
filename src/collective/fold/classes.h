/* Sorts a job's collectives, thread blocks and pipes into classes.
 *
 * Pipes are alike if the same steps use them, over routes of identical links whose busiest is equally loaded,
 * and they meet like connections of other collectives. Blocks are alike if they take the same steps and have
 * like pipes to like blocks. Which pipes of their own collective they meet does not set them apart: that
 * would leave no two nodes of a double tree alike. sampling.c makes each class wait for its worst such
 * meeting instead. */
#ifndef NV_COLLECTIVE_FOLD_CLASSES_H
#define NV_COLLECTIVE_FOLD_CLASSES_H

#include "collective/fold/fold.h"
#include "collective/fold/probe.h"
#include "collective/fold/survey.h"

/* Where one plan's parts begin, among those of all the plans in turn. */
typedef struct {
    uint32_t block, pipe, connection;
} nv_job_offsets;

/* A job, wired and routed in full. */
typedef struct {
    const nv_fold_request *request;
    nv_folded_program **programs; /* by plan */
    nv_job_offsets *offsets;      /* by plan, and one more */
    uint64_t *block_colours;
    nv_pipe_use *pipes;
    nv_survey survey;
} nv_whole_job;

/* Each gives the first of its class. That of a block or a pipe is in the twin of its plan. */
typedef struct {
    uint32_t *plans, *blocks, *pipes;
} nv_twins;

/* Mixes the routes into the job's pipes' colours, and classes it. Release each array with free(). */
nv_twins nv_find_twins(nv_whole_job *job);

#endif
