/* Runs a row's first pass, and decides which others it needs. */
#include "sim/passes.h"

#include "sim/forecast.h"
#include "simgrid/runtime.h"

#include <math.h>

/* A pass of finer trains, and what it may cost. Usual trains take about 600,000 events, or a tenth of a
 * second. Where the events do not reach, a window holds fewer trains before it is stretched further: that
 * shares links more roughly, but is by far the smaller error. */
typedef struct {
    double stretch;       /* of buffers, that it aims for */
    double fewest_trains; /* in a window */
    double events;
    double least_doubt; /* that is worth them */
} effort;

/* With this many trains in a window, their roughness is tolerated. It grows as they get fewer. */
static const double SMOOTH_TRAINS = 16;
/* Buffers stretched further than a trial's can hide as much as endless ones, and would prove nothing. A rough
 * trial is for a doubt that is larger than its roughness. */
static const effort TRIAL = {8, 16, 1.2e7, NV_TOLERATED_DOUBT};
static const effort ROUGH_TRIAL = {8, 4, 2e6, 4 * NV_TOLERATED_DOUBT};
/* After the trial, the first of these that reaches its aim is run. */
static const effort SETTLING[] = {
    {1, 8, 1.6e7, 0.2}, {1, 4, 4e6, NV_TOLERATED_DOUBT}, {1, 4, 7e6, NV_TOLERATED_DOUBT}};
/* Packets are run up to these. No trial shows how much the other causes of doubt matter, so they get more. */
static const double BACK_PRESSURE_PACKET_HOPS = 6e6;
static const double UNTRIED_PACKET_HOPS = 3e7;
static const double SLIGHT_CHANGE = 0.025; /* of the time in a trial, which clears the usual trains */
static const double OVERRUN = 2;           /* of the events expected, at which finer trains are given up */
static const double UNFOLDED_EVENTS = 2e7; /* up to which a row that lacks marks is run whole */
static const double MARKS_DOUBT = 0.15;    /* empirical: the most seen is 13% */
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

static void run_instead(nv_row_task *task, nv_row_task pass)
{
    nv_row row = run_again(task, &pass, task->actors->faults);
    task->done = pass.done;
    replace_row(task, &row);
}

/* Those that the row would have taken unfolded, so that folding changes no choice of grain. */
static double whole_events(const nv_row *row)
{
    return fmax(1, (double)row->scheduler_events / (row->simulated_share > 0 ? row->simulated_share : 1));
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

/* ---- Folded rows that meet ECN ---- */

/* Each link draws its own marks, and the sender that is cut the most holds up the rest. A folded row has too
 * few draws. */
static bool lacks_marks(const nv_row *row)
{
    return row->simulated_share < 1 && row->total.ecn_marks > 0;
}

static void doubt_marks(nv_row *row)
{
    row->fold_doubt = fmax(row->fold_doubt, MARKS_DOUBT);
    nv_strings_format_once(
        &row->warnings,
        "ECN slows some senders by chance, which folding shows only in part, so the time may "
        "be %.0f%% too short; --fold off simulates every sender",
        100 * MARKS_DOUBT);
}

/* ---- Going finer ---- */

/* A pass of trains, beside the usual ones. */
typedef struct {
    double usual_stretch, shortening, window_trains;
    double events; /* that it may take or, once it has run, took */
} train_scale;

static double stretch_of(const train_scale *scale)
{
    return scale->usual_stretch * scale->window_trains / NV_WINDOW_TRAINS / scale->shortening;
}

static bool reaches(const train_scale *scale, effort effort)
{
    return stretch_of(scale) < 1.001 * effort.stretch;
}

static double roughness(double window_trains)
{
    return window_trains < SMOOTH_TRAINS ? NV_TOLERATED_DOUBT * SMOOTH_TRAINS / window_trains : 0;
}

static train_scale plan_trains(effort effort, const train_scale *last)
{
    double shortening_per_train = last->usual_stretch / NV_WINDOW_TRAINS / effort.stretch;
    double shortening =
        fmin(fmax(2, SMOOTH_TRAINS * shortening_per_train), last->shortening * effort.events / last->events);
    double trains = fmax(effort.fewest_trains, fmin(shortening / shortening_per_train, SMOOTH_TRAINS));
    return (train_scale){last->usual_stretch, shortening, trains, effort.events};
}

/* A pass that stretched buffers about as far as the last would agree with that one, and so clear a doubt that
 * it has not tested. */
static bool is_finer(const train_scale *next, const train_scale *last)
{
    return 1.5 * stretch_of(next) <= stretch_of(last);
}

static void add_roughness(nv_row *row, const train_scale *scale)
{
    double *doubt = &row->doubt.shares[NV_DOUBT_BACK_PRESSURE];
    *doubt = hypot(*doubt, roughness(scale->window_trains));
}

/* False, with nothing to free, if the trains skip less and so cost too much. */
static bool run_trains(const nv_row_task *task, train_scale *scale, nv_row *row)
{
    nv_row_task pass = *task;
    pass.fine = (nv_fine_trains){scale->shortening, scale->window_trains,
                                 .event_limit = (uint64_t)(OVERRUN * scale->events)};
    pass.error = &(nv_error){0};
    *row = run_again(task, &pass, task->actors->faults);
    scale->events = whole_events(row);
    add_roughness(row, scale);
    if (pass.done && !row->failed)
        return true;
    nv_row_free(row);
    return false;
}

/* False if that would cost too much. */
static bool run_packets(nv_row_task *task, double most_packet_hops)
{
    if ((double)task->row->total.packets > most_packet_hops)
        return false;
    nv_sim_options options = *task->options;
    options.fidelity = NV_FIDELITY_PACKET;
    nv_row_task pass = *task;
    pass.options = &options;
    run_instead(task, pass);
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

/* With buffers of their real size, or not at all: anything less would leave the doubt. */
static void settle(nv_row_task *task, const train_scale *last)
{
    for (size_t i = 0; i < NV_COUNT(SETTLING); i++) {
        train_scale scale = plan_trains(SETTLING[i], last);
        if (task->row->doubt.shares[NV_DOUBT_BACK_PRESSURE] <= SETTLING[i].least_doubt ||
            !reaches(&scale, SETTLING[i]))
            continue;
        nv_forecast_finer_passes(task, last->events * scale.shortening / last->shortening);
        nv_row finer;
        if (run_trains(task, &scale, &finer))
            adopt(task, &finer, true);
        return;
    }
}

/* Returns whether it clears the row as it stands. Leaves in `last` the pass whose row was kept. */
static bool run_trial(nv_row_task *task, train_scale *last)
{
    double *doubt = &task->row->doubt.shares[NV_DOUBT_BACK_PRESSURE];
    effort trial = *doubt > ROUGH_TRIAL.least_doubt ? ROUGH_TRIAL : TRIAL;
    train_scale scale = plan_trains(trial, last);
    nv_row finer;
    if (!is_finer(&scale, last) || !run_trains(task, &scale, &finer))
        return false;
    bool telling = reaches(&scale, trial);
    double change = change_between(task->row, &finer);
    if (telling && change <= SLIGHT_CHANGE) {
        *doubt = change;
        nv_row_free(&finer);
        return true;
    }
    adopt(task, &finer, telling);
    *last = scale;
    return false;
}

static void refine(nv_row_task *task, train_scale scale)
{
    for (nv_doubt_cause cause = NV_DOUBT_BACK_PRESSURE + 1; cause < NV_DOUBT_COUNT; cause++)
        if (doubts(task->row, cause) && run_packets(task, UNTRIED_PACKET_HOPS))
            return;
    if (doubts(task->row, NV_DOUBT_BACK_PRESSURE) && !run_trial(task, &scale) &&
        !run_packets(task, BACK_PRESSURE_PACKET_HOPS))
        settle(task, &scale);
}

/* Usual trains, unless they are abandoned; a rough trial then stands for them. */
static train_scale run_first_pass(nv_row_task *task, bool refines)
{
    task->fine.may_abandon = refines;
    run_pass(task);
    task->fine.may_abandon = false;
    train_scale scale = {task->row->doubt.stretch, 1, NV_WINDOW_TRAINS, whole_events(task->row)};
    if (task->row->doubt.abandoned_train_hops == 0)
        return scale;
    scale.events = task->row->doubt.abandoned_train_hops;
    scale = plan_trains(ROUGH_TRIAL, &scale);
    task->fine = (nv_fine_trains){.shortening = scale.shortening, .window_trains = scale.window_trains};
    run_instead(task, *task);
    return scale;
}

void nv_run_passes(nv_row_task *task)
{
    const nv_sim_options *options = task->options;
    bool refines = options->fidelity == NV_FIDELITY_AUTO || options->refines_trains;
    train_scale first = run_first_pass(task, refines);
    nv_sim_options unfolded = *options;
    unfolded.fold = NV_FOLD_OFF;
    if (task->done && lacks_marks(task->row) && whole_events(task->row) <= UNFOLDED_EVENTS) {
        task->options = &unfolded;
        run_instead(task, *task);
    }
    if (task->done && !task->row->failed) {
        check_idle_faults(task);
        add_roughness(task->row, &first);
        if (refines)
            refine(task, first);
        if (lacks_marks(task->row))
            doubt_marks(task->row);
    }
    task->options = options;
}
