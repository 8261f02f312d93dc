/* A machine with some set of recovery layers on, and the rate of each kind of fault in it. */
#ifndef NV_STUDY_AVAILABILITY_SCENARIO_H
#define NV_STUDY_AVAILABILITY_SCENARIO_H

#include "study/availability/availability.h"
#include "study/availability/inventory.h"

typedef struct {
    const nv_inventory *inventory;
    const nv_availability_plan *plan;
    nv_recovery recovery;
    double rates[NV_HAZARD_COUNT]; /* faults a second, over the whole machine */
    double total_rate;
    double error_slowdown;               /* of NVLink traffic, by the replays of steady bit errors */
    double error_speed;                  /* the share of the time in which no link recalibrates after one */
    double sick_speed;                   /* of a step, by parts that are sick and stay in use */
    const struct nv_sick_parts *drained; /* taken out at the start, or NULL */
    double mtbf_s; /* between rollbacks, for judging whether a repaired node is worth a stop */
} nv_scenario;

/* The layers that a machine's parameters switch on. Here FEC and ARQ are NVLink's, and prediction stands for
 * the health monitor. */
nv_recovery nv_scenario_layers(const nv_topology *topology, bool predictive);

/* The caller fills in `error_slowdown` and `mtbf_s`, which start as 1 and INFINITY. */
nv_scenario nv_scenario_make(const nv_inventory *inventory, const nv_availability_plan *plan,
                             nv_recovery recovery);

#endif
