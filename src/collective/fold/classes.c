/* Refines the colours of plans and of thread blocks in turn, until neither splits the other. */
#include "collective/fold/classes.h"

#include "base/partition.h"

#include <math.h>

/* Loads that differ by less than about this share are mostly taken as equal. */
static const double LOAD_RESOLUTION = 0.02;

static uint64_t plan_colour(const nv_program *program)
{
    const nv_plan *plan = program->plan;
    const nv_collective *collective = &plan->collective;
    uint64_t fields[] = {collective->kind,    collective->rank_count,   collective->size_bytes,
                         collective->algo,    collective->proto,        plan->channels,
                         plan->slots,         (uint64_t)plan->setup_ps, nv_plan_loops(plan),
                         program->step_period};
    uint64_t colour = 0;
    for (size_t i = 0; i < NV_COUNT(fields); i++)
        colour = nv_hash_more(colour, fields[i]);
    return colour;
}

/* `loads_bytes` is by resource, and is zero before and after. */
static void colour_by_routes(nv_whole_job *job, uint32_t plan, double *loads_bytes)
{
    const nv_survey *survey = &job->survey;
    const nv_planned_connections *connections = &job->programs[plan]->connections;
    nv_job_offsets first = job->offsets[plan];
    for (uint32_t i = 0; i < connections->count; i++)
        if (!connections->items[i].carries_requests)
            NV_EACH_STAGE (stage, survey, first.connection + i)
                loads_bytes[stage->resource] +=
                    (double)job->pipes[first.pipe + connections->items[i].pipe].bytes;
    for (uint32_t i = 0; i < connections->count; i++) {
        uint64_t colour = survey->diverted[first.connection + i] ? nv_hash_more(3, first.connection + i)
                                                                 : connections->items[i].engine;
        double busiest_ns = 0;
        NV_EACH_STAGE (stage, survey, first.connection + i) {
            const nv_resource *resource = &survey->resources[stage->resource];
            colour = nv_hash_more(colour, resource->colour);
            busiest_ns = fmax(busiest_ns, loads_bytes[stage->resource] / (double)resource->rate_gbs);
        }
        job->pipes[first.pipe + connections->items[i].pipe].colour +=
            nv_colour_with_number(colour, round(log(busiest_ns) / LOAD_RESOLUTION));
    }
    for (uint32_t i = 0; i < connections->count; i++)
        NV_EACH_STAGE (stage, survey, first.connection + i)
            loads_bytes[stage->resource] = 0;
}

/* Adds `colour` to the entry of each resource, once for each of the plan's connections through it. */
static void add_company(const nv_whole_job *job, uint32_t plan, uint64_t colour, uint64_t *company)
{
    for (uint32_t i = job->offsets[plan].connection; i < job->offsets[plan + 1].connection; i++)
        NV_EACH_STAGE (stage, &job->survey, i)
            company[stage->resource] += colour;
}

/* Mixes into each pipe's colour the other plans that it meets. */
static void colour_by_company(const nv_whole_job *job, const uint64_t *plan_colours, nv_coloured_arc *arcs)
{
    uint64_t *company = NV_NEW(uint64_t, job->survey.way_count);
    for (uint32_t plan = 0; plan < job->request->plan_count; plan++)
        add_company(job, plan, plan_colours[plan], company);
    for (uint32_t plan = 0; plan < job->request->plan_count; plan++) {
        const nv_planned_connections *connections = &job->programs[plan]->connections;
        add_company(job, plan, -plan_colours[plan], company);
        for (uint32_t i = 0; i < connections->count; i++) {
            uint64_t *colour = &arcs[job->offsets[plan].pipe + connections->items[i].pipe].colour;
            NV_EACH_STAGE (stage, &job->survey, job->offsets[plan].connection + i)
                *colour = nv_hash_more(*colour, company[stage->resource]);
        }
        add_company(job, plan, plan_colours[plan], company);
    }
    free(company);
}

/* Fills in an arc for each pipe, and returns the blocks' twins. */
static uint32_t *class_blocks(const nv_whole_job *job, const uint64_t *plan_colours, nv_coloured_arc *arcs)
{
    nv_job_offsets all = job->offsets[job->request->plan_count];
    uint64_t *colours = NV_NEW(uint64_t, all.block);
    for (uint32_t plan = 0; plan < job->request->plan_count; plan++) {
        const nv_program *program = &job->programs[plan]->whole;
        nv_job_offsets first = job->offsets[plan];
        for (uint32_t i = first.block; i < job->offsets[plan + 1].block; i++)
            colours[i] = nv_hash_more(plan_colours[plan], job->block_colours[i]);
        for (uint32_t i = 0; i < program->pipes.count; i++)
            arcs[first.pipe + i] = (nv_coloured_arc){first.block + program->pipes.items[i].from,
                                                     first.block + program->pipes.items[i].to,
                                                     job->pipes[first.pipe + i].colour};
    }
    if (job->request->plan_count > 1)
        colour_by_company(job, plan_colours, arcs);
    uint32_t *twins = nv_partition(&(nv_coloured_graph){colours, all.block, arcs, all.pipe, false});
    free(colours);
    return twins;
}

static uint32_t count_colours(const uint64_t *colours, uint32_t count)
{
    uint32_t *firsts = nv_first_of_colour(colours, count);
    uint32_t distinct = 0;
    for (uint32_t i = 0; i < count; i++)
        distinct += firsts[i] == i;
    free(firsts);
    return distinct;
}

nv_twins nv_find_twins(nv_whole_job *job)
{
    const nv_fold_request *request = job->request;
    uint32_t plan_count = request->plan_count, pipe_count = job->offsets[plan_count].pipe;
    uint64_t *plan_colours = NV_NEW(uint64_t, plan_count);
    double *loads_bytes = NV_NEW(double, job->survey.way_count);
    for (uint32_t plan = 0; plan < plan_count; plan++) {
        plan_colours[plan] = plan_colour(&job->programs[plan]->whole);
        colour_by_routes(job, plan, loads_bytes);
    }
    free(loads_bytes);

    nv_twins twins = {0};
    nv_coloured_arc *arcs = NV_NEW(nv_coloured_arc, pipe_count);
    request->colour_by_timing(request->self, plan_colours);
    uint32_t before, now = count_colours(plan_colours, plan_count);
    do {
        free(twins.blocks);
        twins.blocks = class_blocks(job, plan_colours, arcs);
        for (uint32_t plan = 0; plan < plan_count; plan++)
            for (uint32_t i = job->offsets[plan].block; i < job->offsets[plan + 1].block; i++)
                plan_colours[plan] += nv_hash_more(4, twins.blocks[i]);
        request->colour_by_timing(request->self, plan_colours);
        before = now;
        now = count_colours(plan_colours, plan_count);
    } while (now > before);
    twins.plans = nv_first_of_colour(plan_colours, plan_count);

    uint64_t *pipe_colours = NV_NEW(uint64_t, pipe_count);
    for (uint32_t i = 0; i < pipe_count; i++)
        pipe_colours[i] = nv_hash_more(arcs[i].colour,
                                       (uint64_t)twins.blocks[arcs[i].from] << 32 | twins.blocks[arcs[i].to]);
    free(arcs);
    twins.pipes = nv_first_of_colour(pipe_colours, pipe_count);
    free(pipe_colours);
    free(plan_colours);
    return twins;
}
