/* Builds and times a step, splits its time by cause, and warns of layouts that waste it. */
#include "study/train/step.h"

#include "base/units.h"
#include "sim/faults/fault.h"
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
    for (nv_work work = NV_WORK_TENSOR; work < NV_WORK_COUNT; before_ps += step->exposed_ps[work++])
        step->exposed_ps[work] = reschedule(step, work, NULL) - before_ps;

    double busy_ps = 0;
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        busy_ps += (double)graph->operations.items[i].duration_ps;
        if (graph->operations.items[i].background)
            step->checkpoint_ps = step->timing.durations_ps[i];
    }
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
        const nv_link *link = &topology->links[slot / 2];
        nv_link_load load = step->timing.loads[slot];
        nv_tier_load *tier = &step->tiers[link->spec->kind];
        double utilisation = load.busy_ps / (double)span_ps;
        if (utilisation == 0)
            continue;
        tier->directions_used++;
        tier->hop_bytes += load.payload_bytes;
        tier->bytes +=
            nv_device_is_switch(topology->devices[link->ends[slot % 2]].kind) ? 0 : load.payload_bytes;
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
        memory_gb = fmin(memory_gb, topology->devices[job->gpus.items[i]].spec->memory_gb);
    return memory_gb * 1e9;
}

static void warn_of_layout(const nv_topology *topology, const nv_job *job, nv_training_step *step)
{
    const nv_memory_use *use = &step->memory;
    double capacity_bytes = nv_job_gpu_memory_bytes(topology, job);
    if (use->total_bytes > capacity_bytes)
        NV_PUSH(step->timing.warnings,
                nv_format("the model does not fit in memory: a GPU needs %.1f GB (weights %.1f + gradients "
                          "%.1f + optimizer %.1f + activations %.1f) and has %g; split it further, or set "
                          "parallel.shard_optimizer or compute.recompute",
                          use->total_bytes / 1e9, use->weights_bytes / 1e9, use->gradients_bytes / 1e9,
                          use->optimizer_bytes / 1e9, use->activations_bytes / 1e9, capacity_bytes / 1e9));
    if (job->model.expert_skew > 0 && step->layout.expert == 1)
        nv_strings_add(&step->timing.warnings, "model.expert_skew has no effect while parallel.expert is 1");
    if (nv_layout_gpus(step->layout) < job->gpus.count)
        NV_PUSH(step->timing.warnings,
                nv_format("the job uses only the first %u of %u GPUs; set parallel.data to auto to use all",
                          nv_layout_gpus(step->layout), job->gpus.count));
}

static bool leaves_domain(const nv_paths *paths, const nv_wave *wave)
{
    const uint32_t *devices = wave->collective.devices;
    uint32_t ranks = wave->collective.rank_count;
    for (uint32_t i = 0; i < ranks * wave->group_count; i++)
        if (nv_nvlink_domain(paths, devices[i]) != nv_nvlink_domain(paths, devices[i - i % ranks]))
            return true;
    return false;
}

/* Adds to `reference` the same collective on one group that stays in its first GPU's NVLink domain, cut down
 * to that domain if need be. NV_NONE if the GPU has no NVLink peer. */
static uint32_t add_wave_in_domain(const nv_paths *paths, const nv_wave *wave, nv_job_graph *reference)
{
    const nv_topology *topology = nv_paths_topology(paths);
    uint32_t domain = nv_nvlink_domain(paths, wave->collective.devices[0]), index = NV_NONE;
    nv_indices devices = {0};
    for (uint32_t i = 0; i < topology->gpu_count && devices.count < wave->collective.rank_count; i++)
        if (nv_nvlink_domain(paths, topology->gpus[i]) == domain)
            NV_PUSH(devices, topology->gpus[i]);
    if (devices.count > 1) {
        nv_wave inside = {wave->collective, 1};
        inside.collective.devices = devices.items;
        inside.collective.rank_count = devices.count;
        inside.collective.algo = NV_ALGO_AUTO;
        index = nv_job_graph_add_wave(reference, &inside);
    }
    free(devices.items);
    return index;
}

static void describe_leaving(nv_training_step *step, nv_work work, uint32_t operation,
                             const nv_job_graph *reference, const nv_job_timing *inside, int64_t cost_ps)
{
    const nv_collective *collective =
        &step->graph->waves.items[step->graph->operations.items[operation].wave].collective;
    nv_text text = {0};
    nv_text_add(&text,
                "%s-parallel groups of %u GPUs leave the NVLink domain, which costs %s (%.0f%% of the step): "
                "one %s takes %s",
                nv_work_names[work], collective->rank_count, nv_show_time(cost_ps).text,
                100.0 * (double)cost_ps / (double)step->timing.step_ps, nv_collective_names[collective->kind],
                nv_show_time(step->timing.durations_ps[operation]).text);
    if (reference->waves.count > 0)
        nv_text_add(
            &text,
            ", against %s on %u GPUs of one domain; lower parallel.%s, or put it first in placement.order",
            nv_show_time(inside->alone_ps[0]).text, reference->waves.items[0].collective.rank_count,
            nv_work_names[work]);
    else
        nv_text_add(&text, ", and its GPUs have no NVLink; lower parallel.%s", nv_work_names[work]);
    NV_PUSH(step->timing.warnings, text.chars);
}

/* The cost is what the step would save if those collectives took their time inside a domain. */
static bool warn_of_leaving(const nv_paths *paths, const nv_job_options *options, nv_work work,
                            nv_training_step *step, nv_error *error)
{
    const nv_job_graph *graph = step->graph;
    nv_job_graph reference = {0};
    uint32_t *stand_ins = NV_NEW(uint32_t, graph->waves.count), first = NV_NONE;
    int64_t *limits_ps = NV_NEW(int64_t, graph->waves.count);
    for (uint32_t wave = 0; wave < graph->waves.count; wave++) {
        uint32_t operation = graph->first_uses.items[wave];
        bool leaves = graph->operations.items[operation].work == work &&
                      leaves_domain(paths, &graph->waves.items[wave]);
        stand_ins[wave] = leaves ? add_wave_in_domain(paths, &graph->waves.items[wave], &reference) : NV_NONE;
        limits_ps[wave] = leaves ? 0 : NV_NEVER;
        first = leaves ? NV_MIN(first, operation) : first;
    }

    nv_job_options healthy = {.sim = options->sim};
    healthy.sim.faults = (nv_strings){0};
    nv_job_timing inside = {0};
    bool ok = first == NV_NONE || nv_job_time(nv_paths_topology(paths), &healthy, &reference, &inside, error);
    if (ok && first != NV_NONE) {
        for (uint32_t wave = 0; wave < graph->waves.count; wave++)
            if (stand_ins[wave] != NV_NONE)
                limits_ps[wave] = inside.alone_ps[stand_ins[wave]];
        describe_leaving(step, work, first, &reference, &inside,
                         step->timing.step_ps - nv_step_with_limits(step, limits_ps));
    }
    nv_job_timing_free(&inside);
    nv_job_graph_free(&reference);
    free(stand_ins);
    free(limits_ps);
    return ok;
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
            nv_job_build_step(job, step->layout, paths, step->built, error)) ||
           nv_fail_in(error, "%s", job->path);
}

bool nv_job_check(const nv_topology *topology, const nv_job *job, const nv_job_options *options,
                  nv_error *error)
{
    nv_training_step step = {.layout = job->layout};
    nv_paths *paths = nv_paths_create(topology);
    nv_traffic *traffic = nv_traffic_create(paths, NV_CHECK_OFF, 0);
    bool ok = build_graph(job, paths, &step, error) && nv_simulate_check(topology, &options->sim, error);
    for (uint32_t wave = 0; ok && wave < step.graph->waves.count; wave++) {
        uint32_t i = step.graph->first_uses.items[wave];
        ok = nv_traffic_add_wave(traffic, &step.graph->waves.items[wave], 1, error) ||
             nv_fail_in(error, step.built ? "%s: %s traffic" : "%s: operation '%s'", job->path,
                        step.built ? nv_work_names[step.graph->operations.items[i].work]
                                   : job->operation_names.items[i]);
    }
    nv_traffic_free(traffic);
    nv_paths_free(paths);
    nv_step_free(&step);
    return ok;
}

bool nv_step_simulate(const nv_topology *topology, const nv_job *job, nv_layout layout,
                      const nv_job_options *options, nv_training_step *step, nv_error *error)
{
    *step = (nv_training_step){.layout = layout};
    nv_paths *paths = nv_paths_create(topology);
    bool ok = build_graph(job, paths, step, error) &&
              nv_job_time(topology, options, step->graph, &step->timing, error);
    if (ok) {
        split_time(step);
        sum_tiers(topology, step);
    }
    if (ok && step->built) {
        double peak_flops = job->peak_tflops * nv_layout_gpus(step->layout) * (double)step->timing.step_ps;
        step->mfu = nv_model_step_flops(&job->model) / fmax(peak_flops, 1);
        step->memory = nv_layout_memory(job, step->layout);
        warn_of_layout(topology, job, step);
        ok = warn_of_leaving(paths, options, NV_WORK_TENSOR, step, error) &&
             warn_of_leaving(paths, options, NV_WORK_EXPERT, step, error);
    }
    nv_paths_free(paths);
    return ok;
}

void nv_step_free(nv_training_step *step)
{
    if (step->built)
        nv_job_graph_free(step->built);
    free(step->built);
    nv_job_timing_free(&step->timing);
    *step = (nv_training_step){0};
}
