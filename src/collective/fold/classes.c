/* Refines the colours of plans and of thread blocks in turn, until neither splits the other. */
#include "collective/fold/classes.h"

#include "base/partition.h"

#include <math.h>
#include <string.h>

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

/* Whether the network, and not the sender, decides how fast the connection's messages leave. */
static bool is_unpaced(const nv_whole_job *job, uint32_t connection)
{
    const nv_folded_program *program = job->programs[0];
    const nv_pipe *pipe = &program->whole.pipes.items[program->connections.items[connection].pipe];
    uint32_t first = job->survey.stages[job->survey.first_stages.items[connection]].resource;
    return pipe->proxied ||
           program->whole.blocks.items[pipe->from].rate_gbs > (double)job->survey.resources[first].rate_gbs;
}

/* Classes blocks, pipes and resources as the vertices of one graph, and recolours each pipe's arc by its
 * class. Of unpaced messages that reach a link together, the one wired first goes first, and they stay apart
 * from then on. So such a pipe's turn on each link sets it apart too. */
static uint32_t *class_by_meetings(const nv_whole_job *job, const uint64_t *block_colours,
                                   nv_coloured_arc *arcs)
{
    const nv_folded_program *program = job->programs[0];
    uint32_t first_pipe = job->offsets[1].block, first_resource = first_pipe + job->offsets[1].pipe;
    uint32_t vertex_count = first_resource + job->survey.way_count;
    uint64_t *colours = NV_NEW(uint64_t, vertex_count);
    memcpy(colours, block_colours, first_pipe * sizeof *colours);
    NV_ARRAY(nv_coloured_arc) ties = {0};
    for (uint32_t i = 0; i < job->offsets[1].pipe; i++) {
        colours[first_pipe + i] = arcs[i].colour;
        NV_PUSH(ties, (nv_coloured_arc){arcs[i].from, first_pipe + i, 0});
        NV_PUSH(ties, (nv_coloured_arc){first_pipe + i, arcs[i].to, 0});
    }
    uint32_t *turns = NV_NEW(uint32_t, job->survey.way_count);
    for (uint32_t i = 0; i < program->connections.count; i++) {
        const nv_planned_connection *planned = &program->connections.items[i];
        bool takes_turns = !planned->carries_requests && is_unpaced(job, i);
        uint64_t place = planned->carries_requests;
        NV_EACH_STAGE (stage, &job->survey, i) {
            place += 2;
            NV_PUSH(ties, (nv_coloured_arc){first_pipe + planned->pipe, first_resource + stage->resource,
                                            nv_hash_more(place, takes_turns ? ++turns[stage->resource] : 0)});
        }
    }
    uint32_t *twins =
        nv_partition(&(nv_coloured_graph){colours, vertex_count, ties.items, ties.count, false});
    for (uint32_t i = 0; i < job->offsets[1].pipe; i++)
        arcs[i].colour = nv_hash(twins[first_pipe + i]);
    free(turns);
    free(ties.items);
    free(colours);
    return twins;
}

/* Fills in an arc for each pipe, and returns the blocks' twins. */
static uint32_t *class_blocks(const nv_whole_job *job, const uint64_t *plan_colours, bool by_meetings,
                              nv_coloured_arc *arcs)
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
    uint32_t *twins = by_meetings
                          ? class_by_meetings(job, colours, arcs)
                          : nv_partition(&(nv_coloured_graph){colours, all.block, arcs, all.pipe, false});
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

void nv_colour_pipes_by_routes(nv_whole_job *job)
{
    double *loads_bytes = NV_NEW(double, job->survey.way_count);
    for (uint32_t plan = 0; plan < job->request->plan_count; plan++)
        colour_by_routes(job, plan, loads_bytes);
    free(loads_bytes);
}

nv_twins nv_find_twins(const nv_whole_job *job, bool by_meetings)
{
    const nv_fold_request *request = job->request;
    uint32_t plan_count = request->plan_count, pipe_count = job->offsets[plan_count].pipe;
    uint64_t *plan_colours = NV_NEW(uint64_t, plan_count);
    for (uint32_t plan = 0; plan < plan_count; plan++)
        plan_colours[plan] = plan_colour(&job->programs[plan]->whole);

    nv_twins twins = {0};
    nv_coloured_arc *arcs = NV_NEW(nv_coloured_arc, pipe_count);
    request->colour_by_timing(request->self, plan_colours);
    uint32_t before, now = count_colours(plan_colours, plan_count);
    do {
        free(twins.blocks);
        twins.blocks = class_blocks(job, plan_colours, by_meetings, arcs);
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
