/* Colours each operation by what it does and by the colours of those that it waits for. */
#include "workload/graph_twins.h"

#include "base/random.h"

#include <assert.h>

static uint64_t *colour_operations(const nv_job_graph *graph, const uint64_t *wave_colours)
{
    uint64_t *colours = NV_NEW(uint64_t, graph->operations.count);
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        const nv_operation *operation = &graph->operations.items[i];
        uint64_t before = 0;
        for (uint32_t k = 0; k < operation->dependency_count; k++)
            before += colours[graph->dependencies.items[operation->first_dependency + k]];
        colours[i] = operation->wave == NV_NONE ? nv_hash_more(before + 1, (uint64_t)operation->duration_ps)
                                                : nv_hash_more(before, wave_colours[operation->wave]);
    }
    return colours;
}

void nv_job_graph_colour_waves(void *graph, uint64_t *wave_colours)
{
    const nv_job_graph *job = graph;
    uint64_t *colours = colour_operations(job, wave_colours);
    for (uint32_t i = 0; i < job->operations.count; i++)
        if (job->operations.items[i].wave != NV_NONE)
            wave_colours[job->operations.items[i].wave] += colours[i];
    free(colours);
}

uint32_t *nv_job_graph_twins(const nv_job_graph *graph, const uint32_t *wave_twins)
{
    uint64_t *wave_colours = NV_NEW(uint64_t, graph->waves.count);
    for (uint32_t wave = 0; wave < graph->waves.count; wave++)
        wave_colours[wave] = wave_twins[wave];
    uint64_t *colours = colour_operations(graph, wave_colours);
    uint32_t *twins = NV_NEW(uint32_t, graph->operations.count);
    nv_map by_colour = {0};
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        uint32_t wave = graph->operations.items[i].wave;
        twins[i] = wave == NV_NONE || wave_twins[wave] == wave ? i : NV_NONE;
        if (wave != NV_NONE && twins[i] == i)
            nv_map_put(&by_colour, colours[i], i);
    }
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        if (twins[i] == NV_NONE)
            twins[i] = nv_map_get(&by_colour, colours[i]);
        assert(twins[i] != NV_NONE);
    }
    nv_map_free(&by_colour);
    free(colours);
    free(wave_colours);
    return twins;
}
