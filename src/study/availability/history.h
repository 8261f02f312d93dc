/* One history of random faults and repairs, and what each does to the job. Each kind of fault has its own
 * random stream, so a run meets the same faults whichever layers are on. */
#ifndef NV_STUDY_AVAILABILITY_HISTORY_H
#define NV_STUDY_AVAILABILITY_HISTORY_H

#include "study/availability/clock.h"
#include "study/availability/damage.h"
#include "study/availability/scenario.h"

typedef struct {
    uint64_t number; /* picks the random streams */
    double length_s;
    nv_job_clock *clocks; /* with none, the fabric's speed is not needed and nothing is simulated */
    uint32_t clock_count;
    double faults[NV_HAZARD_COUNT][NV_LAYER_COUNT]; /* counted by what became of them */
    double rollbacks;
    double enough_rollbacks; /* if not 0, the history ends there and `length_s` is cut to match */
} nv_history;

bool nv_history_run(const nv_scenario *scenario, nv_damage *damage, nv_history *history, nv_error *error);

#endif
