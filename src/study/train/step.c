/* Builds and times a step, and splits its time by cause. */
#include "study/train/step.h"

#include "collective/planner.h"
#include "topology/parameters.h"
#include "workload/training/step.h"

#include <math.h>

/* The step's time if operations of kinds after `last` took no time, and none took longer than its wave's
 * entry in `limits_ps`, which may be NULL. */
static int64_t reschedule(const nv_training_step *step, nv_work last, const int64_t *limits_ps)
{
    const nv_job_graph *graph = step->graph;
    int64_t *times_ps = NV_NEW(int64_t, graph->operations.count);
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        const nv_operation *operation = &graph->operations.items[i];
        int64_t limit_ps = limits_ps && operation->wave != NV_NONE ? limits_ps[operation->wave] : NV_NEVER;
        times_ps[i] = operation->work > last ? 0 : NV_MIN(step->timing.durations_ps[i], limit_ps);
    }
    int64_t step_ps = nv_job_graph_schedule(graph, times_ps, times_ps);
    free(times_ps);
    return step_ps;
}

int64_t nv_step_with_limits(const nv_training_step *step, const int64_t *limits_ps)
{
    return reschedule(step, NV_WORK_COUNT, limits_ps);
}

static void split_time(nv_training_step *step)
{
    const nv_job_graph *graph = step->graph;
    int64_t before_ps = step->compute_ps = reschedule(step, NV_WORK_COMPUTE, NULL);
    bool occurs[NV_WORK_COUNT] = {false};
    double busy_ps = 0;
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        occurs[graph->operations.items[i].work] = true;
        if (graph->operations.items[i].wave == NV_NONE)
            busy_ps += (double)step->timing.durations_ps[i];
        if (graph->operations.items[i].background)
            step->checkpoint_ps = step->timing.durations_ps[i];
    }
    for (nv_work work = NV_WORK_TENSOR; work < NV_WORK_COUNT; before_ps += step->exposed_ps[work++])
        step->exposed_ps[work] = occurs[work] ? reschedule(step, work, NULL) - before_ps : 0;
    if (step->built) {
        step->bubble_ps = step->compute_ps - nv_round_ps(busy_ps / step->layout.pipeline);
        step->compute_ps -= step->bubble_ps;
    }
}

int64_t nv_step_exposed_ps(const nv_training_step *step)
{
    return step->timing.step_ps - step->compute_ps - step->bubble_ps;
}

static void sum_tiers(const nv_topology *topology, nv_training_step *step)
{
    int64_t span_ps = 1;
    for (uint32_t i = 0; i < step->graph->operations.count; i++)
        span_ps = NV_MAX(span_ps, step->timing.ends_ps[i]);

    for (uint32_t slot = 0; slot < 2 * topology->link_count; slot++) {
        nv_link link = nv_link_at(topology, slot / 2);
        nv_link_load load = step->timing.loads[slot];
        nv_tier_load *tier = &step->tiers[link.spec->kind];
        double utilisation = load.busy_ps / (double)span_ps;
        if (utilisation == 0)
            continue;
        tier->directions_used++;
        tier->hop_bytes += load.payload_bytes;
        tier->bytes +=
            nv_device_is_switch(nv_device_at(topology, link.ends[slot % 2]).kind) ? 0 : load.payload_bytes;
        tier->mean_utilisation += (utilisation - tier->mean_utilisation) / tier->directions_used;
        if (utilisation > tier->peak_utilisation) {
            tier->peak_utilisation = utilisation;
            tier->busiest_link = slot / 2;
        }
    }
}

double nv_job_gpu_memory_bytes(const nv_topology *topology, const nv_job *job)
{
    double memory_gb = INFINITY;
    for (uint32_t i = 0; i < job->gpus.count; i++)
        memory_gb = fmin(memory_gb, nv_device_at(topology, job->gpus.items[i]).spec->memory_gb);
    return memory_gb * 1e9;
}

static bool build_graph(const nv_job *job, nv_paths *paths, nv_training_step *step, nv_error *error)
{
    if (nv_job_lists_operations(job)) {
        step->layout = (nv_layout){0};
        step->graph = &job->graph;
        return true;
    }
    step->graph = step->built = NV_NEW(nv_job_graph, 1);
    return (nv_layout_resolve(job, &step->layout, error) &&
            nv_job_build_step(job, step->layout, paths, step->built, step->cost_ps, error)) ||
           nv_fail_in(error, "%s", job->path);
}

bool nv_job_check(const nv_topology *topology, const nv_job *job, const nv_job_options *options,
                  nv_error *error)
{
    nv_training_step step = {.layout = job->layout};
    nv_paths *paths = nv_paths_create(topology);
    nv_planner planner = {.paths = paths};
    bool ok = build_graph(job, paths, &step, error) && nv_simulate_check(topology, &options->sim, error);
    for (uint32_t wave = 0; ok && wave < step.graph->waves.count; wave++) {
        uint32_t i = step.graph->first_uses.items[wave];
        if (i == NV_NONE)
            continue;
        nv_plan plan = {0};
        ok = nv_planner_plan(&planner, step.graph->waves.items[wave].collective, &plan, error) ||
             nv_fail_in(error, step.built ? "%s: %s traffic" : "%s: operation '%s'", job->path,
                        step.built ? nv_work_names[step.graph->operations.items[i].work]
                                   : job->operation_names.items[i]);
        if (ok)
            nv_plan_free(&plan);
    }
    nv_planner_free(&planner);
    nv_paths_free(paths);
    nv_step_free(&step);
    return ok;
}

bool nv_step_time(const nv_topology *topology, const nv_job *job, nv_layout layout,
                  const nv_job_options *options, nv_training_step *step, nv_error *error)
{
    *step = (nv_training_step){.layout = layout};
    nv_paths *paths = nv_paths_create(topology);
    nv_job_options own = *options;
    own.never_estimates |= nv_job_lists_operations(job) && options->effort == 0;
    bool built = build_graph(job, paths, step, error);
    nv_paths_free(paths);
    if (!built || !nv_job_time(topology, &own, step->graph, &step->timing, error))
        return false;
    split_time(step);
    sum_tiers(topology, step);
    if (step->built) {
        /* An operation a picosecond is 1 TFLOP/s. */
        step->tflops_per_gpu = nv_model_step_flops(&job->model) / nv_layout_gpus(step->layout) /
                               fmax((double)step->timing.step_ps, 1);
        step->mfu = step->tflops_per_gpu / nv_job_pace(topology, job).peak_tflops;
        step->memory = nv_layout_memory(job, step->layout);
    }
    return true;
}

void nv_step_warn_of_idle_settings(const nv_topology *topology, nv_training_step *step)
{
    bool *used = NV_NEW(bool, topology->link_count);
    for (uint32_t slot = 0; slot < 2 * topology->link_count; slot++)
        used[slot / 2] |= step->timing.loads[slot].busy_ps > 0;
    nv_topology_idle_settings(topology, used, &step->timing.warnings);
    free(used);
}

void nv_step_free(nv_training_step *step)
{
    if (step->built)
        nv_job_graph_free(step->built);
    free(step->built);
    nv_job_timing_free(&step->timing);
    *step = (nv_training_step){0};
}
