/* A job's progress between faults: it works, writes checkpoints, pauses, restarts or waits. Faults do not
 * depend on it, so one series of them can drive a clock for each checkpoint interval. */
#ifndef NV_STUDY_AVAILABILITY_CLOCK_H
#define NV_STUDY_AVAILABILITY_CLOCK_H

#include "study/availability/availability.h"

typedef enum {
    NV_IMPACT_NONE, /* only the job's capacity or speed changes */
    NV_IMPACT_PAUSE,
    NV_IMPACT_PLANNED_STOP, /* a checkpoint, then a restart */
    NV_IMPACT_ROLLBACK,
} nv_impact_kind;

/* What a fault or a repair does to the job. */
typedef struct {
    nv_impact_kind kind;
    nv_hazard hazard;
    double pause_s;
    double capacity; /* from now on: the share of the GPUs at work; 0 while waiting for repairs */
    double speed;    /* from now on: of a step, against that on a healthy fabric */
} nv_impact;

typedef enum {
    NV_PHASE_WORK,
    NV_PHASE_CHECKPOINT,
    NV_PHASE_RESTART,
} nv_phase;

typedef struct {
    double interval_s, checkpoint_cost_s, restart_cost_s;

    double now_s;
    nv_phase phase;
    double phase_left_s;
    bool planned; /* the checkpoint or restart belongs to a planned stop */
    double pause_left_s;
    nv_hazard stopped_by, paused_by;
    double capacity, speed;

    double saved_s, unsaved_s; /* productive time, up to and since the last checkpoint */
    double lost_s[NV_LOSS_COUNT];
    double lost_by_hazard_s[NV_HAZARD_COUNT];
} nv_job_clock;

/* At time 0, at work on a healthy machine. */
nv_job_clock nv_job_clock_start(const nv_availability_plan *plan, double interval_s);
void nv_job_clock_advance(nv_job_clock *clock, double until_s);
/* At the time that the clock has been advanced to. */
void nv_job_clock_apply(nv_job_clock *clock, const nv_impact *impact);

/* Work since the last checkpoint counts, as it would if the job ended now. */
static inline double nv_job_clock_goodput(const nv_job_clock *clock)
{
    return (clock->saved_s + clock->unsaved_s) / clock->now_s;
}

#endif
