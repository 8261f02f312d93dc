/* Builds operation graphs, and schedules them when every duration is known. */
#include "workload/graph.h"

#include <assert.h>

const char *const nv_work_names[] = {"compute", "tensor",   "context",    "expert", "pipeline",
                                     "data",    "kv_cache", "checkpoint", "other",  NULL};

static size_t bytes_of_shares(const nv_collective *collective)
{
    return collective->shares ? sizeof *collective->shares * collective->rank_count * collective->rank_count
                              : 0;
}

void nv_wave_add_key(const nv_wave *wave, nv_text *key)
{
    const nv_collective *given = &wave->collective;
    uint64_t fields[] = {wave->group_count, given->kind,      given->rank_count,  given->size_bytes,
                         given->algo,       given->proto,     given->root,        given->read,
                         given->graph,      given->symmetric, given->gpu_reduces, (uintptr_t)given->msccl};
    nv_text_add_bytes(key, fields, sizeof fields);
    nv_text_add_bytes(key, &given->skew, sizeof given->skew);
    nv_text_add_bytes(key, &given->even_share, sizeof given->even_share);
    if (given->shares)
        nv_text_add_bytes(key, given->shares, bytes_of_shares(given));
}

uint32_t nv_job_graph_add_wave(nv_job_graph *graph, const nv_wave *wave)
{
    const nv_collective *given = &wave->collective;
    size_t device_bytes = (size_t)wave->group_count * given->rank_count * sizeof *given->devices;
    nv_text key = {0};
    nv_wave_add_key(wave, &key);
    nv_text_add_bytes(&key, given->devices, device_bytes);
    uint32_t number = nv_intern(&graph->wave_keys, key.chars, key.length);
    nv_text_free(&key);
    if (number == graph->waves.count) {
        nv_wave copy = *wave;
        copy.collective.devices = nv_copy(given->devices, device_bytes, 1);
        copy.collective.shares = given->shares ? nv_copy(given->shares, bytes_of_shares(given), 1) : NULL;
        NV_PUSH(graph->waves, copy);
        NV_PUSH(graph->first_uses, NV_NONE);
    }
    return number;
}

uint32_t nv_job_graph_add_operation(nv_job_graph *graph, nv_operation operation, const uint32_t *after,
                                    uint32_t count)
{
    operation.first_dependency = graph->dependencies.count;
    for (uint32_t i = 0; i < count; i++) {
        if (after[i] == NV_NONE)
            continue;
        assert(after[i] < graph->operations.count);
        NV_PUSH(graph->dependencies, after[i]);
    }
    operation.dependency_count = graph->dependencies.count - operation.first_dependency;
    if (operation.wave != NV_NONE && graph->first_uses.items[operation.wave] == NV_NONE)
        graph->first_uses.items[operation.wave] = graph->operations.count;
    NV_PUSH(graph->operations, operation);
    return graph->operations.count - 1;
}

void nv_job_graph_add_groups(nv_job_graph *graph, const nv_wave *wave, uint32_t after)
{
    nv_wave group = {wave->collective, 1};
    for (uint32_t i = 0; i < wave->group_count; i++, group.collective.devices += group.collective.rank_count)
        nv_job_graph_add_operation(graph, (nv_operation){.wave = nv_job_graph_add_wave(graph, &group)},
                                   &after, 1);
}

uint32_t nv_job_graph_add_barrier(nv_job_graph *graph, uint32_t count)
{
    nv_operation barrier = {
        .wave = NV_NONE, .first_dependency = graph->dependencies.count, .dependency_count = count};
    for (uint32_t i = graph->operations.count - count; i < graph->operations.count; i++)
        NV_PUSH(graph->dependencies, i);
    NV_PUSH(graph->operations, barrier);
    return graph->operations.count - 1;
}

void nv_job_graph_free(nv_job_graph *graph)
{
    for (uint32_t i = 0; i < graph->waves.count; i++) {
        free((void *)graph->waves.items[i].collective.devices);
        free((void *)graph->waves.items[i].collective.shares);
    }
    for (uint32_t i = 0; i < graph->stage_gpus.count; i++)
        free(graph->stage_gpus.items[i].items);
    free(graph->stage_gpus.items);
    free(graph->waves.items);
    free(graph->operations.items);
    free(graph->dependencies.items);
    free(graph->first_uses.items);
    nv_interner_free(&graph->wave_keys);
    *graph = (nv_job_graph){0};
}

int64_t nv_job_graph_schedule(const nv_job_graph *graph, const int64_t *durations_ps, int64_t *ends_ps)
{
    int64_t step_ps = 0;
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        ends_ps[i] = NV_MIN(nv_job_graph_start_ps(graph, i, ends_ps) + durations_ps[i], NV_NEVER);
        if (!graph->operations.items[i].background)
            step_ps = NV_MAX(step_ps, ends_ps[i]);
    }
    return step_ps;
}

bool nv_traffic_add_wave(nv_traffic *traffic, const nv_wave *wave, uint32_t repeats, nv_error *error)
{
    nv_job_graph graph = {0};
    for (uint32_t i = 0, last = NV_NONE; i < repeats; i++) {
        nv_job_graph_add_groups(&graph, wave, last);
        last = wave->group_count == 1 ? i : nv_job_graph_add_barrier(&graph, wave->group_count);
    }
    return nv_traffic_add_graph(traffic, &graph, NULL, error);
}
