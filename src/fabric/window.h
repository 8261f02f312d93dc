/* A sender's credits for a buffer that is freed in order: those it has, and those known to be on their way.
 */
#ifndef NV_FABRIC_WINDOW_H
#define NV_FABRIC_WINDOW_H

#include "base/clock.h"
#include "base/memory.h"

#include <stdbool.h>

typedef struct {
    int64_t at_ps;
    int64_t size_bytes;
} nv_refund;

/* Counts from zero, so it is negative by what is spent. Release with free(refunds). */
typedef struct {
    int64_t balance_bytes;
    int64_t balance_ps; /* when the last refund in the balance arrives */
    nv_refund *refunds; /* a ring */
    uint32_t first, count, capacity;
} nv_window;

void nv_window_grow(nv_window *window);

/* A refund that arrives before an earlier one waits for it. */
static inline void nv_window_refund(nv_window *window, int64_t at_ps, int64_t size_bytes)
{
    if (window->count == window->capacity)
        nv_window_grow(window);
    window->refunds[(window->first + window->count++) & (window->capacity - 1)] =
        (nv_refund){at_ps, size_bytes};
}

/* NV_NEVER if no refund is on its way. */
static inline int64_t nv_window_next_ps(const nv_window *window)
{
    return window->count > 0 ? window->refunds[window->first].at_ps : NV_NEVER;
}

/* Adds the next refund to the balance. */
static inline void nv_window_take(nv_window *window)
{
    window->balance_bytes += window->refunds[window->first].size_bytes;
    window->balance_ps = NV_MAX(window->balance_ps, window->refunds[window->first].at_ps);
    window->first = (window->first + 1) & (window->capacity - 1);
    window->count--;
}

static inline void nv_window_collect(nv_window *window, int64_t by_ps)
{
    while (window->count > 0 && window->refunds[window->first].at_ps <= by_ps)
        nv_window_take(window);
}

/* What is spent and not yet refunded: 0 once every packet has left the buffer. */
int64_t nv_window_owed_bytes(const nv_window *window);

#endif
