/* Lists the layouts that divide a job, and simulates them in worker processes. */
#include "study/train/ranking.h"

#include "base/workers.h"

#include <string.h>

static int compare_layouts(const void *first, const void *second)
{
    const nv_ranked_layout *a = first, *b = second;
    return NV_ORDER_BY(NV_COMPARE(a->status, b->status), NV_COMPARE(a->step_ps, b->step_ps),
                       NV_COMPARE(a->layout.tensor, b->layout.tensor),
                       NV_COMPARE(a->layout.pipeline, b->layout.pipeline),
                       NV_COMPARE(a->layout.expert, b->layout.expert));
}

/* A pipeline with too few layers for the job's virtual stages gets as many as it can fill. */
static void add_expert_degrees(const nv_job *job, uint32_t tensor, uint32_t pipeline, double capacity_bytes,
                               nv_ranking *ranking)
{
    uint32_t data = job->gpus.count / job->layout.context / tensor / pipeline;
    for (uint32_t expert = 1; expert <= NV_MIN(data, job->model.experts); expert++) {
        nv_layout layout = job->layout;
        layout.tensor = tensor;
        layout.pipeline = pipeline;
        layout.data = data;
        layout.expert = expert;
        layout.virtual_stages =
            NV_MAX(NV_MIN(layout.virtual_stages, nv_layout_most_chunks(&job->model) / pipeline), 1);
        if (data % expert != 0 || !nv_layout_resolve(job, &layout, &(nv_error){0}))
            continue;
        double memory_bytes = nv_layout_memory(job, layout).total_bytes;
        nv_layout_status status = memory_bytes > capacity_bytes ? NV_LAYOUT_TOO_BIG : NV_LAYOUT_OK;
        NV_PUSH(*ranking,
                (nv_ranked_layout){.layout = layout, .status = status, .memory_bytes = memory_bytes});
    }
}

static bool check_memory(const nv_job *job, const nv_ranking *ranking, double capacity_bytes, nv_error *error)
{
    const nv_ranked_layout *least = ranking->items;
    for (uint32_t i = 1; i < ranking->count; i++)
        if (ranking->items[i].memory_bytes < least->memory_bytes)
            least = &ranking->items[i];
    if (least->memory_bytes <= capacity_bytes)
        return true;
    nv_text advice = {0};
    nv_add_memory_advice(job, least->layout, &advice);
    nv_fail(
        error, NV_BAD_INPUT,
        "%s: no layout on %u GPUs fits in memory: the smallest needs %.1f GB of a GPU's %g; use more GPUs%s",
        job->path, job->gpus.count, least->memory_bytes / 1e9, capacity_bytes / 1e9, nv_text_get(&advice));
    nv_text_free(&advice);
    return false;
}

bool nv_list_layouts(const nv_topology *topology, const nv_job *job, nv_ranking *ranking, nv_error *error)
{
    if (nv_job_lists_operations(job))
        return nv_fail(error, NV_BAD_INPUT, "%s lists its operations, so it has no layouts to rank",
                       job->path);
    uint32_t gpus = job->gpus.count / job->layout.context;
    double capacity_bytes = nv_job_gpu_memory_bytes(topology, job);
    for (uint32_t tensor = 1; tensor <= gpus; tensor++)
        for (uint32_t pipeline = 1; gpus % tensor == 0 && pipeline <= gpus / tensor; pipeline++)
            if (gpus / tensor % pipeline == 0)
                add_expert_degrees(job, tensor, pipeline, capacity_bytes, ranking);

    if (ranking->count == 0)
        return nv_fail(
            error, NV_BAD_INPUT,
            "%s: no tensor x pipeline x context %u x data = %u has tensor dividing hidden %u and the heads, "
            "pipeline "
            "within %u layers, and data x micro_batch %u dividing batch %u; change the batch or the GPUs",
            job->path, job->layout.context, job->gpus.count, job->model.hidden, job->model.layers,
            NV_MAX(job->layout.micro_batch, 1), job->model.batch);
    return check_memory(job, ranking, capacity_bytes, error);
}

typedef struct {
    const nv_topology *topology;
    const nv_job *job;
    const nv_job_options *options;
    nv_ranking *ranking;
    uint32_t count, done;
    nv_error first_failure;
} ranker;

static bool try_layout(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    (void)worker;
    const ranker *state = self;
    nv_job_options options = {.sim = state->options->sim, .exhaustive = state->options->exhaustive};
    options.sim.jobs = 1;
    nv_ranked_layout entry = state->ranking->items[index];
    nv_training_step step;
    bool ok = nv_step_time(state->topology, state->job, entry.layout, &options, &step, error);
    entry.step_ps = step.timing.step_ps;
    entry.bubble_ps = step.bubble_ps;
    entry.exposed_ps = nv_step_exposed_ps(&step);
    entry.mfu = step.mfu;
    nv_text_add_bytes(output, &entry, sizeof entry);
    nv_step_free(&step);
    return ok;
}

static bool count_done(ranker *state)
{
    state->done++;
    nv_progress_report(state->options->progress, (double)state->done / state->count);
    return true;
}

static bool take_layout(void *self, uint32_t index, const nv_text *output, nv_error *error)
{
    (void)error;
    ranker *state = self;
    memcpy(&state->ranking->items[index], output->chars, sizeof(nv_ranked_layout));
    return count_done(state);
}

static bool take_failure(void *self, uint32_t index, nv_error *error)
{
    ranker *state = self;
    state->ranking->items[index].status = NV_LAYOUT_FAILED;
    if (state->first_failure.status == NV_OK)
        state->first_failure = *error;
    if (error->status == NV_SYSTEM_ERROR)
        return false;
    *error = (nv_error){0};
    return count_done(state);
}

bool nv_rank_layouts(const nv_topology *topology, const nv_job *job, const nv_job_options *options,
                     nv_ranking *ranking, nv_error *error)
{
    ranker state = {.topology = topology, .job = job, .options = options, .ranking = ranking};
    qsort(ranking->items, ranking->count, sizeof *ranking->items, compare_layouts);
    while (state.count < ranking->count && ranking->items[state.count].status == NV_LAYOUT_OK)
        state.count++;
    nv_tasks tasks = {.count = state.count,
                      .jobs = options->sim.jobs,
                      .in_order = true,
                      .self = &state,
                      .work = try_layout,
                      .take_output = take_layout,
                      .take_failure = take_failure};
    if (!nv_workers_run(&tasks, error))
        return false;
    qsort(ranking->items, ranking->count, sizeof *ranking->items, compare_layouts);
    if (ranking->items[0].status != NV_LAYOUT_OK)
        *error = state.first_failure;
    return ranking->items[0].status == NV_LAYOUT_OK;
}
