/* Advances a job through work, checkpoints, pauses and restarts, and books the time that it loses. */
#include "study/availability/clock.h"

#include <math.h>

nv_job_clock nv_job_clock_start(const nv_availability_plan *plan, double interval_s)
{
    return (nv_job_clock){.interval_s = interval_s,
                          .checkpoint_cost_s = plan->checkpoint_cost_s,
                          .restart_cost_s = plan->restart_cost_s,
                          .phase_left_s = interval_s,
                          .capacity = 1,
                          .speed = 1};
}

static void lose(nv_job_clock *clock, nv_loss loss, nv_hazard hazard, double span_s)
{
    clock->lost_s[loss] += span_s;
    clock->lost_by_hazard_s[hazard] += span_s;
}

static void work(nv_job_clock *clock, double span_s)
{
    clock->unsaved_s += span_s * clock->capacity * clock->speed;
    clock->lost_s[NV_LOSS_FEWER_GPUS] += span_s * (1 - clock->capacity);
    clock->lost_s[NV_LOSS_DEGRADED] += span_s * clock->capacity * (1 - clock->speed);
}

static void save(nv_job_clock *clock)
{
    clock->saved_s += clock->unsaved_s;
    clock->unsaved_s = 0;
}

static void enter(nv_job_clock *clock, nv_phase phase)
{
    double lengths_s[] = {clock->interval_s, clock->checkpoint_cost_s, clock->restart_cost_s};
    clock->phase = phase;
    clock->phase_left_s = lengths_s[phase];
    clock->planned &= phase != NV_PHASE_WORK;
}

/* From the start of an interval, takes all the whole cycles of work and checkpoint at once. */
static double run_whole_cycles(nv_job_clock *clock, double left_s)
{
    double cycle_s = clock->interval_s + clock->checkpoint_cost_s;
    double cycles = floor(left_s / cycle_s);
    if (cycles == 0)
        return 0;
    work(clock, cycles * clock->interval_s);
    save(clock);
    clock->lost_s[NV_LOSS_CHECKPOINTS] += cycles * clock->checkpoint_cost_s;
    return cycles * cycle_s;
}

static double run_phase(nv_job_clock *clock, double left_s)
{
    double span_s = fmin(left_s, clock->phase_left_s);
    if (clock->phase == NV_PHASE_WORK)
        work(clock, span_s);
    else if (clock->planned)
        clock->lost_s[NV_LOSS_MAINTENANCE] += span_s;
    else if (clock->phase == NV_PHASE_CHECKPOINT)
        clock->lost_s[NV_LOSS_CHECKPOINTS] += span_s;
    else
        lose(clock, NV_LOSS_RESTARTS, clock->stopped_by, span_s);

    clock->phase_left_s -= span_s;
    if (clock->phase_left_s > 0)
        return span_s;
    if (clock->phase == NV_PHASE_CHECKPOINT)
        save(clock);
    if (clock->phase == NV_PHASE_WORK)
        enter(clock, NV_PHASE_CHECKPOINT);
    else
        enter(clock,
              clock->phase == NV_PHASE_CHECKPOINT && clock->planned ? NV_PHASE_RESTART : NV_PHASE_WORK);
    return span_s + (clock->phase == NV_PHASE_WORK ? run_whole_cycles(clock, left_s - span_s) : 0);
}

void nv_job_clock_advance(nv_job_clock *clock, double until_s)
{
    for (double left_s = until_s - clock->now_s; left_s > 0;) {
        if (clock->pause_left_s > 0) {
            double span_s = fmin(left_s, clock->pause_left_s);
            lose(clock, NV_LOSS_PAUSES, clock->paused_by, span_s);
            clock->pause_left_s -= span_s;
            left_s -= span_s;
        } else if (clock->capacity == 0 && clock->phase == NV_PHASE_RESTART) {
            lose(clock, NV_LOSS_WAITING, clock->stopped_by, left_s);
            left_s = 0;
        } else {
            left_s -= run_phase(clock, left_s);
        }
    }
    clock->now_s = until_s;
}

void nv_job_clock_apply(nv_job_clock *clock, const nv_impact *impact)
{
    bool running = clock->phase != NV_PHASE_RESTART;
    if (impact->kind == NV_IMPACT_ROLLBACK) {
        lose(clock, NV_LOSS_LOST_WORK, impact->hazard, clock->unsaved_s);
        clock->unsaved_s = clock->pause_left_s = 0;
        clock->planned = false;
        clock->stopped_by = impact->hazard;
        enter(clock, NV_PHASE_RESTART);
    } else if (impact->kind == NV_IMPACT_PLANNED_STOP && running) {
        clock->planned = true;
        clock->stopped_by = impact->hazard;
        if (clock->phase == NV_PHASE_WORK)
            enter(clock, NV_PHASE_CHECKPOINT);
    } else if (impact->kind == NV_IMPACT_PAUSE && running && impact->pause_s > clock->pause_left_s) {
        clock->pause_left_s = impact->pause_s;
        clock->paused_by = impact->hazard;
    }
    clock->capacity = impact->capacity;
    clock->speed = impact->speed;
}
