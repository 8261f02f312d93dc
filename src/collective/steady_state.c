#include "collective/steady_state.h"

#include <math.h>

/* How far two windows may differ in time, and workers from the pace, as shares of a window. */
static const double TIME_TOLERANCE = 0.002;
static const double PACE_TOLERANCE = 0.005;

enum {
    MISSES_TO_WIDEN = 3 /* a longer window averages out more jitter, and fits longer patterns */
};

void nv_rhythm_init(nv_rhythm *rhythm, uint32_t worker_count, uint64_t window)
{
    *rhythm = (nv_rhythm){
        .positions = NV_NEW(uint64_t, worker_count),
        .marks = NV_NEW(uint64_t, worker_count),
        .worker_count = worker_count,
        .behind = worker_count,
        .goal = 1,
        .window = window,
        .mark_ps = -1,
    };
}

void nv_rhythm_free(nv_rhythm *rhythm)
{
    free(rhythm->positions);
    free(rhythm->marks);
}

static bool is_steady(const nv_rhythm *rhythm, int64_t window_ps)
{
    if (fabs((double)(window_ps - rhythm->last_window_ps)) > TIME_TOLERANCE * (double)window_ps)
        return false;
    double drift = 0;
    for (uint32_t i = 0; i < rhythm->worker_count; i++)
        drift += fabs((double)(rhythm->positions[i] - rhythm->marks[i]) - (double)rhythm->window);
    return drift <= PACE_TOLERANCE * (double)rhythm->window * rhythm->worker_count;
}

static uint64_t skip(nv_rhythm *rhythm, nv_network *network, uint64_t limit)
{
    uint64_t furthest = 0;
    for (uint32_t i = 0; i < rhythm->worker_count; i++)
        furthest = NV_MAX(furthest, rhythm->positions[i]);
    if (furthest + rhythm->window >= limit)
        return 0;
    uint64_t repeats = network->ops->skip(network, (limit - 1 - furthest) / rhythm->window);
    for (uint32_t i = 0; i < rhythm->worker_count; i++)
        rhythm->positions[i] += repeats * rhythm->window;
    return repeats;
}

static void begin_window(nv_rhythm *rhythm)
{
    uint64_t slowest = UINT64_MAX;
    for (uint32_t i = 0; i < rhythm->worker_count; i++) {
        rhythm->marks[i] = rhythm->positions[i];
        slowest = NV_MIN(slowest, rhythm->positions[i]);
    }
    rhythm->goal = slowest + rhythm->window;
    for (uint32_t i = 0; i < rhythm->worker_count; i++)
        rhythm->behind += rhythm->positions[i] < rhythm->goal;
}

uint64_t nv_rhythm_end_window(nv_rhythm *rhythm, nv_network *network, int64_t now_ps, uint64_t first,
                              uint64_t limit)
{
    bool measured = rhythm->mark_ps >= 0 && first < limit && rhythm->goal >= first + rhythm->window;
    int64_t window_ps = measured ? now_ps - rhythm->mark_ps : 0;
    bool compared = window_ps > 0 && rhythm->last_window_ps > 0;
    bool steady = compared && is_steady(rhythm, window_ps);
    uint64_t repeats = steady ? skip(rhythm, network, limit) : 0;

    rhythm->last_window_ps = window_ps;
    rhythm->misses = steady ? 0 : rhythm->misses + compared;
    if (rhythm->misses == MISSES_TO_WIDEN) {
        rhythm->window *= 2;
        rhythm->last_window_ps = 0;
        rhythm->misses = 0;
    }
    rhythm->mark_ps = first < limit ? now_ps + (int64_t)repeats * window_ps : -1;
    if (first < limit)
        network->ops->mark(network);
    begin_window(rhythm);
    return repeats;
}
