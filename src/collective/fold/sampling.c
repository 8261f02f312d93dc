/* Folds any job by opening a sample of its real connections on the real machine.
 *
 * Resources that carry pipes with the same steps and routes form a class. One of each is loaded in full, by
 * opening every connection through it, and so is the whole route of one pipe of each class. Any other link
 * carries less than in the whole job, so the slowest copy of a message is one that met a full load. */
#include "base/partition.h"
#include "collective/fold/classes.h"
#include "collective/fold/methods.h"

/* Folding is given up if it would keep more than this share of the connections. */
static const double MOST_KEPT = 0.75;
static const uint32_t SMALL_SAMPLE = 4096; /* connections */

static bool wire_job(nv_whole_job *job)
{
    const nv_fold_request *request = job->request;
    for (uint32_t plan = 0; plan < request->plan_count; plan++) {
        if (request->plans[plan]->pipelined) /* its time counts from each rank's first step on any chain */
            return false;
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

/* By connection: whether it crosses a resource that is loaded in full. */
static bool *choose_connections(const nv_survey *survey, const uint32_t *resource_twins, nv_fold *fold)
{
    bool *sampled = NV_NEW(bool, survey->first_stages.count);
    fold->connections = survey->first_stages.count;
    for (uint32_t i = 0; i < survey->first_stages.count; i++) {
        NV_EACH_STAGE (stage, survey, i)
            sampled[i] |= resource_twins[stage->resource] == stage->resource;
        fold->simulated_connections += sampled[i];
    }
    return sampled;
}

/* A message that left alone, where it would have waited its turn, could collide with one that it really
 * follows. So while the sample is small, each sender in it sends all that it would. */
static void add_fellow_senders(const nv_survey *survey, bool *sampled, nv_fold *fold)
{
    if (fold->simulated_connections > SMALL_SAMPLE)
        return;
    bool *sends = NV_NEW(bool, survey->way_count);
    for (uint32_t i = 0; i < survey->first_stages.count; i++)
        sends[survey->stages[survey->first_stages.items[i]].resource] |= sampled[i];
    fold->simulated_connections = 0;
    for (uint32_t i = 0; i < survey->first_stages.count; i++) {
        sampled[i] = sends[survey->stages[survey->first_stages.items[i]].resource];
        fold->simulated_connections += sampled[i];
    }
    free(sends);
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
    nv_twins twins = nv_find_twins(job);
    fold->plan_twins = twins.plans;
    uint32_t *resource_twins = choose_resources(job, &twins);
    bool *sampled = choose_connections(&job->survey, resource_twins, fold);
    add_fellow_senders(&job->survey, sampled, fold);
    bool worth_while = (double)fold->simulated_connections < MOST_KEPT * (double)fold->connections;
    if (worth_while) {
        pair_links(job, resource_twins, fold);
        fold_plans(job, &twins, sampled, fold);
    }
    free(sampled);
    free(resource_twins);
    free(twins.blocks);
    free(twins.pipes);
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
