/* Folds any job by opening a sample of its real connections on the real machine.
 *
 * Resources that carry pipes with the same steps and routes form a class. One of each is loaded in full, by
 * opening every connection through it, and so is the whole route of one pipe of each class. Any other link
 * carries less than in the whole job, so the slowest copy of a message is one that met a full load. */
#include "base/partition.h"
#include "collective/fold/chains.h"
#include "collective/fold/classes.h"
#include "collective/fold/methods.h"

/* Folding is given up if it would keep more than this share of the connections. */
static const double MOST_KEPT = 0.75;
static const uint32_t SMALL_SAMPLE = 4096;        /* connections */
static const uint32_t FEW_RANKS = 512;            /* whose whole run takes a few seconds at most */
static const uint32_t MOST_CLASSED_TWICE = 65536; /* connections of a job */

static bool wire_job(nv_whole_job *job)
{
    const nv_fold_request *request = job->request;
    for (uint32_t plan = 0; plan < request->plan_count; plan++) {
        nv_job_offsets first = job->offsets[plan];
        nv_folded_program *folded = job->programs[plan] =
            nv_folded_program_wire(request->plans[plan], request->connections, first.connection);
        if (!folded || folded->connections.count > NV_FOLD_CONNECTIONS - first.connection)
            return false;
        job->offsets[plan + 1] =
            (nv_job_offsets){first.block + folded->whole.blocks.count, first.pipe + folded->whole.pipes.count,
                             first.connection + folded->connections.count};
    }
    job->block_colours = NV_NEW(uint64_t, job->offsets[request->plan_count].block);
    job->pipes = NV_NEW(nv_pipe_use, job->offsets[request->plan_count].pipe);
    for (uint32_t plan = 0; plan < request->plan_count; plan++)
        if (!nv_probe_program(&job->programs[plan]->whole, job->block_colours + job->offsets[plan].block,
                              job->pipes + job->offsets[plan].pipe))
            return false;
    return true;
}

/* By connection: its class, which is twice the twin of its pipe, and one more if it carries requests. */
static uint32_t *class_connections(const nv_whole_job *job, const nv_twins *twins)
{
    uint32_t *classes = NV_NEW(uint32_t, job->survey.first_stages.count);
    for (uint32_t plan = 0; plan < job->request->plan_count; plan++) {
        const nv_planned_connections *connections = &job->programs[plan]->connections;
        nv_job_offsets first = job->offsets[plan];
        for (uint32_t i = 0; i < connections->count; i++)
            classes[first.connection + i] = 2 * twins->pipes[first.pipe + connections->items[i].pipe] +
                                            connections->items[i].carries_requests;
    }
    return classes;
}

/* By resource: whether it is on the route of the one connection of each class that is to meet a full load all
 * the way. Each is the one that adds the fewest resources to those chosen before. */
static bool *choose_witnesses(const nv_survey *survey, const uint32_t *classes, uint32_t class_count)
{
    uint32_t *first = NV_NEW(uint32_t, class_count); /* lists of connections, each numbered from 1 */
    uint32_t *next = NV_NEW(uint32_t, survey->first_stages.count + 1);
    for (uint32_t i = survey->first_stages.count; i > 0; i--) {
        next[i] = first[classes[i - 1]];
        first[classes[i - 1]] = i;
    }
    bool *witnessed = NV_NEW(bool, survey->way_count);
    for (uint32_t class = 0; class < class_count; class ++) {
        uint32_t best = 0, fewest = UINT32_MAX;
        for (uint32_t i = first[class]; i > 0 && fewest > 0; i = next[i]) {
            uint32_t added = 0;
            NV_EACH_STAGE (stage, survey, i - 1)
                added += !witnessed[stage->resource];
            best = added < fewest ? i : best;
            fewest = NV_MIN(fewest, added);
        }
        if (best > 0)
            NV_EACH_STAGE (stage, survey, best - 1)
                witnessed[stage->resource] = true;
    }
    free(first);
    free(next);
    return witnessed;
}

/* By resource: a hash of the steps and routes of the pipes that it carries. */
static uint64_t *colour_resources(const nv_whole_job *job, const nv_twins *twins)
{
    uint64_t *colours = NV_NEW(uint64_t, job->survey.way_count);
    for (uint32_t plan = 0; plan < job->request->plan_count; plan++) {
        const nv_planned_connections *connections = &job->programs[plan]->connections;
        nv_job_offsets first = job->offsets[plan];
        for (uint32_t i = 0; i < connections->count; i++) {
            uint64_t colour = nv_hash_more(job->pipes[first.pipe + connections->items[i].pipe].colour,
                                           2 * twins->plans[plan] + connections->items[i].carries_requests);
            NV_EACH_STAGE (stage, &job->survey, first.connection + i)
                colours[stage->resource] += colour;
        }
    }
    return colours;
}

/* By resource: the one of its class that is loaded in full, which is itself if it is. */
static uint32_t *choose_resources(const nv_whole_job *job, const nv_twins *twins)
{
    const nv_survey *survey = &job->survey;
    uint32_t *classes = class_connections(job, twins);
    bool *witnessed = choose_witnesses(survey, classes, 2 * job->offsets[job->request->plan_count].pipe);
    free(classes);
    uint64_t *colours = colour_resources(job, twins);
    for (uint32_t i = 0; i < survey->way_count; i++)
        colours[i] = nv_hash_more(colours[i], survey->resources[i].colour);
    uint32_t *firsts = nv_first_of_colour(colours, survey->way_count);
    uint32_t *chosen = nv_copy(firsts, survey->way_count, sizeof *firsts);
    for (uint32_t i = survey->way_count; i-- > 0;)
        if (witnessed[i])
            chosen[firsts[i]] = i;
    for (uint32_t i = 0; i < survey->way_count; i++)
        firsts[i] = witnessed[i] || survey->resources[i].apart ? i : chosen[firsts[i]];
    free(chosen);
    free(witnessed);
    free(colours);
    return firsts;
}

/* Marks the connections that cross a resource that is `full`, and returns how many they are. */
static uint32_t choose_connections(const nv_survey *survey, const bool *full, bool *sampled)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < survey->first_stages.count; i++) {
        NV_EACH_STAGE (stage, survey, i)
            sampled[i] |= full[stage->resource];
        count += sampled[i];
    }
    return count;
}

/* A message that passed a link alone, where it would have waited its turn, could collide further on with one
 * that it really follows. Marks the resources that lead to full ones, and returns whether any is new. */
static bool fill_upstream(const nv_survey *survey, bool *full)
{
    bool grew = false;
    for (uint32_t i = 0; i < survey->first_stages.count; i++) {
        const nv_route_stage *last_full = NULL;
        NV_EACH_STAGE (stage, survey, i)
            last_full = full[stage->resource] ? stage : last_full;
        for (const nv_route_stage *stage = &survey->stages[survey->first_stages.items[i]];
             last_full && stage != last_full; stage = &survey->stages[stage->next]) {
            grew |= !full[stage->resource];
            full[stage->resource] = true;
        }
    }
    return grew;
}

/* The parts of a job that are to be simulated. */
typedef struct {
    nv_twins twins;
    uint32_t *resource_twins;
    bool *sampled;  /* by connection */
    uint32_t count; /* of those sampled */
} job_sample;

static job_sample choose_sample(const nv_whole_job *job, bool by_meetings)
{
    const nv_survey *survey = &job->survey;
    job_sample sample = {nv_find_twins(job, by_meetings),
                         .sampled = NV_NEW(bool, survey->first_stages.count)};
    if (job->request->plan_count == 1 && job->request->plans[0]->pipelined)
        nv_fold_chains(job, &sample.twins);
    sample.resource_twins = choose_resources(job, &sample.twins);
    bool *full = NV_NEW(bool, survey->way_count);
    for (uint32_t i = 0; i < survey->way_count; i++)
        full[i] = sample.resource_twins[i] == i;
    sample.count = choose_connections(survey, full, sample.sampled);
    while (sample.count <= SMALL_SAMPLE && fill_upstream(survey, full))
        sample.count = choose_connections(survey, full, sample.sampled);
    free(full);
    return sample;
}

static void free_sample(job_sample *sample)
{
    free(sample->twins.plans);
    free(sample->twins.blocks);
    free(sample->twins.pipes);
    free(sample->resource_twins);
    free(sample->sampled);
}

/* Classes by meetings if that leaves a small sample, or if the job is quick even whole. */
static job_sample choose_affordable_sample(const nv_whole_job *job)
{
    if (job->request->plan_count == 1 && job->survey.first_stages.count <= MOST_CLASSED_TWICE) {
        job_sample exact = choose_sample(job, true);
        if (exact.count <= SMALL_SAMPLE || job->request->plans[0]->collective.rank_count <= FEW_RANKS)
            return exact;
        free_sample(&exact);
    }
    return choose_sample(job, false);
}

static void pair_links(const nv_whole_job *job, const uint32_t *resource_twins, nv_fold *fold)
{
    const nv_survey *survey = &job->survey;
    uint32_t *way_twins = NV_NEW(uint32_t, survey->way_count);
    for (uint32_t way = 0; way < survey->way_count; way++) {
        const nv_resource *resource = &survey->resources[survey->resource_of[way]];
        way_twins[way] = resource->apart ? way : resource_twins[way];
        if (!resource->used)
            way_twins[way] = NV_NONE;
    }
    nv_fold_pair_links(fold, nv_paths_topology(job->request->network->paths)->link_count, way_twins);
    free(way_twins);
}

/* Cuts down the program of a plan that is its own twin. Its twins of pipes become numbers of kept pipes. */
static void keep_program(const nv_whole_job *job, const nv_twins *twins, uint32_t plan)
{
    nv_job_offsets first = job->offsets[plan], end = job->offsets[plan + 1];
    for (uint32_t i = first.block; i < end.block; i++)
        twins->blocks[i] -= first.block;
    for (uint32_t i = first.pipe; i < end.pipe; i++)
        twins->pipes[i] -= first.pipe;
    nv_folded_program_keep(job->programs[plan], twins->blocks + first.block, twins->pipes + first.pipe);
}

/* What a plan that runs is left with. */
typedef struct {
    nv_planned_connections connections;
    uint32_t *whole, *sampled; /* the connections of each kept pipe's class: its data's, then its requests' */
} plan_sample;

static void take_sample(const nv_whole_job *job, const nv_twins *twins, uint32_t plan, const bool *sampled,
                        plan_sample *sample)
{
    const nv_planned_connections *connections = &job->programs[plan]->connections;
    for (uint32_t i = 0; i < connections->count; i++) {
        nv_planned_connection planned = connections->items[i];
        uint32_t pipe = job->offsets[plan].pipe + planned.pipe;
        planned.pipe = twins->pipes[twins->plans[plan] == plan ? pipe : twins->pipes[pipe]];
        sample->whole[2 * planned.pipe + planned.carries_requests]++;
        if (sampled[job->offsets[plan].connection + i]) {
            sample->sampled[2 * planned.pipe + planned.carries_requests]++;
            NV_PUSH(sample->connections, planned);
        }
    }
}

static void fold_plans(nv_whole_job *job, const nv_twins *twins, const bool *sampled, nv_fold *fold)
{
    uint32_t plan_count = job->request->plan_count;
    plan_sample *samples = NV_NEW(plan_sample, plan_count);
    for (uint32_t plan = 0; plan < plan_count; plan++) {
        if (twins->plans[plan] == plan) {
            keep_program(job, twins, plan);
            samples[plan].whole = NV_NEW(uint32_t, 2 * (size_t)job->programs[plan]->kept.pipes.count);
            samples[plan].sampled = NV_NEW(uint32_t, 2 * (size_t)job->programs[plan]->kept.pipes.count);
        }
        take_sample(job, twins, plan, sampled, &samples[twins->plans[plan]]);
    }
    for (uint32_t plan = 0; plan < plan_count; plan++) {
        const plan_sample *sample = &samples[plan];
        if (twins->plans[plan] != plan)
            continue;
        for (uint32_t i = 0; i < sample->connections.count; i++) {
            nv_planned_connection *planned = &sample->connections.items[i];
            uint32_t class = 2 * planned->pipe + planned->carries_requests;
            planned->path.stands_for = (float)sample->whole[class] / (float)sample->sampled[class];
        }
        free(sample->whole);
        free(sample->sampled);
        free(job->programs[plan]->connections.items);
        job->programs[plan]->connections = sample->connections;
        job->request->plans[plan]->folded = job->programs[plan];
        NV_PUSH(fold->programs, job->programs[plan]);
        job->programs[plan] = NULL;
    }
    free(samples);
}

static bool sample_job(nv_whole_job *job, nv_fold *fold)
{
    nv_colour_pipes_by_routes(job);
    job_sample sample = choose_affordable_sample(job);
    fold->connections = job->survey.first_stages.count;
    fold->simulated_connections = sample.count;
    bool worth_while = sample.count < MOST_KEPT * (double)fold->connections;
    if (worth_while) {
        fold->plan_twins = nv_copy(sample.twins.plans, job->request->plan_count, sizeof *fold->plan_twins);
        pair_links(job, sample.resource_twins, fold);
        fold_plans(job, &sample.twins, sample.sampled, fold);
    }
    free_sample(&sample);
    return worth_while;
}

bool nv_fold_by_sampling(const nv_fold_request *request, const nv_link_states *links, nv_fold *fold)
{
    nv_whole_job job = {request, NV_NEW(nv_folded_program *, request->plan_count),
                        .offsets = NV_NEW(nv_job_offsets, request->plan_count + 1)};
    bool folded = links->changing.count <= NV_SURVEY_CHANGES && wire_job(&job);
    if (folded) {
        fold->bundling = nv_link_states_bundle(links);
        folded = nv_survey_routes(&job.survey, job.programs, request->plan_count, request->network, links,
                                  &fold->bundling) &&
                 sample_job(&job, fold);
    }
    for (uint32_t plan = 0; plan < request->plan_count; plan++)
        nv_folded_program_free(job.programs[plan]);
    free((void *)job.programs);
    free(job.offsets);
    free(job.block_colours);
    free(job.pipes);
    nv_survey_free(&job.survey);
    return folded;
}
