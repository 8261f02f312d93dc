/* Labels steps, and lays them out in lanes that do not overlap. */
#include "collective/timeline.h"

#include <stdio.h>

static const char *label_of(const nv_step *step)
{
    bool sends = step->output_count > 0;
    if (step->input_count == 0) {
        if (sends)
            return "send";
        return step->actions ? "copy" : "fence";
    }
    if (step->actions & NV_STEP_OWN || (step->input_count > 1 && !(step->actions & NV_STEP_JOIN)))
        return sends ? "recv_reduce_send" : "recv_reduce";
    return sends ? "recv_send" : "recv";
}

void nv_timeline_add(nv_timeline *timeline, nv_slice slice, const nv_step *step)
{
    while (timeline->devices.count <= slice.device)
        NV_PUSH(timeline->devices, (nv_lane_ends){0});
    nv_lane_ends *lanes = &timeline->devices.items[slice.device];
    slice.lane = 0;
    while (slice.lane < lanes->count && lanes->items[slice.lane] > slice.start_ps)
        slice.lane++;
    if (slice.lane == lanes->count)
        NV_PUSH(*lanes, 0);
    lanes->items[slice.lane] = slice.end_ps;
    (void)snprintf(slice.label, sizeof slice.label, "%s", label_of(step));
    NV_PUSH(timeline->slices, slice);
}

void nv_timeline_free(nv_timeline *timeline)
{
    for (uint32_t i = 0; i < timeline->devices.count; i++)
        free(timeline->devices.items[i].items);
    free(timeline->devices.items);
    free(timeline->slices.items);
}
