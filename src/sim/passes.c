/* Runs a row's first pass, and decides which others it needs. */
#include "sim/passes.h"

#include "sim/forecast.h"
#include "simgrid/runtime.h"

#include <math.h>

/* A pass of finer trains, and what it may cost. Usual trains take about 600,000 events, or a tenth of a
 * second. */
typedef struct {
    double stretch;       /* of buffers, that it aims for */
    double window_trains; /* fewer stretch buffers less at no cost, but share links more roughly */
    double events;
    double packet_hops; /* up to which packets are run instead */
} effort;

/* Buffers stretched further than the trial's can hide as much as endless ones, and would prove nothing. */
static const effort TRIAL = {8, 16, 1.2e7, 0};
static const effort MODERATE = {2, 16, 4e6, 8e6};
static const effort SEVERE = {1, 40, 1.6e7, 1.2e8};
/* For a trial that leaves at most SLIGHT_DOUBT: halving its stretch about halves that. */
static const effort FINISHING = {4, 16, 8e6, 0};
static const double SLIGHT_DOUBT = 1.5 * NV_TOLERATED_DOUBT;
/* No trial shows how much the other causes of doubt matter, so less is spent on them. */
static const effort UNTRIED = {.packet_hops = 3e7};
/* A trial that moves the time by less than the first clears the usual trains, and by more than the second is
 * severe. */
static const double SLIGHT_CHANGE = 0.025;
static const double SEVERE_CHANGE = 0.15;
static const double OVERRUN = 2; /* of the events expected, at which finer trains are given up */
static const double IDLE_FAULT_TOLERANCE = 0.005;

static void bring_up(void *actors)
{
    nv_actors_bring_up(actors);
}

nv_actors *nv_bring_up(const nv_topology *topology, const nv_faults *faults, uint64_t seed)
{
    nv_actors *actors = nv_actors_create(topology, faults, seed);
    nv_engine_run(bring_up, actors);
    return actors;
}

static void run_pass(nv_row_task *task)
{
    task->done = false;
    nv_fail(task->error, NV_SYSTEM_ERROR, "internal fault: SimGrid ended its run before the scheduler did");
    nv_engine_run(nv_schedule_row, task);
}

/* Runs `pass`, a changed copy of the task, on new actors, and charges its events to the task's row. */
static nv_row run_again(const nv_row_task *task, nv_row_task *pass, const nv_faults *faults)
{
    nv_row row = {0};
    pass->row = &row;
    pass->actors = nv_bring_up(task->actors->topology, faults, task->options->seed);
    run_pass(pass);
    nv_actors_free(pass->actors);
    pass->row = NULL;
    task->row->scheduler_events += row.scheduler_events;
    return row;
}

static void replace_row(nv_row_task *task, nv_row *row)
{
    row->scheduler_events = task->row->scheduler_events;
    nv_row_free(task->row);
    *task->row = *row;
}

static double change_between(const nv_row *before, const nv_row *after)
{
    return fabs((double)(after->time_ps - before->time_ps)) / (double)NV_MAX(before->time_ps, 1);
}

/* ---- Faults that seem idle ---- */

/* A link that is down carries nothing, whether or not the traffic missed it. */
static bool may_have_been_missed(const nv_row_task *task, uint32_t index)
{
    const nv_fault *fault = &task->actors->faults->items[index];
    for (uint32_t i = 0; task->coverage.fault_effects[index] == NV_FAULT_IDLE && i < fault->sites.count; i++)
        if (nv_link_actor_of(task->actors, fault->sites.items[i].link)->times_down > 0)
            return true;
    return false;
}

/* Marks as felt the suspects whose links are used without them; or all of them, if none is and yet the time
 * has moved. Returns whether it marked any. */
static bool mark_missed(const nv_row_task *task, const nv_indices *suspects, const bool *links_used,
                        bool moved)
{
    bool marked = false;
    for (uint32_t i = 0; i < suspects->count; i++) {
        const nv_fault *fault = &task->actors->faults->items[suspects->items[i]];
        for (uint32_t site = 0; site < fault->sites.count; site++) {
            if (links_used[fault->sites.items[site].link]) {
                task->coverage.fault_effects[suspects->items[i]] = NV_FAULT_FELT;
                marked = true;
            }
        }
    }
    for (uint32_t i = 0; !marked && moved && i < suspects->count; i++)
        task->coverage.fault_effects[suspects->items[i]] = NV_FAULT_FELT;
    return marked || moved;
}

static void check_idle_faults(nv_row_task *task)
{
    const nv_faults *faults = task->actors->faults;
    nv_faults others = {0}; /* which borrow from `faults` */
    nv_indices suspects = {0};
    for (uint32_t i = 0; i < faults->count; i++) {
        if (may_have_been_missed(task, i))
            NV_PUSH(suspects, i);
        else
            NV_PUSH(others, faults->items[i]);
    }
    if (suspects.count > 0) {
        nv_row_task pass = *task;
        pass.error = &(nv_error){0};
        pass.coverage =
            (nv_coverage){NV_NEW(uint8_t, others.count), NV_NEW(bool, task->actors->topology->link_count)};
        nv_row without = run_again(task, &pass, &others);
        bool moved = change_between(task->row, &without) > IDLE_FAULT_TOLERANCE;
        if (mark_missed(task, &suspects, pass.coverage.links_used, moved)) {
            nv_row_task again = *task; /* for its verdicts */
            nv_row judged = run_again(task, &again, faults);
            replace_row(task, &judged);
        }
        nv_row_free(&without);
        free(pass.coverage.fault_effects);
        free(pass.coverage.links_used);
    }
    free(others.items);
    free(suspects.items);
}

/* ---- Going finer ---- */

/* Those that the row would have taken unfolded, so that folding changes no choice of grain. */
static double whole_events(const nv_row *row)
{
    return fmax(1, (double)row->scheduler_events / (row->simulated_share > 0 ? row->simulated_share : 1));
}

/* What the last pass of trains showed. */
typedef struct {
    double usual_stretch, shortening, window_trains, events;
} train_scale;

static double shortening_to_reach(effort effort, const train_scale *scale)
{
    return fmax(2, scale->usual_stretch * effort.window_trains / NV_WINDOW_TRAINS / effort.stretch);
}

/* False, with nothing to free, if trains worth the name of finer cost too much, or turn out to by skipping
 * less. */
static bool run_finer_trains(const nv_row_task *task, effort effort, train_scale *scale, nv_row *row)
{
    double shortening =
        fmin(shortening_to_reach(effort, scale), scale->shortening * effort.events / scale->events);
    /* More trains in a window stretch it again. A pass that stretched it about as far as the last would
     * agree with that one, and so clear a doubt that it has not tested. */
    if (shortening < 1.5 * scale->shortening * fmax(1, effort.window_trains / scale->window_trains))
        return false;
    nv_row_task pass = *task;
    pass.fine = (nv_fine_trains){shortening, effort.window_trains, (uint64_t)(OVERRUN * effort.events)};
    pass.error = &(nv_error){0};
    *row = run_again(task, &pass, task->actors->faults);
    scale->shortening = shortening;
    scale->window_trains = effort.window_trains;
    scale->events = whole_events(row);
    if (pass.done && !row->failed)
        return true;
    nv_row_free(row);
    return false;
}

/* False if that would cost too much. */
static bool run_packets(nv_row_task *task, effort effort)
{
    if ((double)task->row->total.packets > effort.packet_hops)
        return false;
    nv_sim_options options = *task->options;
    options.fidelity = NV_FIDELITY_PACKET;
    nv_row_task pass = *task;
    pass.options = &options;
    nv_row row = run_again(task, &pass, task->actors->faults);
    task->done = pass.done;
    replace_row(task, &row);
    return true;
}

static bool doubts(const nv_row *row, nv_doubt_cause cause)
{
    return row->doubt.shares[cause] > NV_TOLERATED_DOUBT;
}

/* Trains that are fine enough to tell are taken to leave no more error than they have mended. */
static void adopt(nv_row_task *task, nv_row *finer, bool telling)
{
    double *doubt = &finer->doubt.shares[NV_DOUBT_BACK_PRESSURE];
    if (telling)
        *doubt = fmin(*doubt, change_between(task->row, finer));
    replace_row(task, finer);
}

static void lessen_doubt(nv_row_task *task, effort effort, train_scale *scale, bool telling)
{
    nv_row finer;
    if (doubts(task->row, NV_DOUBT_BACK_PRESSURE) && run_finer_trains(task, effort, scale, &finer))
        adopt(task, &finer, telling);
}

static void refine(nv_row_task *task, double usual_events)
{
    nv_row *row = task->row;
    for (nv_doubt_cause cause = NV_DOUBT_BACK_PRESSURE + 1; cause < NV_DOUBT_COUNT; cause++)
        if (doubts(row, cause) && run_packets(task, UNTRIED))
            return;
    train_scale scale = {row->doubt.stretch, 1, NV_WINDOW_TRAINS, usual_events};
    nv_row finer;
    if (!doubts(row, NV_DOUBT_BACK_PRESSURE) || !run_finer_trains(task, TRIAL, &scale, &finer))
        return;
    bool telling = scale.shortening >= shortening_to_reach(TRIAL, &scale);
    double change = change_between(row, &finer);
    if (telling && change <= SLIGHT_CHANGE) {
        row->doubt.shares[NV_DOUBT_BACK_PRESSURE] = change;
        nv_row_free(&finer);
        return;
    }
    adopt(task, &finer, telling);
    bool severe = change > SEVERE_CHANGE;
    effort effort = severe ? SEVERE : MODERATE;
    if (severe)
        nv_forecast_finer_passes(task, effort.events);
    if (run_packets(task, effort))
        return;
    if (severe && row->doubt.shares[NV_DOUBT_BACK_PRESSURE] <= SLIGHT_DOUBT)
        lessen_doubt(task, FINISHING, &scale, telling);
    lessen_doubt(task, effort, &scale, telling);
}

void nv_run_passes(nv_row_task *task)
{
    run_pass(task);
    if (!task->done || task->row->failed)
        return;
    double usual_events = whole_events(task->row);
    check_idle_faults(task);
    if (task->options->fidelity == NV_FIDELITY_AUTO || task->options->refines_trains)
        refine(task, usual_events);
}
