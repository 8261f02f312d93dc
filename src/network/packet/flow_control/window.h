/* A sender's credits for a buffer: those it has, and those known to be on their way back. */
#ifndef NV_NETWORK_PACKET_FLOW_CONTROL_WINDOW_H
#define NV_NETWORK_PACKET_FLOW_CONTROL_WINDOW_H

#include "base/clock.h"
#include "base/memory.h"

#include <stdbool.h>

typedef struct {
    int64_t at_ps;
    int64_t size_bytes;
} nv_credit_return;

/* Full when zeroed. Release with free(returns). */
typedef struct {
    int64_t balance_bytes;     /* minus the credits in use; add the buffer's size to get those left */
    nv_credit_return *returns; /* a ring, earliest first */
    uint32_t first, count, capacity;
} nv_window;

/* For nv_window_add_return. */
void nv_window_grow(nv_window *window);

/* Returns come nearly in order, so each is sorted in from the back. */
static inline void nv_window_add_return(nv_window *window, int64_t at_ps, int64_t size_bytes)
{
    if (window->count == window->capacity)
        nv_window_grow(window);
    uint32_t mask = window->capacity - 1;
    uint32_t place = window->first + window->count++;
    for (; place != window->first && window->returns[(place - 1) & mask].at_ps > at_ps; place--)
        window->returns[place & mask] = window->returns[(place - 1) & mask];
    window->returns[place & mask] = (nv_credit_return){at_ps, size_bytes};
}

/* Where the latest return is, for prefetching: any address, if there is none. */
static inline const nv_credit_return *nv_window_last(const nv_window *window)
{
    return window->count > 0 ? &window->returns[(window->first + window->count - 1) & (window->capacity - 1)]
                             : window->returns;
}

/* NV_NEVER if no return is on its way. */
static inline int64_t nv_window_next_ps(const nv_window *window)
{
    return window->count > 0 ? window->returns[window->first].at_ps : NV_NEVER;
}

/* Adds to the balance the credits that have arrived by `by_ps`. */
static inline void nv_window_collect(nv_window *window, int64_t by_ps)
{
    for (; window->count > 0 && window->returns[window->first].at_ps <= by_ps; window->count--) {
        window->balance_bytes += window->returns[window->first].size_bytes;
        window->first = (window->first + 1) & (window->capacity - 1);
    }
}

/* What is spent and not on its way back: 0 once every packet has left the buffer. */
int64_t nv_window_owed_bytes(const nv_window *window);

#endif
