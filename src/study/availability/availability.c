/* Runs the histories of a study: as asked, at other checkpoint intervals, and without each layer. */
#include "study/availability/availability.h"

#include "base/limits.h"
#include "base/units.h"
#include "study/availability/history.h"
#include "study/availability/sick.h"

#include <math.h>

const char *const nv_hazard_names[] = {
    "gpu",        "host", "software", "nic",  "network_link", "network_switch", "nvswitch",
    "controller", "link", "lane",     "flap", "burst",        "bit_error",      "job"};
const char *const nv_loss_names[] = {"checkpoints", "lost_work",       "restarts",   "pauses",
                                     "maintenance", "degraded_fabric", "fewer_gpus", "waiting"};

#define PILOT_ROLLBACKS 1e4 /* enough to know the mean time between them to 1% */
#define PILOT_FAULTS 2e5    /* where they are rare among the faults */
#define MIN_INTERVAL_S 1.0

enum {
    MIN_AUTO_RUNS = 20,
    MAX_AUTO_RUNS = 10000,
    AUTO_ROLLBACKS = 1000
};

double nv_best_interval_s(double mtbf_s, double checkpoint_cost_s)
{
    /* With x = T / M, the optimum solves -x - ln(1 - x) = C / M, whose left side rises from 0. */
    double low = 0, high = 1;
    for (int i = 0; i < 60; i++) {
        double x = (low + high) / 2;
        *(-x - log1p(-x) < checkpoint_cost_s / mtbf_s ? &low : &high) = x;
    }
    return high * mtbf_s;
}

double nv_daly_interval_s(double mtbf_s, double checkpoint_cost_s)
{
    double x = checkpoint_cost_s / (2 * mtbf_s);
    if (x >= 1 || isinf(mtbf_s))
        return mtbf_s;
    return sqrt(2 * checkpoint_cost_s * mtbf_s) * (1 + sqrt(x) / 3 + x / 9) - checkpoint_cost_s;
}

static uint32_t least_runs(const nv_availability_plan *plan)
{
    return plan->runs > 0 ? plan->runs : MIN_AUTO_RUNS;
}

static double expected_faults(const nv_scenario *scenario)
{
    return scenario->total_rate * scenario->plan->days * NV_DAY_S * least_runs(scenario->plan);
}

static uint32_t choose_runs(const nv_scenario *scenario)
{
    double length_s = scenario->plan->days * NV_DAY_S;
    double wanted = ceil(AUTO_ROLLBACKS * scenario->mtbf_s / length_s);
    double affordable = PILOT_FAULTS / (scenario->total_rate * length_s);
    return (uint32_t)fmax(fmin(fmin(wanted, affordable), MAX_AUTO_RUNS), MIN_AUTO_RUNS);
}

static bool check_scenario(const nv_scenario *scenario, nv_error *error)
{
    if (expected_faults(scenario) <= NV_MAX_STUDY_FAULTS)
        return true;
    nv_hazard commonest = 0;
    for (nv_hazard hazard = 1; hazard < NV_HAZARD_COUNT; hazard++)
        commonest = scenario->rates[hazard] > scenario->rates[commonest] ? hazard : commonest;
    return nv_fail(error, NV_BAD_INPUT,
                   "%u runs x %g days x %.3g faults a day (mostly of the kind '%s') = %.3g faults, above the "
                   "limit of %.0f; lower --days or --runs, or make those faults rarer",
                   least_runs(scenario->plan), scenario->plan->days, scenario->total_rate * NV_DAY_S,
                   nv_hazard_names[commonest], expected_faults(scenario), (double)NV_MAX_STUDY_FAULTS);
}

bool nv_availability_check(const nv_topology *topology, const nv_availability_plan *plan, nv_error *error)
{
    nv_inventory inventory;
    nv_inventory_take(topology, &inventory);
    nv_scenario scenario = nv_scenario_make(&inventory, plan, nv_scenario_layers(topology, plan->predictive));
    nv_inventory_free(&inventory);
    return check_scenario(&scenario, error);
}

/* Simulates the steady bit errors, and finds the time between rollbacks from a long history of its own. */
static bool prepare_scenario(nv_scenario *scenario, nv_damage *damage, nv_error *error)
{
    if (scenario->plan->job_mtbf_s > 0) {
        scenario->mtbf_s = scenario->plan->job_mtbf_s;
        return true;
    }
    if (scenario->recovery.on[NV_LAYER_ARQ] &&
        !nv_damage_error_slowdown(damage, !scenario->recovery.on[NV_LAYER_FEC], &scenario->error_slowdown,
                                  error))
        return false;
    if (scenario->total_rate == 0)
        return true;

    /* With a spare for every failure, the job is exposed all the time. */
    nv_availability_plan plan = *scenario->plan;
    plan.spares = UINT32_MAX / 2;
    nv_scenario exposed = *scenario;
    exposed.sick_speed = 1;
    exposed.plan = &plan;
    nv_history pilot = {.number = UINT64_MAX,
                        .length_s = fmin(PILOT_FAULTS / scenario->total_rate, 1e15),
                        .enough_rollbacks = PILOT_ROLLBACKS};
    if (!nv_history_run(&exposed, damage, &pilot, error))
        return false;
    scenario->mtbf_s = pilot.rollbacks > 0 ? pilot.length_s / pilot.rollbacks : INFINITY;
    return true;
}

/* A job that never rolls back needs no checkpoint before its end. */
static double best_interval_s(const nv_scenario *scenario)
{
    const nv_availability_plan *plan = scenario->plan;
    if (isinf(scenario->mtbf_s))
        return plan->days * NV_DAY_S;
    return fmax(round(nv_best_interval_s(scenario->mtbf_s, plan->checkpoint_cost_s)), MIN_INTERVAL_S);
}

static void add_to_means(nv_availability_means *means, const nv_history *history, uint32_t runs)
{
    const nv_job_clock *clock = &history->clocks[0];
    nv_sample_add(&means->goodput, nv_job_clock_goodput(clock));
    means->rollbacks += history->rollbacks / runs;
    for (int loss = 0; loss < NV_LOSS_COUNT; loss++)
        means->lost_s[loss] += clock->lost_s[loss] / runs;
    for (int hazard = 0; hazard < NV_HAZARD_COUNT; hazard++) {
        means->lost_by_hazard_s[hazard] += clock->lost_by_hazard_s[hazard] / runs;
        for (int layer = 0; layer < NV_LAYER_COUNT; layer++)
            means->faults[hazard][layer] += history->faults[hazard][layer] / runs;
    }
}

/* The study itself, with a clock for the interval in use and one for each point of the curve. */
static bool run_study(const nv_scenario *scenario, nv_damage *damage, nv_availability *result,
                      double *goodputs, nv_error *error)
{
    const nv_availability_plan *plan = scenario->plan;
    result->mtbf_s = scenario->mtbf_s;
    result->best_interval_s = best_interval_s(scenario);
    result->daly_interval_s = nv_daly_interval_s(scenario->mtbf_s, plan->checkpoint_cost_s);
    result->interval_s = plan->interval_s > 0 ? plan->interval_s : result->best_interval_s;
    for (int i = 0; i < NV_INTERVAL_POINTS; i++)
        result->intervals[i].interval_s =
            result->best_interval_s * exp2((2 * i + 1 - NV_INTERVAL_POINTS) / 4.0);

    for (uint32_t run = 0; run < plan->runs; run++) {
        nv_job_clock clocks[1 + NV_INTERVAL_POINTS] = {nv_job_clock_start(plan, result->interval_s)};
        for (int i = 0; i < NV_INTERVAL_POINTS; i++)
            clocks[1 + i] = nv_job_clock_start(plan, result->intervals[i].interval_s);
        nv_history history = {run, plan->days * NV_DAY_S, clocks, .clock_count = NV_COUNT(clocks)};
        if (!nv_history_run(scenario, damage, &history, error))
            return false;
        add_to_means(&result->means, &history, plan->runs);
        goodputs[run] = nv_job_clock_goodput(&clocks[0]);
        for (int i = 0; i < NV_INTERVAL_POINTS; i++)
            nv_sample_add(&result->intervals[i].goodput, nv_job_clock_goodput(&clocks[1 + i]));
        nv_progress_report(plan->progress, 0.5 * (run + 1) / plan->runs);
    }
    return true;
}

/* The optimum is flat, so the study's interval stays unless the best one has moved far. Runs with one
 * interval differ only by what the layer did. */
static double interval_without_layer_s(const nv_scenario *scenario, const nv_availability *result)
{
    double best_s = best_interval_s(scenario);
    bool moved = scenario->plan->interval_s == 0 && best_s < 0.8 * result->interval_s;
    return moved ? best_s : result->interval_s;
}

static bool run_without_layer(nv_scenario *scenario, nv_damage *damage, const double *goodputs,
                              const nv_availability *result, nv_layer_result *layer, nv_error *error)
{
    const nv_availability_plan *plan = scenario->plan;
    if (!check_scenario(scenario, error) || !prepare_scenario(scenario, damage, error))
        return false;
    double interval_s = interval_without_layer_s(scenario, result);
    for (uint32_t run = 0; run < plan->runs; run++) {
        nv_job_clock clock = nv_job_clock_start(plan, interval_s);
        nv_history history = {run, plan->days * NV_DAY_S, &clock, .clock_count = 1};
        if (!nv_history_run(scenario, damage, &history, error))
            return false;
        nv_sample_add(&layer->goodput, nv_job_clock_goodput(&clock));
        nv_sample_add(&layer->gain, goodputs[run] - nv_job_clock_goodput(&clock));
        layer->rollbacks += history.rollbacks / plan->runs;
    }
    return true;
}

/* A layer whose absence is beyond the limits is left out with a warning: the study itself still stands. */
static bool run_layers(const nv_scenario *study, nv_damage *damage, const double *goodputs,
                       nv_availability *result, nv_error *error)
{
    const nv_availability_plan *plan = study->plan;
    for (nv_recovery_layer off = 0; plan->job_mtbf_s == 0 && off < NV_LAYER_COUNT; off++) {
        nv_layer_result *layer = &result->layers[off];
        layer->enabled = study->recovery.on[off];
        if (!layer->enabled)
            continue;
        nv_recovery without = study->recovery;
        without.on[off] = false;
        nv_scenario scenario = nv_scenario_make(study->inventory, plan, without);
        scenario.sick_speed = study->sick_speed;
        nv_error why = {0};
        layer->simulated = run_without_layer(&scenario, damage, goodputs, result, layer, &why);
        if (!layer->simulated && why.status != NV_BAD_INPUT) {
            *error = why;
            return false;
        }
        if (!layer->simulated)
            NV_PUSH(result->warnings,
                    nv_format("goodput without %s is left out: %s", nv_layer_names[off], why.message));
        nv_progress_report(plan->progress, 0.5 + 0.5 * (off + 1) / NV_LAYER_COUNT);
    }
    return true;
}

/* The same histories with the sick parts drained at once, and with none sick. */
static bool run_drained(const nv_scenario *study, nv_damage *damage, const double *goodputs,
                        nv_availability *result, nv_error *error)
{
    const nv_availability_plan *plan = study->plan;
    nv_sick_parts parts = nv_sick_parts_find(study->inventory, &plan->sick);
    nv_drain_result *drain = &result->drain;
    *drain = (nv_drain_result){study->sick_speed, parts.nodes.count,
                               .shared_parts = parts.switches.count + parts.links.count};
    nv_scenario scenario = *study;
    scenario.sick_speed = 1;
    bool ok = true;
    for (uint32_t i = 0; ok && i < 2 * plan->runs; i++) {
        uint32_t run = i / 2;
        scenario.drained = i % 2 == 0 ? &parts : NULL;
        nv_job_clock clock = nv_job_clock_start(plan, result->interval_s);
        nv_history history = {run, plan->days * NV_DAY_S, &clock, .clock_count = 1};
        ok = nv_history_run(&scenario, damage, &history, error);
        nv_sample_add(scenario.drained ? &drain->goodput : &drain->healthy_goodput,
                      nv_job_clock_goodput(&clock));
        if (scenario.drained)
            nv_sample_add(&drain->gain, nv_job_clock_goodput(&clock) - goodputs[run]);
    }
    nv_sick_parts_free(&parts);
    return ok;
}

static void warn_of_few_rollbacks(const nv_availability_plan *plan, nv_availability *result)
{
    double expected = plan->runs * plan->days * NV_DAY_S / result->mtbf_s;
    if (expected > 0 && expected < 30)
        NV_PUSH(result->warnings,
                nv_format("a rollback comes every %s, so the runs expect only %.1f in all and the confidence "
                          "interval is unreliable; raise --days or --runs",
                          nv_show_long_time(result->mtbf_s).text, expected));
}

bool nv_availability_simulate(const nv_topology *topology, const nv_availability_plan *plan,
                              nv_availability *result, nv_error *error)
{
    *result = (nv_availability){0};
    nv_inventory inventory;
    nv_inventory_take(topology, &inventory);
    nv_damage *damage = nv_damage_create(&inventory, plan->seed);
    nv_availability_plan settled = *plan;
    nv_scenario study =
        nv_scenario_make(&inventory, &settled, nv_scenario_layers(topology, plan->predictive));
    bool ok = check_scenario(&study, error) && prepare_scenario(&study, damage, error) &&
              (plan->sick.count == 0 || nv_sick_speed(&inventory, plan, &study.sick_speed, error));

    result->runs = settled.runs = plan->runs > 0 ? plan->runs : choose_runs(&study);
    double *goodputs = NV_NEW(double, settled.runs);
    ok = ok && run_study(&study, damage, result, goodputs, error) &&
         run_layers(&study, damage, goodputs, result, error) &&
         (plan->sick.count == 0 || run_drained(&study, damage, goodputs, result, error));
    if (ok)
        warn_of_few_rollbacks(&settled, result);
    result->fabric_simulations = nv_damage_simulations(damage);
    free(goodputs);
    nv_damage_free(damage);
    nv_inventory_free(&inventory);
    return ok;
}
