/* The steps that ranks took, kept for a trace. */
#ifndef NV_COLLECTIVE_TIMELINE_H
#define NV_COLLECTIVE_TIMELINE_H

#include "collective/outcome.h"
#include "collective/program.h"

typedef NV_ARRAY(int64_t) nv_lane_ends;

typedef struct {
    nv_slices slices;
    uint32_t limit;
    NV_ARRAY(nv_lane_ends) devices; /* when each of a device's lanes was last busy */
} nv_timeline;

static inline bool nv_timeline_has_room(const nv_timeline *timeline)
{
    return timeline->slices.count < timeline->limit;
}

/* Labels the slice after the step, and gives it the device's first lane that was free. Slices come in the
 * order of their ends. */
void nv_timeline_add(nv_timeline *timeline, nv_slice slice, const nv_step *step);
void nv_timeline_free(nv_timeline *timeline);

#endif
