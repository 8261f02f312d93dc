/* Lays each chain over the one that stands for it, so that they leave the root's island together. */
#include "collective/fold/chains.h"

#include <math.h>

/* The order of the hops in the root's island moves the time by up to about a fifth of one island's share. */
static const uint32_t FEWEST_ISLANDS = 32;
static const double ROUNDING = 1.002;

typedef struct {
    const nv_pipe *pipes;
    uint32_t first_block, first_pipe;
    uint32_t head, tail;  /* its blocks in the root's island, at its start and at its end */
    uint64_t colour;      /* a hash of the steps and routes of its middle */
    double narrowest_gbs; /* of its routes, its ends included */
} chain;

/* The links of the root's island, and of the one that leads back to it, carry fewer chains than the others.
 * So the middle leaves out both, apart from the place of any slow GPU beside the root. */
static chain trace_chain(const nv_whole_job *job, uint32_t index)
{
    const nv_program *program = &job->programs[0]->whole;
    const nv_communicator *group = program->plan->communicator;
    uint32_t first_block = index * group->rank_count, first_pipe = first_block - index;
    chain traced = {&program->pipes.items[first_pipe], first_block, .first_pipe = first_pipe,
                    .narrowest_gbs = INFINITY};
    uint32_t root_island = group->islands[program->plan->collective.root];
    const double *speeds = program->connections->gpu_speeds;
    uint32_t last_island = root_island, entered = 0;
    for (uint32_t i = 0; i < group->rank_count; i++) {
        uint32_t island = group->islands[program->blocks.items[first_block + i].rank];
        entered += island != last_island;
        last_island = island;
        traced.head += entered == 0;
        traced.tail += entered > 0 && island == root_island;
        if (island == root_island && speeds && speeds[program->blocks.items[first_block + i].place] < 1)
            traced.colour = nv_hash_more(traced.colour, i);
        if (island != root_island && i > traced.head && entered + 1 < group->island_count)
            traced.colour = nv_hash_more(traced.colour, job->pipes[traced.first_pipe + i - 1].colour);
    }
    return traced;
}

/* The pipe of `twin` that is at the same place in the ring as pipe `index` of `own`. Where `twin` is cut
 * open, one of its ends serves. NV_NONE if that is a different kind of pipe. */
static uint32_t matching_pipe(const chain *own, const chain *twin, uint32_t index, uint32_t rank_count)
{
    const nv_pipe *pipe = &own->pipes[index];
    uint32_t match = (index + rank_count - own->head + twin->head) % rank_count;
    if (match == rank_count - 1)
        match = twin->pipes[0].proxied == pipe->proxied ? 0 : rank_count - 2;
    const nv_pipe *other = &twin->pipes[match];
    return other->proxied == pipe->proxied && other->request_divisor == pipe->request_divisor ? match
                                                                                              : NV_NONE;
}

static bool fits(const chain *own, const chain *twin, uint32_t rank_count)
{
    for (uint32_t i = 0; i + 1 < rank_count; i++)
        if (matching_pipe(own, twin, i, rank_count) == NV_NONE)
            return false;
    return true;
}

/* A block's twin is as far along its chain, and so works at about the same time. */
static void lay_over(const chain *own, const chain *twin, uint32_t rank_count, nv_twins *twins)
{
    for (uint32_t i = 0; i < rank_count; i++)
        twins->blocks[own->first_block + i] = twin->first_block + i;
    for (uint32_t i = 0; i + 1 < rank_count; i++)
        twins->pipes[own->first_pipe + i] = twin->first_pipe + matching_pipe(own, twin, i, rank_count);
}

/* Of the chains like `own`, the one that is cut open nearest the middle of the root's island. One that
 * is cut between islands is quicker by a crossing. And the ranks that stay longest are those that are in the
 * head of one chain and the tail of another, so both are needed. */
static const chain *choose_twin(const chain *chains, uint32_t count, const chain *own)
{
    const chain *best = NULL;
    for (const chain *other = chains; other < chains + count; other++)
        if (other->colour == own->colour && other->narrowest_gbs == own->narrowest_gbs &&
            (!best || NV_MIN(other->head, other->tail) > NV_MIN(best->head, best->tail)))
            best = other;
    return best;
}

static double route_gbs(const nv_survey *survey, uint32_t connection)
{
    double rate_gbs = INFINITY;
    NV_EACH_STAGE (stage, survey, connection)
        rate_gbs = fmin(rate_gbs, (double)survey->resources[stage->resource].rate_gbs);
    return rate_gbs;
}

/* Whether the chains together offer some link more than it carries. Really they reach it a few hops apart;
 * laid over each other, they would collide there. */
static bool are_crowded(const nv_whole_job *job)
{
    const nv_folded_program *program = job->programs[0];
    const nv_survey *survey = &job->survey;
    double *offered_gbs = NV_NEW(double, survey->way_count);
    bool crowded = false;
    for (uint32_t i = 0; i < program->connections.count; i++) {
        if (program->connections.items[i].carries_requests)
            continue;
        const nv_pipe *pipe = &program->whole.pipes.items[program->connections.items[i].pipe];
        double pace_gbs = route_gbs(survey, i);
        if (!pipe->proxied)
            pace_gbs = fmin(pace_gbs, program->whole.blocks.items[pipe->from].rate_gbs);
        NV_EACH_STAGE (stage, survey, i) {
            offered_gbs[stage->resource] += pace_gbs;
            crowded |=
                offered_gbs[stage->resource] > ROUNDING * (double)survey->resources[stage->resource].rate_gbs;
        }
    }
    free(offered_gbs);
    return crowded;
}

void nv_fold_chains(const nv_whole_job *job, nv_twins *twins)
{
    const nv_program *program = &job->programs[0]->whole;
    uint32_t rank_count = program->plan->collective.rank_count, count = program->blocks.count / rank_count;
    if (program->plan->communicator->island_count < FEWEST_ISLANDS || are_crowded(job))
        return;
    chain *chains = NV_NEW(chain, count);
    for (uint32_t i = 0; i < count; i++)
        chains[i] = trace_chain(job, i);
    const nv_planned_connections *connections = &job->programs[0]->connections;
    for (uint32_t i = 0; i < connections->count; i++) {
        chain *own = &chains[connections->items[i].pipe / (rank_count - 1)];
        own->narrowest_gbs = fmin(own->narrowest_gbs, route_gbs(&job->survey, i));
    }
    for (const chain *own = chains; own < chains + count; own++) {
        const chain *twin = choose_twin(chains, count, own);
        lay_over(own, fits(own, twin, rank_count) ? twin : own, rank_count, twins);
    }
    free(chains);
}
