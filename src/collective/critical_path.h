/* What a chain of steps has waited for. Each thread block and message carries the chain that led to it, and a
 * step that waits for several things goes on from the one that came last. So the chain that ends a collective
 * is its critical path, and its waits add up to the collective's time. */
#ifndef NV_COLLECTIVE_CRITICAL_PATH_H
#define NV_COLLECTIVE_CRITICAL_PATH_H

#include "base/clock.h"
#include "base/memory.h"

typedef enum {
    NV_WAIT_DELAY,   /* the launch, a late rank, and the fixed delays of steps */
    NV_WAIT_FLIGHT,  /* the latency of links and devices */
    NV_WAIT_WORK,    /* copying, reducing, feeding a NIC, or sending slower than the links could */
    NV_WAIT_SENDING, /* a message's payload, at the line rate of its path */
    NV_WAIT_QUEUED,  /* the rest of a message's time: headers, other traffic, credits, replays and outages */
    NV_WAIT_COUNT,
} nv_wait;

typedef struct {
    int64_t waits_ps[NV_WAIT_COUNT];
} nv_critical_path;

static inline int64_t nv_critical_path_ps(const nv_critical_path *path)
{
    int64_t total_ps = 0;
    for (nv_wait wait = 0; wait < NV_WAIT_COUNT; wait++)
        total_ps += path->waits_ps[wait];
    return total_ps;
}

/* Extends the path by a wait of `length_ps`, but no further than `end_ps`. */
static inline void nv_critical_path_add(nv_critical_path *path, nv_wait wait, int64_t length_ps,
                                        int64_t end_ps)
{
    path->waits_ps[wait] += NV_MAX(0, NV_MIN(length_ps, end_ps - nv_critical_path_ps(path)));
}

/* Adds `length_ps` to `sum`, shared among the waits as was the growth from `before` to `after`. */
static inline void nv_critical_path_repeat(nv_critical_path *sum, const nv_critical_path *before,
                                           const nv_critical_path *after, int64_t length_ps)
{
    nv_critical_path growth;
    for (nv_wait wait = 0; wait < NV_WAIT_COUNT; wait++)
        growth.waits_ps[wait] = NV_MAX(0, after->waits_ps[wait] - before->waits_ps[wait]);
    double scale = (double)length_ps / (double)NV_MAX(1, nv_critical_path_ps(&growth));
    for (nv_wait wait = 0; wait < NV_WAIT_COUNT; wait++)
        sum->waits_ps[wait] += nv_round_ps((double)growth.waits_ps[wait] * scale);
}

#endif
