/* Sorts a job's collectives, thread blocks and pipes into classes.
 *
 * Pipes are alike if the same steps use them, over routes of identical links whose busiest is equally loaded,
 * and they meet like connections of other collectives. Blocks are alike if they take the same steps and have
 * like pipes to like blocks. Classing by meetings also sets pipes apart by which pipes of their own
 * collective they meet on each link. That is more exact, but leaves no two nodes of a double tree alike.
 * Without it, sampling.c makes each class wait for its worst such meeting. */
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

/* Call once, before nv_find_twins. */
void nv_colour_pipes_by_routes(nv_whole_job *job);

/* `by_meetings` is for a job of one plan. Release each array with free(). */
nv_twins nv_find_twins(const nv_whole_job *job, bool by_meetings);

#endif
