/* The parts of a credit window that are off the hot path. */
#include "network/packet/flow_control/window.h"

#include <string.h>

void nv_window_grow(nv_window *window)
{
    uint32_t old_capacity = window->capacity;
    window->capacity = NV_MAX(4, 2 * old_capacity);
    window->returns = nv_realloc(window->returns, window->capacity, sizeof *window->returns);
    memcpy(window->returns + old_capacity, window->returns, window->first * sizeof *window->returns);
}

int64_t nv_window_owed_bytes(const nv_window *window)
{
    int64_t owed_bytes = -window->balance_bytes;
    for (uint32_t i = 0; i < window->count; i++)
        owed_bytes -= window->returns[(window->first + i) & (window->capacity - 1)].size_bytes;
    return owed_bytes;
}
