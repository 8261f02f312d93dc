/* Watches a collective's thread blocks for a steady state, and then skips whole stretches of it. A window
 * ends when the slowest thread block is a set distance further on. Once two windows in a row take the same
 * time, and every thread block has kept pace, the windows to come are taken to be the same. */
#ifndef NV_COLLECTIVE_STEADY_STATE_H
#define NV_COLLECTIVE_STEADY_STATE_H

#include "network/network.h"

/* Positions and windows are in one unit of the caller's choice: loops, or steps. */
typedef struct {
    uint64_t *positions; /* by thread block: how far it has come. A skip moves them all */
    uint64_t *marks;     /* its position when the window began */
    uint32_t block_count;
    uint32_t behind; /* the thread blocks short of `goal` */
    uint64_t goal;
    uint64_t window;
    int64_t mark_ps;
    int64_t last_window_ps; /* 0 if there is none to compare with */
    uint32_t misses;        /* windows in a row that were not steady */
} nv_steady_state;

void nv_steady_state_init(nv_steady_state *steady, uint32_t block_count, uint64_t window);
void nv_steady_state_free(nv_steady_state *steady);

static inline void nv_steady_state_advance(nv_steady_state *steady, uint32_t block)
{
    steady->behind -= ++steady->positions[block] == steady->goal;
}

/* Call when no thread block is behind. The pattern holds from position `first` up to `limit`, and no skip
 * leaves that range: an empty one forbids skipping, and leaves the network's mark alone. Returns the windows
 * skipped. */
uint64_t nv_steady_state_end_window(nv_steady_state *steady, nv_network *network, int64_t now_ps,
                                    uint64_t first, uint64_t limit);

/* Call after adding to `positions`. The window that was under way is compared with no other. */
void nv_steady_state_resume(nv_steady_state *steady);

#endif
