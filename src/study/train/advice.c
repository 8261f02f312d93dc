/* Warns of layouts that waste a step or do not fit, and of settings that have no effect in them. */
#include "base/units.h"
#include "study/train/step.h"

static void warn_of_memory(const nv_topology *topology, const nv_job *job, nv_training_step *step)
{
    const nv_memory_use *use = &step->memory;
    double capacity_bytes = nv_job_gpu_memory_bytes(topology, job);
    if (use->total_bytes <= capacity_bytes)
        return;
    nv_text text = {0};
    nv_text_add(&text, "the model does not fit in memory: a GPU needs %.1f GB (weights %.1f",
                use->total_bytes / 1e9, use->weights_bytes / 1e9);
    if (job->model.phase == NV_PHASE_TRAINING)
        nv_text_add(&text, " + gradients %.1f + optimizer %.1f", use->gradients_bytes / 1e9,
                    use->optimizer_bytes / 1e9);
    else
        nv_text_add(&text, " + KV cache %.1f", use->cache_bytes / 1e9);
    nv_text_add(&text, " + activations %.1f) and has %g; split it further", use->activations_bytes / 1e9,
                capacity_bytes / 1e9);
    nv_add_memory_advice(job, step->layout, &text);
    NV_PUSH(step->timing.warnings, text.chars);
}

static void warn_of_idle_settings(const nv_job *job, nv_training_step *step)
{
    nv_layout layout = step->layout;
    const struct {
        bool is_idle;
        const char *setting, *condition;
    } settings[] = {
        {job->model.expert_skew > 0 && layout.expert == 1, "model.expert_skew", "parallel.expert is 1"},
        {job->overlap_expert && layout.expert == 1, "parallel.overlap_expert", "parallel.expert is 1"},
        {job->dispatch == NV_DISPATCH_NODE && layout.expert == 1, "parallel.dispatch",
         "parallel.expert is 1"},
        {job->overlap_tensor && layout.tensor == 1, "parallel.overlap_tensor", "parallel.tensor is 1"},
        {job->layout.virtual_stages > 1 && layout.pipeline == 1, "parallel.virtual_stages",
         "parallel.pipeline is 1"},
        {job->overlap_weights && job->sharding == NV_SHARD_NONE, "parallel.overlap_weights",
         "parallel.sharding is none"},
    };
    nv_strings_add_all(&step->timing.warnings, &job->warnings);
    for (size_t i = 0; i < NV_COUNT(settings); i++)
        if (settings[i].is_idle)
            NV_PUSH(step->timing.warnings,
                    nv_format("%s has no effect while %s", settings[i].setting, settings[i].condition));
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
        bool leaves = operation != NV_NONE && graph->operations.items[operation].work == work &&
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

bool nv_step_simulate(const nv_topology *topology, const nv_job *job, nv_layout layout,
                      const nv_job_options *options, nv_training_step *step, nv_error *error)
{
    if (!nv_step_time(topology, job, layout, options, step, error))
        return false;
    if (!step->built)
        return true;
    warn_of_memory(topology, job, step);
    warn_of_idle_settings(job, step);
    nv_paths *paths = nv_paths_create(topology);
    bool ok =
        warn_of_leaving(paths, options, NV_WORK_TENSOR, step, error) &&
        (job->dispatch == NV_DISPATCH_NODE || warn_of_leaving(paths, options, NV_WORK_EXPERT, step, error));
    nv_paths_free(paths);
    return ok;
}
