#include "workload/graph.h"

#include "base/random.h"

#include <assert.h>
#include <string.h>

const char *const nv_work_names[] = {"compute", "tensor",     "expert", "pipeline",
                                     "data",    "checkpoint", "other",  NULL};

static size_t device_count(const nv_wave *wave)
{
    return (size_t)wave->group_count * wave->collective.rank_count;
}

static uint64_t hash_wave(const nv_wave *wave)
{
    uint64_t hash = nv_hash_more(wave->collective.kind, wave->collective.size_bytes);
    for (size_t i = 0; i < device_count(wave); i++)
        hash = nv_hash_more(hash, wave->collective.devices[i]);
    return hash;
}

static bool same_wave(const nv_wave *first, const nv_wave *second)
{
    const nv_collective *a = &first->collective, *b = &second->collective;
    return first->group_count == second->group_count && a->kind == b->kind &&
           a->rank_count == b->rank_count && a->size_bytes == b->size_bytes && a->algo == b->algo &&
           a->proto == b->proto && a->root == b->root && a->read == b->read && a->skew == b->skew &&
           memcmp(a->devices, b->devices, device_count(first) * sizeof *a->devices) == 0;
}

uint32_t nv_job_graph_add_wave(nv_job_graph *graph, const nv_wave *wave)
{
    assert(!wave->collective.shares);
    uint64_t key = hash_wave(wave);
    for (uint32_t found; (found = nv_map_get(&graph->waves_by_hash, key)) != NV_NONE; key++)
        if (same_wave(&graph->waves.items[found], wave))
            return found;

    nv_wave copy = *wave;
    copy.collective.devices = nv_copy(wave->collective.devices, device_count(wave), sizeof(uint32_t));
    nv_map_put(&graph->waves_by_hash, key, graph->waves.count);
    NV_PUSH(graph->waves, copy);
    return graph->waves.count - 1;
}

uint32_t nv_job_graph_add_task(nv_job_graph *graph, nv_task task, const uint32_t *after, uint32_t count)
{
    task.first_dependency = graph->dependencies.count;
    for (uint32_t i = 0; i < count; i++) {
        if (after[i] == NV_NONE)
            continue;
        assert(after[i] < graph->tasks.count);
        NV_PUSH(graph->dependencies, after[i]);
    }
    task.dependency_count = graph->dependencies.count - task.first_dependency;
    NV_PUSH(graph->tasks, task);
    return graph->tasks.count - 1;
}

void nv_job_graph_free(nv_job_graph *graph)
{
    for (uint32_t i = 0; i < graph->waves.count; i++)
        free((void *)graph->waves.items[i].collective.devices);
    free(graph->waves.items);
    free(graph->tasks.items);
    free(graph->dependencies.items);
    nv_map_free(&graph->waves_by_hash);
    *graph = (nv_job_graph){0};
}

int64_t nv_job_graph_schedule(const nv_job_graph *graph, const int64_t *durations_ps, int64_t *ends_ps)
{
    int64_t step_ps = 0;
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const nv_task *task = &graph->tasks.items[i];
        int64_t start_ps = 0;
        for (uint32_t k = 0; k < task->dependency_count; k++)
            start_ps = NV_MAX(start_ps, ends_ps[graph->dependencies.items[task->first_dependency + k]]);
        ends_ps[i] = NV_MIN(start_ps + durations_ps[i], NV_NEVER);
        if (!task->background)
            step_ps = NV_MAX(step_ps, ends_ps[i]);
    }
    return step_ps;
}

bool nv_wave_add_to_traffic(const nv_wave *wave, nv_traffic *traffic, uint32_t start, uint32_t *end,
                            nv_error *error)
{
    uint32_t *operations = NV_NEW(uint32_t, wave->group_count);
    nv_collective collective = wave->collective;
    bool ok = true;
    for (uint32_t group = 0; ok && group < wave->group_count; group++) {
        ok = nv_traffic_add_collective(traffic, &collective, &operations[group], error);
        if (ok && start != NV_NONE)
            nv_traffic_add_dependency(traffic, operations[group], start);
        collective.devices += collective.rank_count;
    }
    if (ok) {
        *end = nv_traffic_add_delay(traffic, 0);
        for (uint32_t group = 0; group < wave->group_count; group++)
            nv_traffic_add_dependency(traffic, *end, operations[group]);
    }
    free(operations);
    return ok;
}
