/* Times a graph. Each wave is simulated once, alone, and its operations reuse that time. An operation that
 * meets another on a link, or meets a fault, is "live": those are simulated together, in their places in the
 * step. */
#include "study/train/timing.h"

#include "base/limits.h"
#include "sim/faults/slow.h"
#include "study/train/sharing.h"

#include <math.h>
#include <string.h>

enum {
    /* From this round on, a wave that overlaps anywhere is live everywhere, which bounds the rounds. */
    EXACT_ROUNDS = 4,
    /* The work of a simulation is counted in bytes over links. Setting up a link or an operation is worth
     * this many, and overlaps are live up to a budget that takes about a tenth of a second. */
    SETUP_BYTES = 256 << 10,
};
#define LIVE_BUDGET_BYTES 8e9

typedef struct {
    const nv_topology *topology;
    const nv_job_options *options;
    const nv_job_graph *graph;
    nv_job_timing *timing;

    nv_faults faults;
    nv_strings steady_faults;
    int64_t *changes_ps;         /* by link: when a fault first changes it, or NV_NEVER */
    nv_slow_faults *slow_faults; /* by stage */

    nv_alone alone;
    int64_t *piece_changes_ps; /* by piece: the first change to any of its links */
    nv_sharing *sharing;
    int64_t *estimates_ps; /* by operation, if overlaps are estimated; otherwise NULL */

    nv_footprint live_footprint;
    bool *live; /* by operation */
    bool *live_waves;
    uint32_t batches; /* finished so far */
} job_timer;

/* Steady errors become a change when the health monitor drains their link. */
static bool changes_links(const nv_topology *topology, const nv_fault *fault)
{
    bool is_noise = fault->kind == NV_FAULT_BER || fault->kind == NV_FAULT_BURST;
    return nv_fault_is_dynamic(fault) || (is_noise && topology->recovery.monitor_drain);
}

static bool sort_faults(job_timer *timer, nv_error *error)
{
    if (!nv_faults_read(&timer->options->sim.faults, timer->topology, &timer->faults, error))
        return false;
    for (uint32_t link = 0; link < timer->topology->link_count; link++)
        timer->changes_ps[link] = NV_NEVER;
    for (uint32_t i = 0; i < timer->faults.count; i++) {
        const nv_fault *fault = &timer->faults.items[i];
        if (!changes_links(timer->topology, fault)) {
            nv_strings_add(&timer->steady_faults, fault->spec);
            continue;
        }
        for (uint32_t k = 0; k < fault->sites.count; k++) {
            int64_t *change_ps = &timer->changes_ps[fault->sites.items[k].link];
            *change_ps = NV_MIN(*change_ps, fault->timed ? fault->at_ps : 0);
        }
    }
    for (uint32_t stage = 0; stage < timer->graph->stage_gpus.count; stage++)
        timer->slow_faults[stage] = nv_slow_faults_of(&timer->faults, &timer->graph->stage_gpus.items[stage]);
    return true;
}

static nv_sim_options sim_options(const job_timer *timer, nv_strings faults)
{
    nv_sim_options options = timer->options->sim;
    options.fidelity = timer->timing->fidelity;
    options.faults = faults;
    options.check = NV_CHECK_OFF;
    options.all_links = true;
    return options;
}

/* The number of batches is not known ahead, so each counts for half of what is left. */
static nv_progress next_batch(job_timer *timer)
{
    double left = ldexp(1, -(int)timer->batches++);
    return nv_progress_part(timer->options->progress, 1 - left, 1 - left / 2);
}

static bool time_waves(job_timer *timer, nv_error *error)
{
    nv_job_timing *timing = timer->timing;
    const nv_alone *alone = &timer->alone;
    nv_sim_options options = sim_options(timer, timer->steady_faults);
    options.refines_trains = timer->options->sim.fidelity == NV_FIDELITY_AUTO;
    nv_alone_config config = {timer->topology, &options, &timer->faults,
                              timer->options->exhaustive || options.fold == NV_FOLD_OFF, next_batch(timer)};
    if (!nv_alone_simulate(&config, timer->graph, &timer->alone, &timing->warnings, error))
        return false;
    /* Errors that drove a link into recovery will not do the same to every repeat. */
    for (uint32_t i = 0; i < alone->interrupted.count; i++)
        timer->changes_ps[alone->interrupted.items[i]] = 0;
    timer->piece_changes_ps = NV_NEW(int64_t, alone->pieces.count);
    for (uint32_t wave = 0; wave < timer->graph->waves.count; wave++)
        NV_EACH_PIECE (piece, alone, wave) {
            int64_t change_ps = NV_NEVER;
            for (uint32_t k = 0; k < piece->footprint.slots.count; k++)
                change_ps = NV_MIN(change_ps, timer->changes_ps[piece->footprint.slots.items[k] / 2]);
            timer->piece_changes_ps[piece - alone->pieces.items] = change_ps;
            timing->alone_ps[wave] = NV_MAX(timing->alone_ps[wave], piece->time_ps);
            timing->choices[wave] = alone->pieces.items[alone->first_pieces[wave]].choice;
        }
    timer->sharing = nv_sharing_create(timer->topology, timer->graph, alone, timing->alone_ps);
    return true;
}

/* ---- Simulating the live operations ---- */

/* Whether the piece is simulated when its operation is live. If overlaps are estimated, only the pieces that
 * a fault reaches are. */
static bool piece_is_live(const job_timer *timer, const nv_piece *piece)
{
    return !timer->estimates_ps || timer->piece_changes_ps[piece - timer->alone.pieces.items] < NV_NEVER;
}

/* In the graph that is simulated, a live operation is a delay of no length, an operation for each group of
 * its live pieces, a delay for the other pieces, and a barrier. Any other is one delay. */
static uint32_t operations_of(const job_timer *timer, uint32_t operation)
{
    if (!timer->live[operation])
        return 1;
    uint32_t count = 3;
    NV_EACH_PIECE (piece, &timer->alone, timer->graph->operations.items[operation].wave)
        count += piece_is_live(timer, piece) ? piece->groups.group_count : 0;
    return count;
}

static uint32_t add_live_operation(const job_timer *timer, uint32_t index, uint32_t start,
                                   nv_job_graph *simulated)
{
    nv_operation others = {.wave = NV_NONE};
    NV_EACH_PIECE (piece, &timer->alone, timer->graph->operations.items[index].wave)
        if (piece_is_live(timer, piece))
            nv_job_graph_add_groups(simulated, &piece->groups, start);
        else
            others.duration_ps = timer->estimates_ps[index];
    nv_job_graph_add_operation(simulated, others, &start, 1);
    return nv_job_graph_add_barrier(simulated, operations_of(timer, index) - 2);
}

static bool build_step(void *self, uint32_t index, const nv_indices *lost_gpus, nv_traffic *traffic,
                       nv_error *error)
{
    (void)index;
    const job_timer *timer = self;
    const nv_job_graph *graph = timer->graph;
    if (!nv_step_has_its_gpus(timer->topology, lost_gpus, error))
        return false;
    nv_job_graph simulated = {0};
    uint32_t *ends = NV_NEW(uint32_t, graph->operations.count);
    nv_indices after = {0};
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        const nv_operation *operation = &graph->operations.items[i];
        after.count = 0;
        for (uint32_t k = 0; k < operation->dependency_count; k++)
            NV_PUSH(after, ends[graph->dependencies.items[operation->first_dependency + k]]);
        nv_operation delay = {.wave = NV_NONE,
                              .duration_ps = timer->live[i] ? 0 : timer->timing->durations_ps[i]};
        ends[i] = nv_job_graph_add_operation(&simulated, delay, after.items, after.count);
        if (timer->live[i])
            ends[i] = add_live_operation(timer, i, ends[i], &simulated);
    }
    free(after.items);
    free(ends);
    return nv_traffic_add_graph(traffic, &simulated, NULL, error);
}

static bool take_step(void *self, uint32_t index, nv_row *row, nv_error *error)
{
    (void)index;
    job_timer *timer = self;
    bool ok = nv_footprint_take(row, &timer->live_footprint, error);
    const nv_outcome *first = row->outcomes.items;
    for (uint32_t i = 0; ok && i < timer->graph->operations.count; i++) {
        uint32_t count = operations_of(timer, i);
        timer->timing->durations_ps[i] = first[count - 1].end_ps - first->start_ps;
        first += count;
    }
    nv_row_free(row);
    return ok;
}

/* ---- Finding them ---- */

static void make_live(job_timer *timer, uint32_t operation)
{
    timer->timing->live_count += !timer->live[operation];
    timer->live[operation] = true;
    timer->live_waves[timer->graph->operations.items[operation].wave] = true;
}

/* Returns how many operations meet another on a link. */
static uint32_t find_overlaps(job_timer *timer, bool estimates)
{
    bool *meets = NV_NEW(bool, timer->graph->operations.count);
    nv_sharing_run(timer->sharing, timer->timing->durations_ps, estimates, meets);
    uint32_t count = 0;
    for (uint32_t i = 0; i < timer->graph->operations.count; i++) {
        count += meets[i];
        if (meets[i] && !estimates)
            make_live(timer, i);
    }
    free(meets);
    return count;
}

/* A wave's last operation is live even if it ends before the change, so that a GPU which dies while it
 * computes is still part of the traffic. */
static void find_changed_links(job_timer *timer)
{
    const nv_job_graph *graph = timer->graph;
    int64_t *changes_ps = NV_NEW(int64_t, graph->waves.count);
    for (uint32_t wave = 0; wave < graph->waves.count; wave++) {
        changes_ps[wave] = NV_NEVER;
        NV_EACH_PIECE (piece, &timer->alone, wave)
            changes_ps[wave] =
                NV_MIN(changes_ps[wave], timer->piece_changes_ps[piece - timer->alone.pieces.items]);
    }
    for (uint32_t i = graph->operations.count; i-- > 0;) {
        uint32_t wave = graph->operations.items[i].wave;
        if (wave != NV_NONE && changes_ps[wave] < NV_NEVER &&
            (timer->timing->ends_ps[i] > changes_ps[wave] || !timer->live_waves[wave]))
            make_live(timer, i);
    }
    free(changes_ps);
}

/* How often each wave is live, or is not. The caller frees it. */
static uint32_t *count_repeats(const job_timer *timer, bool live)
{
    const nv_job_graph *graph = timer->graph;
    uint32_t *repeats = NV_NEW(uint32_t, graph->waves.count);
    for (uint32_t i = 0; i < graph->operations.count; i++)
        if (graph->operations.items[i].wave != NV_NONE && timer->live[i] == live)
            repeats[graph->operations.items[i].wave]++;
    return repeats;
}

static bool is_over_budget(const job_timer *timer)
{
    double budget_bytes = LIVE_BUDGET_BYTES * (timer->options->effort > 0 ? timer->options->effort : 1);
    uint32_t *repeats = count_repeats(timer, true);
    double work_bytes = (double)timer->graph->operations.count * SETUP_BYTES;
    for (uint32_t wave = 0; wave < timer->graph->waves.count; wave++)
        NV_EACH_PIECE (piece, &timer->alone, wave)
            for (uint32_t k = 0; k < piece->footprint.slots.count && work_bytes <= budget_bytes; k++)
                work_bytes += repeats[wave] * (piece->footprint.loads[k].payload_bytes + SETUP_BYTES);
    free(repeats);
    return work_bytes > budget_bytes;
}

/* Starts each operation as early as it can. Compute on a GPU that is slow then takes longer. */
static bool schedule(job_timer *timer, nv_error *error)
{
    const nv_job_graph *graph = timer->graph;
    nv_job_timing *timing = timer->timing;
    timing->step_ps = 0;
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        const nv_operation *operation = &graph->operations.items[i];
        int64_t start_ps = nv_job_graph_start_ps(graph, i, timing->ends_ps);
        if (operation->wave == NV_NONE && operation->work == NV_WORK_COMPUTE &&
            operation->stage < graph->stage_gpus.count)
            timing->durations_ps[i] =
                nv_compute_end_ps(&timer->slow_faults[operation->stage], start_ps, operation->duration_ps) -
                start_ps;
        timing->ends_ps[i] = NV_MIN(start_ps + timing->durations_ps[i], NV_NEVER);
        timing->step_ps = NV_MAX(timing->step_ps, operation->background ? 0 : timing->ends_ps[i]);
    }
    return timing->step_ps < NV_MAX_STEP_DAYS * NV_DAY ||
           nv_fail(error, NV_BAD_INPUT,
                   "the step would last over %d days, the limit; check the job's sizes and rates",
                   NV_MAX_STEP_DAYS);
}

/* Gives every operation the time that it takes alone. */
static bool start_afresh(job_timer *timer, nv_error *error)
{
    const nv_job_graph *graph = timer->graph;
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        const nv_operation *operation = &graph->operations.items[i];
        timer->timing->durations_ps[i] =
            operation->wave == NV_NONE ? operation->duration_ps : timer->timing->alone_ps[operation->wave];
    }
    memset(timer->live, 0, graph->operations.count);
    memset(timer->live_waves, 0, graph->waves.count);
    timer->timing->live_count = timer->live_footprint.slots.count = 0;
    return schedule(timer, error);
}

static bool estimate_overlaps(job_timer *timer, nv_error *error)
{
    if (!start_afresh(timer, error))
        return false;
    timer->timing->estimated_count = find_overlaps(timer, true);
    timer->estimates_ps =
        nv_copy(timer->timing->durations_ps, timer->graph->operations.count, sizeof(int64_t));
    return schedule(timer, error);
}

static bool simulate_live_operations(job_timer *timer, nv_error *error)
{
    const nv_job_graph *graph = timer->graph;
    const nv_job_options *options = timer->options;
    bool may_estimate = !options->exhaustive && !options->never_estimates;
    bool ok =
        may_estimate && is_over_budget(timer) ? estimate_overlaps(timer, error) : start_afresh(timer, error);
    for (uint32_t round = 0; ok; round++) {
        uint32_t before = timer->timing->live_count;
        find_changed_links(timer);
        if (!timer->estimates_ps)
            find_overlaps(timer, false);
        bool spreads = timer->timing->live_count > before && round >= EXACT_ROUNDS;
        for (uint32_t i = 0; i < graph->operations.count; i++) {
            uint32_t wave = graph->operations.items[i].wave;
            if (wave != NV_NONE && (options->exhaustive || (spreads && timer->live_waves[wave])))
                make_live(timer, i);
        }
        if (timer->timing->live_count == before)
            return true;
        if (may_estimate && !timer->estimates_ps && is_over_budget(timer)) {
            ok = estimate_overlaps(timer, error);
            continue;
        }
        nv_sim_options sim = sim_options(timer, options->sim.faults);
        nv_batch batch = {1, timer, build_step, take_step, .progress = next_batch(timer)};
        ok = nv_simulate(timer->topology, &sim, &batch, error) && schedule(timer, error);
    }
    return false;
}

/* ---- Summing up ---- */

static void add_loads(nv_link_load *loads, const nv_footprint *used, double repeats)
{
    for (uint32_t k = 0; k < used->slots.count; k++) {
        loads[used->slots.items[k]].payload_bytes += repeats * used->loads[k].payload_bytes;
        loads[used->slots.items[k]].busy_ps += repeats * used->loads[k].busy_ps;
    }
}

static void sum_loads(const job_timer *timer)
{
    uint32_t *live = count_repeats(timer, true), *reused = count_repeats(timer, false);
    for (uint32_t wave = 0; wave < timer->graph->waves.count; wave++)
        NV_EACH_PIECE (piece, &timer->alone, wave)
            add_loads(timer->timing->loads, &piece->footprint,
                      reused[wave] + (piece_is_live(timer, piece) ? 0 : live[wave]));
    add_loads(timer->timing->loads, &timer->live_footprint, 1);
    free(live);
    free(reused);
}

static void warn_of_idle_faults(const job_timer *timer)
{
    nv_job_timing *timing = timer->timing;
    /* A link that a fault silenced carried nothing in the step, so this asks what each wave uses alone. */
    bool *needed = NV_NEW(bool, timer->topology->link_count);
    for (uint32_t i = 0; i <= timer->alone.pieces.count; i++) {
        const nv_footprint *used =
            i < timer->alone.pieces.count ? &timer->alone.pieces.items[i].footprint : &timer->live_footprint;
        for (uint32_t k = 0; k < used->slots.count; k++)
            needed[used->slots.items[k] / 2] |= used->loads[k].busy_ps > 0;
    }
    int64_t end_ps = 0;
    for (uint32_t i = 0; i < timer->graph->operations.count; i++)
        end_ps = NV_MAX(end_ps, timing->ends_ps[i]);
    for (uint32_t i = 0, steady = 0; i < timer->faults.count; i++) {
        const nv_fault *fault = &timer->faults.items[i];
        if (fault->kind == NV_FAULT_GPU_SLOW && timer->graph->stage_gpus.count == 0)
            nv_strings_add_once(&timing->warnings, "a list of operations does not say which GPUs compute, so "
                                                   "gpu_slow slows only its collectives");
        bool used = !changes_links(timer->topology, fault) && timer->alone.faults_felt[steady++];
        bool late = fault->timed && fault->at_ps >= end_ps;
        for (uint32_t k = 0; k < fault->sites.count; k++)
            used |= needed[fault->sites.items[k].link];
        for (uint32_t stage = 0; stage < timer->graph->stage_gpus.count; stage++)
            for (uint32_t k = 0; k < timer->slow_faults[stage].count; k++)
                used |= timer->slow_faults[stage].items[k] == fault;
        if (late || !used)
            NV_PUSH(timing->warnings,
                    nv_format("the fault '%s' %s", fault->spec,
                              late ? "comes after the end of the step" : "touches nothing in use"));
    }
    free(needed);
}

bool nv_job_time(const nv_topology *topology, const nv_job_options *options, const nv_job_graph *graph,
                 nv_job_timing *timing, nv_error *error)
{
    /* One grain for every part, so that a wave takes the same time alone and live, unless it is in doubt. */
    *timing = (nv_job_timing){
        .fidelity = options->sim.fidelity == NV_FIDELITY_AUTO ? NV_FIDELITY_TRAIN : options->sim.fidelity,
        .durations_ps = NV_NEW(int64_t, graph->operations.count),
        .ends_ps = NV_NEW(int64_t, graph->operations.count),
        .alone_ps = NV_NEW(int64_t, graph->waves.count),
        .choices = NV_NEW(nv_outcome, graph->waves.count),
        .loads = NV_NEW(nv_link_load, 2 * (size_t)topology->link_count),
    };
    job_timer timer = {.topology = topology,
                       .options = options,
                       .graph = graph,
                       .timing = timing,
                       .changes_ps = NV_NEW(int64_t, topology->link_count),
                       .slow_faults = NV_NEW(nv_slow_faults, graph->stage_gpus.count),
                       .live = NV_NEW(bool, graph->operations.count),
                       .live_waves = NV_NEW(bool, graph->waves.count)};
    bool ok =
        sort_faults(&timer, error) && time_waves(&timer, error) && simulate_live_operations(&timer, error);
    if (ok) {
        sum_loads(&timer);
        warn_of_idle_faults(&timer);
    }

    for (uint32_t stage = 0; stage < graph->stage_gpus.count; stage++)
        free(timer.slow_faults[stage].items);
    free(timer.slow_faults);
    if (timer.sharing)
        nv_sharing_free(timer.sharing);
    nv_alone_free(&timer.alone);
    free(timer.piece_changes_ps);
    free(timer.estimates_ps);
    free(timer.live_footprint.slots.items);
    free(timer.live_footprint.loads);
    free(timer.changes_ps);
    free(timer.live);
    free(timer.live_waves);
    nv_strings_free(&timer.steady_faults);
    nv_faults_free(&timer.faults);
    return ok;
}

void nv_job_timing_free(nv_job_timing *timing)
{
    free(timing->durations_ps);
    free(timing->ends_ps);
    free(timing->alone_ps);
    free(timing->choices);
    free(timing->loads);
    nv_strings_free(&timing->warnings);
    *timing = (nv_job_timing){0};
}
