/* Skips an execution that has not finished forward: by its own exact period (steady_state.h), or as far as
 * its caller works out from its pace (pace.h).
 *
 * A pipeline is a set of thread blocks that pipes join, such as a channel. Those of one pipeline wait for
 * each other, and so skip alike. Pipelines affect each other only on links, and may go at different speeds.
 */
#ifndef NV_COLLECTIVE_EXECUTION_SKIP_H
#define NV_COLLECTIVE_EXECUTION_SKIP_H

#include "collective/execution.h"
#include "collective/pace.h"

typedef enum {
    NV_EXECUTION_RUNS,
    NV_EXECUTION_ENDS_WINDOW,  /* its slowest thread block has come a set distance further */
    NV_EXECUTION_AWAITS_RANKS, /* it has nothing on the network, and does nothing until a rank joins */
} nv_execution_phase;

nv_execution_phase nv_execution_phase_of(const nv_execution *execution);

/* Begins the next window. If told that it is `alone` on the network, whose whole clock a skip moves, it first
 * skips as many windows as repeat exactly. */
void nv_execution_end_window(nv_execution *execution, bool alone);

/* Call next, for all that follows. It leaves out `outage_ps`. Returns false if earlier milestones say nothing
 * of the pace from here on, because a pipeline has ended or the steps have a new pattern. */
bool nv_execution_take_milestone(nv_execution *execution, nv_milestone *milestone);

/* Where each thread block is. Release with free(). */
typedef struct nv_block_mark nv_block_mark;
nv_block_mark *nv_execution_mark_blocks(const nv_execution *execution);

/* Has each pipeline skip in proportion to its speed since `marks`, or with NULL as far as the slowest.
 * Returns false if it cannot: a speed is not known yet, or the data must be checked. */
bool nv_execution_set_speeds(nv_execution *execution, const nv_block_mark *marks);

/* In periods: its whole length, and how far its slowest pipeline may skip before any leaves the pattern. */
double nv_execution_periods(const nv_execution *execution);
uint64_t nv_execution_room(const nv_execution *execution);

/* Moves it on by `periods`, for which the caller has moved the network's clock by `length_ps`. */
void nv_execution_skip(nv_execution *execution, uint64_t periods, int64_t length_ps,
                       const nv_pace_estimate *pace);

#endif
