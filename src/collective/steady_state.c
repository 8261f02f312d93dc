/* Compares one window of progress with the last, and asks the network to repeat it. */
#include "collective/steady_state.h"

#include <math.h>

/* How far two windows may differ in time, and thread blocks from the pace, as shares of a window. */
static const double TIME_TOLERANCE = 0.002;
static const double PACE_TOLERANCE = 0.005;

enum {
    MISSES_TO_WIDEN = 3 /* a longer window averages out more jitter, and fits longer patterns */
};

void nv_steady_state_init(nv_steady_state *steady, uint32_t block_count, uint64_t window)
{
    *steady = (nv_steady_state){
        .positions = NV_NEW(uint64_t, block_count),
        .marks = NV_NEW(uint64_t, block_count),
        .block_count = block_count,
        .behind = block_count,
        .goal = 1,
        .window = window,
        .mark_ps = -1,
    };
}

void nv_steady_state_free(nv_steady_state *steady)
{
    free(steady->positions);
    free(steady->marks);
}

static bool is_steady(const nv_steady_state *steady, int64_t window_ps)
{
    if (fabs((double)(window_ps - steady->last_window_ps)) > TIME_TOLERANCE * (double)window_ps)
        return false;
    double drift = 0;
    for (uint32_t i = 0; i < steady->block_count; i++)
        drift += fabs((double)(steady->positions[i] - steady->marks[i]) - (double)steady->window);
    return drift <= PACE_TOLERANCE * (double)steady->window * steady->block_count;
}

static uint64_t skip(nv_steady_state *steady, nv_network *network, uint64_t limit)
{
    uint64_t furthest = 0;
    for (uint32_t i = 0; i < steady->block_count; i++)
        furthest = NV_MAX(furthest, steady->positions[i]);
    if (furthest + steady->window >= limit)
        return 0;
    uint64_t repeats = network->ops->skip(network, (limit - 1 - furthest) / steady->window);
    for (uint32_t i = 0; i < steady->block_count; i++)
        steady->positions[i] += repeats * steady->window;
    return repeats;
}

static void begin_window(nv_steady_state *steady)
{
    uint64_t slowest = UINT64_MAX;
    for (uint32_t i = 0; i < steady->block_count; i++) {
        steady->marks[i] = steady->positions[i];
        slowest = NV_MIN(slowest, steady->positions[i]);
    }
    steady->goal = slowest + steady->window;
    for (uint32_t i = 0; i < steady->block_count; i++)
        steady->behind += steady->positions[i] < steady->goal;
}

void nv_steady_state_resume(nv_steady_state *steady)
{
    steady->mark_ps = -1;
    steady->behind = 0;
    begin_window(steady);
}

uint64_t nv_steady_state_end_window(nv_steady_state *steady, nv_network *network, int64_t now_ps,
                                    uint64_t first, uint64_t limit)
{
    bool measured = steady->mark_ps >= 0 && first < limit && steady->goal >= first + steady->window;
    int64_t window_ps = measured ? now_ps - steady->mark_ps : 0;
    bool compared = window_ps > 0 && steady->last_window_ps > 0;
    bool repeating = compared && is_steady(steady, window_ps);
    uint64_t repeats = repeating ? skip(steady, network, limit) : 0;

    steady->last_window_ps = window_ps;
    steady->misses = repeating ? 0 : steady->misses + compared;
    if (steady->misses == MISSES_TO_WIDEN) {
        steady->window *= 2;
        steady->last_window_ps = 0;
        steady->misses = 0;
    }
    steady->mark_ps = first < limit ? now_ps + (int64_t)repeats * window_ps : -1;
    if (first < limit)
        network->ops->mark(network);
    begin_window(steady);
    return repeats;
}
