/* One history of random faults and repairs, and what each does to the job. Each kind of fault has its own
 * random stream, so a run meets the same faults whichever layers are on. */
#ifndef NV_STUDY_AVAILABILITY_FAULTS_H
#define NV_STUDY_AVAILABILITY_FAULTS_H

#include "study/availability_clock.h"
#include "study/availability_damage.h"
#include "study/availability_ladder.h"

/* A machine with some set of layers on. */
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

typedef struct {
    uint64_t number; /* picks the random streams */
    double length_s;
    nv_job_clock *clocks; /* with none, the fabric's speed is not needed and nothing is simulated */
    uint32_t clock_count;
    double faults[NV_HAZARD_COUNT][NV_DEFENCE_COUNT + 1]; /* counted by what became of them */
    double rollbacks;
} nv_history;

bool nv_history_run(const nv_scenario *scenario, nv_damage *damage, nv_history *history, nv_error *error);

#endif
