/* A machine with some set of recovery layers on, and the rate of each kind of fault in it. */
#ifndef NV_STUDY_AVAILABILITY_SCENARIO_H
#define NV_STUDY_AVAILABILITY_SCENARIO_H

#include "study/availability/ladder.h"
#include "study/availability/machine.h"

typedef struct {
    const nv_inventory *inventory;
    const nv_availability_plan *plan;
    nv_ladder ladder;
    double rates[NV_HAZARD_COUNT]; /* faults a second, over the whole machine */
    double total_rate;
    double error_slowdown; /* of NVLink traffic, by the replays of steady bit errors */
    double error_speed;    /* the share of the time in which no link recalibrates after one */
    double mtbf_s;         /* between rollbacks, for judging whether a repaired node is worth a stop */
} nv_scenario;

/* The caller fills in `error_slowdown` and `mtbf_s`, which start as 1 and INFINITY. */
nv_scenario nv_scenario_make(const nv_inventory *inventory, const nv_availability_plan *plan,
                             unsigned defences);

#endif
