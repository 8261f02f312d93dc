/* Simulates each wave alone, finds the operations that meet on a link or meet a fault, and simulates those.
 */
#include "study/train/timing.h"

#include "base/limits.h"
#include "sim/faults/fault.h"

#include <math.h>

/* From this round on, a wave that overlaps anywhere is live everywhere, which bounds the rounds. */
enum {
    EXACT_ROUNDS = 4
};

typedef struct {
    uint32_t slot; /* 2 * link + direction */
    nv_link_load load;
} link_use;

typedef NV_ARRAY(link_use) footprint;

typedef struct {
    const nv_topology *topology;
    const nv_job_options *options;
    const nv_job_graph *graph;
    nv_job_timing *timing;

    nv_faults faults;
    nv_strings steady_faults;
    int64_t *changes_ps; /* by link: when a fault first changes it, or NV_NEVER */

    footprint *footprints; /* by wave: the links that it uses when alone */
    footprint live_footprint;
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
    return true;
}

static bool was_interrupted(const nv_link_usage *usage)
{
    return usage->recoveries + usage->failed_recoveries > 0 || usage->silent_ps > 0;
}

static bool take_footprint(const nv_row *row, footprint *used, nv_error *error)
{
    /* A step cannot be rebuilt on the survivors, so the advice to do so is left off. */
    if (row->failed)
        return nv_fail(error, NV_JOB_FAILED, "%s", row->failure.cause);
    used->count = 0;
    for (uint32_t i = 0; i < row->links.count; i++) {
        const nv_link_usage *usage = &row->links.items[i];
        nv_link_load load = {(double)usage->counters.payload_bytes, (double)usage->counters.busy_ps};
        if (usage->counters.wire_bytes > 0 || was_interrupted(usage))
            NV_PUSH(*used, (link_use){2 * usage->link + usage->direction, load});
    }
    return true;
}

static bool all_gpus_live(const job_timer *timer, const nv_indices *lost_gpus, nv_error *error)
{
    return lost_gpus->count == 0 ||
           nv_fail(error, NV_JOB_FAILED,
                   "%s is lost, and a step cannot be rebuilt without its part of the job; "
                   "`nvsim availability` simulates restarts",
                   timer->topology->devices[lost_gpus->items[0]].name);
}

static bool build_alone(void *self, uint32_t wave, const nv_indices *lost_gpus, nv_traffic *traffic,
                        nv_error *error)
{
    const job_timer *timer = self;
    return all_gpus_live(timer, lost_gpus, error) &&
           nv_traffic_add_wave(traffic, &timer->graph->waves.items[wave], 1, error);
}

static bool take_alone(void *self, uint32_t wave, nv_row *row, nv_error *error)
{
    job_timer *timer = self;
    bool ok = take_footprint(row, &timer->footprints[wave], error);
    if (ok) {
        timer->timing->alone_ps[wave] = row->time_ps;
        timer->timing->choices[wave] = row->outcomes.items[0];
    }
    /* Errors that drove a link into recovery will not do the same to every repeat. */
    for (uint32_t i = 0; i < row->links.count; i++)
        if (was_interrupted(&row->links.items[i]))
            timer->changes_ps[row->links.items[i].link] = 0;
    for (uint32_t i = 0; i < row->warnings.count; i++)
        nv_strings_add_once(&timer->timing->warnings, row->warnings.items[i]);
    nv_row_free(row);
    return ok;
}

/* In the graph that is simulated, a live operation is a delay of no length, an operation for each group, and
 * a barrier. Any other is one delay. */
static uint32_t operations_of(const job_timer *timer, uint32_t operation)
{
    const nv_job_graph *graph = timer->graph;
    return timer->live[operation]
               ? graph->waves.items[graph->operations.items[operation].wave].group_count + 2
               : 1;
}

static int64_t expected_ps(const job_timer *timer, uint32_t index)
{
    const nv_operation *operation = &timer->graph->operations.items[index];
    return operation->wave == NV_NONE ? operation->duration_ps : timer->timing->alone_ps[operation->wave];
}

static bool build_step(void *self, uint32_t index, const nv_indices *lost_gpus, nv_traffic *traffic,
                       nv_error *error)
{
    (void)index;
    const job_timer *timer = self;
    const nv_job_graph *graph = timer->graph;
    if (!all_gpus_live(timer, lost_gpus, error))
        return false;
    nv_job_graph simulated = {0};
    uint32_t *ends = NV_NEW(uint32_t, graph->operations.count);
    nv_indices after = {0};
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        const nv_operation *operation = &graph->operations.items[i];
        after.count = 0;
        for (uint32_t k = 0; k < operation->dependency_count; k++)
            NV_PUSH(after, ends[graph->dependencies.items[operation->first_dependency + k]]);
        nv_operation delay = {.wave = NV_NONE, .duration_ps = timer->live[i] ? 0 : expected_ps(timer, i)};
        ends[i] = nv_job_graph_add_operation(&simulated, delay, after.items, after.count);
        if (timer->live[i]) {
            nv_job_graph_add_groups(&simulated, &graph->waves.items[operation->wave], ends[i]);
            ends[i] = nv_job_graph_add_barrier(&simulated, graph->waves.items[operation->wave].group_count);
        }
    }
    free(after.items);
    free(ends);
    return nv_traffic_add_graph(traffic, &simulated, NULL, error);
}

static bool take_step(void *self, uint32_t index, nv_row *row, nv_error *error)
{
    (void)index;
    job_timer *timer = self;
    bool ok = take_footprint(row, &timer->live_footprint, error);
    const nv_outcome *first = row->outcomes.items;
    for (uint32_t i = 0; ok && i < timer->graph->operations.count; i++) {
        uint32_t count = operations_of(timer, i);
        timer->timing->durations_ps[i] = first[count - 1].end_ps - first->start_ps;
        first += count;
    }
    nv_row_free(row);
    return ok;
}

static bool simulate(job_timer *timer, nv_batch batch, const nv_strings *faults, nv_error *error)
{
    nv_sim_options options = timer->options->sim;
    options.fidelity = timer->timing->fidelity;
    options.faults = *faults;
    options.check = NV_CHECK_OFF;
    options.all_links = true;
    batch.self = timer;
    /* The number of batches is not known ahead, so each counts for half of what is left. */
    double left = ldexp(1, -(int)timer->batches);
    batch.progress = nv_progress_part(timer->options->progress, 1 - left, 1 - left / 2);
    bool ok = batch.count == 0 || nv_simulate(timer->topology, &options, &batch, error);
    timer->batches++;
    return ok;
}

static void make_live(job_timer *timer, uint32_t operation)
{
    timer->timing->live_count += !timer->live[operation];
    timer->live[operation] = true;
    timer->live_waves[timer->graph->operations.items[operation].wave] = true;
}

typedef struct {
    int64_t start_ps;
    uint32_t operation;
} operation_start;

static int compare_starts(const void *first, const void *second)
{
    const operation_start *a = first, *b = second;
    return NV_ORDER_BY(NV_COMPARE(a->start_ps, b->start_ps), NV_COMPARE(a->operation, b->operation));
}

/* Takes the operations in order of start. Each link remembers, of those that used it, the one that ends last.
 */
static void find_overlaps(job_timer *timer)
{
    const nv_job_timing *timing = timer->timing;
    NV_ARRAY(operation_start) starts = {0};
    for (uint32_t i = 0; i < timer->graph->operations.count; i++)
        if (timer->graph->operations.items[i].wave != NV_NONE)
            NV_PUSH(starts, (operation_start){timing->ends_ps[i] - timing->durations_ps[i], i});
    if (starts.count > 0)
        qsort(starts.items, starts.count, sizeof *starts.items, compare_starts);

    size_t slots = 2 * (size_t)timer->topology->link_count;
    uint32_t *holders = NV_NEW(uint32_t, slots);
    int64_t *held_until_ps = NV_NEW(int64_t, slots);
    for (uint32_t i = 0; i < starts.count; i++) {
        uint32_t operation = starts.items[i].operation;
        const footprint *used = &timer->footprints[timer->graph->operations.items[operation].wave];
        for (uint32_t k = 0; k < used->count; k++) {
            uint32_t slot = used->items[k].slot;
            slot &= timer->topology->links[slot / 2].spec->half_duplex ? ~1U : ~0U;
            if (held_until_ps[slot] > starts.items[i].start_ps && holders[slot] != operation) {
                make_live(timer, operation);
                make_live(timer, holders[slot]);
            }
            if (timing->ends_ps[operation] > held_until_ps[slot]) {
                held_until_ps[slot] = timing->ends_ps[operation];
                holders[slot] = operation;
            }
        }
    }
    free(held_until_ps);
    free(holders);
    free(starts.items);
}

/* A wave's last operation is live even if it ends before the change, so that a GPU which dies while it
 * computes is still part of the traffic. */
static void find_changed_links(job_timer *timer)
{
    const nv_job_graph *graph = timer->graph;
    int64_t *changes_ps = NV_NEW(int64_t, graph->waves.count);
    for (uint32_t wave = 0; wave < graph->waves.count; wave++) {
        changes_ps[wave] = NV_NEVER;
        for (uint32_t k = 0; k < timer->footprints[wave].count; k++)
            changes_ps[wave] =
                NV_MIN(changes_ps[wave], timer->changes_ps[timer->footprints[wave].items[k].slot / 2]);
    }
    for (uint32_t i = graph->operations.count; i-- > 0;) {
        uint32_t wave = graph->operations.items[i].wave;
        if (wave != NV_NONE && changes_ps[wave] < NV_NEVER &&
            (timer->timing->ends_ps[i] > changes_ps[wave] || !timer->live_waves[wave]))
            make_live(timer, i);
    }
    free(changes_ps);
}

static bool schedule(job_timer *timer, nv_error *error)
{
    nv_job_timing *timing = timer->timing;
    timing->step_ps = nv_job_graph_schedule(timer->graph, timing->durations_ps, timing->ends_ps);
    return timing->step_ps < NV_MAX_STEP_DAYS * NV_DAY ||
           nv_fail(error, NV_BAD_INPUT,
                   "the step would last over %d days, the limit; check the job's sizes and rates",
                   NV_MAX_STEP_DAYS);
}

static bool settle(job_timer *timer, nv_error *error)
{
    const nv_job_graph *graph = timer->graph;
    for (uint32_t i = 0; i < graph->operations.count; i++)
        timer->timing->durations_ps[i] = expected_ps(timer, i);
    for (uint32_t round = 0; schedule(timer, error); round++) {
        uint32_t before = timer->timing->live_count;
        find_changed_links(timer);
        find_overlaps(timer);
        bool grew = timer->timing->live_count > before;
        for (uint32_t i = 0; i < graph->operations.count; i++) {
            uint32_t wave = graph->operations.items[i].wave;
            if (wave != NV_NONE &&
                (timer->options->exhaustive || (grew && round >= EXACT_ROUNDS && timer->live_waves[wave])))
                make_live(timer, i);
        }
        if (timer->timing->live_count == before)
            return true;
        nv_batch batch = {.count = 1, .build = build_step, .take_row = take_step};
        if (!simulate(timer, batch, &timer->options->sim.faults, error))
            return false;
    }
    return false;
}

static void add_loads(nv_link_load *loads, const footprint *used, double repeats)
{
    for (uint32_t k = 0; k < used->count; k++) {
        loads[used->items[k].slot].payload_bytes += repeats * used->items[k].load.payload_bytes;
        loads[used->items[k].slot].busy_ps += repeats * used->items[k].load.busy_ps;
    }
}

static void sum_loads(const job_timer *timer)
{
    const nv_job_graph *graph = timer->graph;
    uint32_t *repeats = NV_NEW(uint32_t, graph->waves.count);
    for (uint32_t i = 0; i < graph->operations.count; i++)
        if (graph->operations.items[i].wave != NV_NONE && !timer->live[i])
            repeats[graph->operations.items[i].wave]++;
    for (uint32_t wave = 0; wave < graph->waves.count; wave++)
        add_loads(timer->timing->loads, &timer->footprints[wave], repeats[wave]);
    add_loads(timer->timing->loads, &timer->live_footprint, 1);
    free(repeats);
}

/* The simulations warn of steady faults themselves. */
static void warn_of_idle_faults(const job_timer *timer)
{
    nv_job_timing *timing = timer->timing;
    /* A link that a fault silenced carried nothing in the step, so this asks what each wave uses alone. */
    bool *needed = NV_NEW(bool, timer->topology->link_count);
    for (uint32_t wave = 0; wave <= timer->graph->waves.count; wave++) {
        const footprint *used =
            wave < timer->graph->waves.count ? &timer->footprints[wave] : &timer->live_footprint;
        for (uint32_t k = 0; k < used->count; k++)
            needed[used->items[k].slot / 2] |= used->items[k].load.busy_ps > 0;
    }
    int64_t end_ps = 0;
    for (uint32_t i = 0; i < timer->graph->operations.count; i++)
        end_ps = NV_MAX(end_ps, timing->ends_ps[i]);
    for (uint32_t i = 0; i < timer->faults.count; i++) {
        const nv_fault *fault = &timer->faults.items[i];
        bool used = false, late = fault->timed && fault->at_ps >= end_ps;
        for (uint32_t k = 0; k < fault->sites.count; k++)
            used |= needed[fault->sites.items[k].link];
        if ((changes_links(timer->topology, fault) || timer->graph->waves.count == 0) && (late || !used))
            NV_PUSH(timing->warnings,
                    nv_format("the fault '%s' %s", fault->spec,
                              late ? "comes after the end of the step" : "touches nothing in use"));
    }
    free(needed);
}

bool nv_job_time(const nv_topology *topology, const nv_job_options *options, const nv_job_graph *graph,
                 nv_job_timing *timing, nv_error *error)
{
    /* One grain for every part, so that a wave takes the same time alone and live. */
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
                       .footprints = NV_NEW(footprint, graph->waves.count),
                       .live = NV_NEW(bool, graph->operations.count),
                       .live_waves = NV_NEW(bool, graph->waves.count)};
    nv_batch alone = {.count = graph->waves.count, .build = build_alone, .take_row = take_alone};
    bool ok = sort_faults(&timer, error) && simulate(&timer, alone, &timer.steady_faults, error) &&
              settle(&timer, error);
    if (ok) {
        sum_loads(&timer);
        warn_of_idle_faults(&timer);
    }

    for (uint32_t wave = 0; wave < graph->waves.count; wave++)
        free(timer.footprints[wave].items);
    free(timer.footprints);
    free(timer.live_footprint.items);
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
