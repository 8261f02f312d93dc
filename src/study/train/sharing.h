/* Which operations of a graph meet on a link, and a quick estimate of what that costs them: while those on a
 * link would together keep it busy for more than all of the time, each slows down in that ratio. How busy a
 * wave keeps each link comes from its simulation alone. */
#ifndef NV_STUDY_TRAIN_SHARING_H
#define NV_STUDY_TRAIN_SHARING_H

#include "study/train/alone.h"

typedef struct nv_sharing nv_sharing;

/* `graph` outlives the result. `alone_ps` is by wave. */
nv_sharing *nv_sharing_create(const nv_topology *topology, const nv_job_graph *graph, const nv_alone *alone,
                              const int64_t *alone_ps);
void nv_sharing_free(nv_sharing *self);

/* Runs the graph with these durations, and marks in `meets` each operation that shares a link with another at
 * some time. With `slow_down`, it lengthens their durations by the estimate. Both are by operation. */
void nv_sharing_run(nv_sharing *self, int64_t *durations_ps, bool slow_down, bool *meets);

#endif
