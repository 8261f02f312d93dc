/* Simulates a run's rows, and works out each one's time and bandwidths. */
#include "study/run/run.h"

#include "base/clock.h"
#include "base/units.h"
#include "workload/graph.h"

enum {
    BENCHMARK_ITERATIONS = 20,
    LINKS_KEPT = 8
};

typedef struct {
    nv_run *run;
    nv_run_observer observer;
} execution;

/* Ranks of `collective`, for the caller to free. */
static nv_indices surviving_ranks(const nv_collective *collective, const nv_indices *lost_gpus)
{
    nv_indices ranks = {0};
    for (uint32_t rank = 0; rank < collective->rank_count; rank++)
        if (!nv_indices_has(lost_gpus, collective->devices[rank]))
            NV_PUSH(ranks, rank);
    return ranks;
}

static bool add_on_ranks(const nv_run *run, const nv_collective *whole, const nv_indices *ranks,
                         nv_traffic *traffic, nv_error *error)
{
    size_t count = ranks->count;
    uint32_t *devices = NV_NEW(uint32_t, count);
    double *shares = whole->shares ? NV_NEW(double, count *count) : NULL;
    nv_collective part = *whole;
    part.devices = devices;
    part.rank_count = ranks->count;
    part.shares = shares;
    part.root = 0;
    for (uint32_t from = 0; from < count; from++) {
        size_t rank = ranks->items[from];
        devices[from] = whole->devices[rank];
        if (rank == whole->root)
            part.root = from;
        for (uint32_t to = 0; shares && to < count; to++)
            shares[from * count + to] = whole->shares[rank * whole->rank_count + ranks->items[to]];
    }
    bool ok = nv_traffic_add_wave(traffic, &(nv_wave){part, 1}, run->config->iterations, error);
    free(devices);
    free(shares);
    return ok;
}

/* A lost device that the collective cannot do without, or NV_NONE. */
static uint32_t essential_loss(const nv_collective *collective, const nv_indices *lost_gpus,
                               uint32_t survivors)
{
    for (uint32_t rank = 0; rank < collective->rank_count; rank++) {
        bool needed = collective->kind == NV_P2P || survivors == 0 ||
                      (nv_collectives[collective->kind].rooted && rank == collective->root);
        if (needed && nv_indices_has(lost_gpus, collective->devices[rank]))
            return collective->devices[rank];
    }
    return NV_NONE;
}

static bool add_collective(const nv_run *run, uint32_t index, const nv_indices *lost_gpus,
                           nv_traffic *traffic, nv_error *error)
{
    nv_collective collective = nv_run_collective(run, index);
    if (run->group_count > 1 || collective.msccl)
        return lost_gpus->count > 0
                   ? nv_fail(error, NV_JOB_FAILED, "%s was lost, and %s cannot be rebuilt without it",
                             nv_device_name(run->topology, lost_gpus->items[0]).text,
                             collective.msccl ? "the algorithm of --algo-file" : "a split into equal groups")
                   : nv_traffic_add_wave(traffic, &(nv_wave){collective, run->group_count},
                                         run->config->iterations, error);
    nv_indices ranks = surviving_ranks(&collective, lost_gpus);
    uint32_t missed = essential_loss(&collective, lost_gpus, ranks.count);
    bool ok = missed == NV_NONE
                  ? add_on_ranks(run, &collective, &ranks, traffic, error)
                  : nv_fail(error, NV_JOB_FAILED, "%s was lost, and %s cannot be rebuilt without it",
                            nv_device_name(run->topology, missed).text, nv_collective_names[collective.kind]);
    free(ranks.items);
    return ok;
}

static bool build(void *self, uint32_t index, const nv_indices *lost_gpus, nv_traffic *traffic,
                  nv_error *error)
{
    const nv_run *run = ((execution *)self)->run;
    return add_collective(run, index, lost_gpus, traffic, error) &&
           (!run->config->background || nv_traffic_add_open_loop(traffic, run->config->background, error));
}

static nv_outcome combined_outcome(const nv_collective *collective, const nv_row *sim)
{
    nv_outcome combined = {.algo = collective->algo, .proto = collective->proto, .wrong = -1};
    for (uint32_t i = 0; i < sim->outcomes.count; i++) {
        if (sim->outcomes.items[i].algo == NV_ALGO_AUTO) /* a barrier between the groups of a split */
            continue;
        const nv_outcome *outcome = &sim->outcomes.items[i];
        int64_t wrong = outcome->wrong < 0 ? -1 : outcome->wrong + NV_MAX(combined.wrong, 0);
        if (outcome->end_ps >= combined.end_ps)
            combined = *outcome;
        combined.wrong = wrong;
    }
    if (sim->failed)
        combined.wrong = -1;
    return combined;
}

/* nccl-tests puts no barrier between its iterations, so a chain's pipeline fills only once for them all. A
 * row of one iteration stands for the benchmark's usual number. Jobs pay the whole fill. */
static int64_t hidden_ps(const nv_run *run, const nv_outcome *outcome)
{
    int64_t iterations = run->config->iterations > 1 ? run->config->iterations : BENCHMARK_ITERATIONS;
    return outcome->overlap_ps - outcome->overlap_ps / iterations;
}

/* How long the mean group of a split waits for the slowest, over all iterations. Each iteration's outcomes
 * are those of its groups, and then that of a barrier. */
static double mean_wait_ps(const nv_run *run, const nv_outcomes *outcomes)
{
    uint32_t groups = run->group_count;
    double sum_ps = 0;
    for (uint32_t barrier = groups; groups > 1 && barrier < outcomes->count; barrier += groups + 1)
        for (uint32_t i = barrier - groups; i < barrier; i++)
            sum_ps += (double)(outcomes->items[barrier].end_ps - outcomes->items[i].end_ps);
    return sum_ps / groups;
}

static nv_run_row measure(const nv_run *run, uint32_t index, const nv_row *sim)
{
    uint32_t iterations = run->config->iterations;
    nv_run_row row = {.collective = nv_run_collective(run, index), .iterations = iterations, .sim = *sim};
    row.has_background = run->config->background != NULL;
    nv_collective_kind kind = row.collective.kind;
    nv_indices ranks = surviving_ranks(&row.collective, &sim->lost_gpus);
    row.rank_count = sim->failed ? row.collective.rank_count : ranks.count;
    free(ranks.items);
    row.size_bytes = nv_collective_size(kind, row.rank_count, row.collective.size_bytes);
    row.outcome = combined_outcome(&row.collective, sim);
    if (!sim->failed && sim->time_ps > 0) {
        int64_t saved_ps = hidden_ps(run, &row.outcome);
        row.outcome.end_ps -= saved_ps;
        row.slowest_us = (double)(sim->time_ps - saved_ps * iterations) / (double)(NV_US * iterations);
        row.time_us = row.slowest_us - mean_wait_ps(run, &sim->outcomes) / (double)(NV_US * iterations);
        row.algbw_gbs = (double)row.size_bytes / row.time_us / 1e3;
        row.busbw_gbs = row.algbw_gbs * nv_collective_bus_factor(kind, row.rank_count);
        if (kind == NV_HYPERCUBE) /* its algbw counts only what a rank receives */
            row.algbw_gbs = row.busbw_gbs;
    }
    return row;
}

static void drop_detail(nv_row *sim)
{
    free(sim->slices.items);
    sim->slices.items = NULL;
    sim->slices.count = sim->slices.capacity = 0;
    sim->links.count = sim->links.capacity = NV_MIN(sim->links.count, (uint32_t)LINKS_KEPT);
    sim->links.items = nv_realloc(sim->links.items, sim->links.count, sizeof *sim->links.items);
}

static bool check_row(const nv_run_row *row, nv_error *error)
{
    if (row->sim.failed)
        *error = nv_job_failure_error(&row->sim.failure);
    else if (row->outcome.wrong > 0)
        nv_fail(error, NV_SYSTEM_ERROR, "internal fault: it left the wrong data on some ranks");
    else
        return true;
    return nv_fail_in(error, "%s of %s", nv_collective_names[row->collective.kind],
                      nv_show_size(row->size_bytes).text);
}

static void warn_of_idle_registration(nv_run *run, const nv_run_row *row)
{
    nv_algo algo = row->outcome.algo;
    if (run->config->registration == NV_BUFFERS_REGISTERED)
        nv_strings_add_once(&run->warnings, "-R 1 has no effect here, unlike in nccl-tests: the copies that "
                                            "registered buffers save are still simulated");
    else if (run->config->registration == NV_BUFFERS_SYMMETRIC && algo != NV_ALGO_ONE_SHOT &&
             algo != NV_ALGO_TWO_SHOT)
        nv_strings_format_once(
            &run->warnings,
            "-R 2 has no effect on this %s: symmetric kernels run all_gather and sums of floats, "
            "in one NVLink domain, from NCCL 2.27, unless --algo or --proto says otherwise",
            nv_collective_names[row->collective.kind]);
}

static bool take_row(void *self, uint32_t index, nv_row *sim, nv_error *error)
{
    nv_run *run = ((execution *)self)->run;
    const nv_run_observer *observer = &((execution *)self)->observer;
    if (run->config->background &&
        !sim->failed) { /* the background's draining after the collective does not count */
        sim->time_ps = 0;
        for (uint32_t i = 0; i < sim->outcomes.count; i++)
            sim->time_ps = NV_MAX(sim->time_ps, sim->outcomes.items[i].end_ps);
    }
    NV_PUSH(run->rows, measure(run, index, sim));
    nv_run_row *row = &run->rows.items[run->rows.count - 1];
    if (run->config->sim.fidelity == NV_FIDELITY_AUTO && !sim->failed)
        nv_doubt_warn(&sim->doubt, &row->collective, &row->sim.warnings);
    nv_strings_add_new(&run->warnings, &row->sim.warnings);

    warn_of_idle_registration(run, row);

    bool ok = !observer->row_done || observer->row_done(observer->self, run, row, error);
    drop_detail(&row->sim);
    return ok && check_row(row, error);
}

bool nv_run_execute(nv_run *run, nv_run_observer observer, nv_error *error)
{
    execution state = {.run = run, .observer = observer};
    nv_batch batch = {.count = run->planned_rows,
                      .self = &state,
                      .build = build,
                      .take_row = take_row,
                      .warn_of_idle_settings = true,
                      .progress = observer.progress};
    return nv_simulate(run->topology, &run->config->sim, &batch, error);
}
