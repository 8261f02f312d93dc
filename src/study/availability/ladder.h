/* Which recovery layer absorbs a fault of a link or switch, and at what cost. It follows the link, port and
 * manager actors, with the same parameters, on a scale of seconds. */
#ifndef NV_STUDY_AVAILABILITY_LADDER_H
#define NV_STUDY_AVAILABILITY_LADDER_H

#include "study/availability/availability.h"

typedef struct {
    const nv_recovery_spec *recovery;
    unsigned defences; /* the layers that are on, as NV_DEFENCE_BIT */
} nv_ladder;

typedef struct {
    nv_defence layer;
    double pause_s; /* for which the job stands still */
    double
        outage_s; /* for which the part is out of the routes: 0, some seconds, or INFINITY until repaired */
    bool half_width;   /* until repaired */
    bool planned_stop; /* the job writes a checkpoint and restarts, losing no work */
} nv_verdict;

/* The layers that a machine's parameters switch on. */
unsigned nv_machine_defences(const nv_topology *topology, bool predictive);

static inline bool nv_ladder_has(const nv_ladder *ladder, nv_defence defence)
{
    return (ladder->defences & NV_DEFENCE_BIT(defence)) != 0;
}

/* Noise that damages every packet for `length_s`; 0 for a single error. */
nv_verdict nv_climb_noise(const nv_ladder *ladder, const nv_link_spec *spec, double length_s);
nv_verdict nv_climb_signal_loss(const nv_ladder *ladder, double length_s);
/* `first` is false if the link has lost a lane already. */
nv_verdict nv_climb_dead_lane(const nv_ladder *ladder, const nv_link_spec *spec, bool first);
/* A dead link or switch. One that is `foretold` gave warning. */
nv_verdict nv_climb_dead_part(const nv_ladder *ladder, bool foretold);

#endif
