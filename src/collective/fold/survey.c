/* Routes every connection, also as it would be after each change to the links, and joins ways into resources.
 */
#include "collective/fold/survey.h"

#include "base/union_find.h"
#include "network/framing.h"
#include "network/routes.h"

enum {
    SHARING_CONNECTIONS =
        4096 /* in a row share their steps: few enough for the look-ups to stay in the cache */
};

typedef struct {
    nv_survey *survey;
    nv_folded_program *const *programs;
    uint32_t program_count;
    const nv_link_states *links;
    nv_routes routes;
} surveyor;

static bool route_all(surveyor *self, nv_indices *first_steps)
{
    nv_error error;
    for (uint32_t i = 0; i < self->program_count; i++) {
        const nv_planned_connections *connections = &self->programs[i]->connections;
        for (uint32_t k = 0; k < connections->count; k++) {
            nv_route route;
            if (!nv_routes_find(&self->routes, &connections->items[k].path, 0, &route, &error))
                return false;
            NV_PUSH(*first_steps, route.step);
            if (first_steps->count % SHARING_CONNECTIONS == 0)
                nv_routes_forget(&self->routes);
        }
    }
    nv_routes_forget(&self->routes);
    return true;
}

/* Takes each changing link whose bit is set out of the routes, or puts it back. */
static void toggle(const surveyor *self, uint32_t set)
{
    const nv_indices *changing = &self->links->changing;
    for (uint32_t i = 0; i < changing->count; i++)
        if (set >> i & 1)
            nv_paths_set_usable(self->routes.paths, changing->items[i],
                                !nv_paths_usable(self->routes.paths, changing->items[i]));
}

static uint32_t way_of(const nv_routes *routes, nv_hop hop)
{
    const nv_channel *channel = &routes->channels.items[hop.channel];
    return 2 * channel->bundle + channel->direction;
}

/* Follows the first hop of each step, and unites the other hops' ways with those, stage by stage. A step
 * comes after those that it leads to. */
static void chain_steps(const surveyor *self)
{
    const nv_routes *routes = &self->routes;
    nv_survey *survey = self->survey;
    nv_route_stage *stages = survey->stages = NV_NEW(nv_route_stage, routes->steps.count);
    for (uint32_t step = 0; step < routes->steps.count; step++) {
        nv_hop first = nv_step_hop(routes, step, 0);
        stages[step] = (nv_route_stage){way_of(routes, first), first.next_step};
        for (uint32_t i = 1; i < routes->steps.items[step].hop_count; i++) {
            nv_hop hop = nv_step_hop(routes, step, i);
            nv_route_stage own = stages[step], other = {way_of(routes, hop), hop.next_step};
            nv_sets_unite(survey->resource_of, own.resource, other.resource);
            while (other.next != NV_NONE && other.next != own.next) {
                own = own.next == NV_NONE ? own : stages[own.next];
                other = stages[other.next];
                nv_sets_unite(survey->resource_of, own.resource, other.resource);
            }
        }
    }
}

static void add_way(const surveyor *self, uint32_t way)
{
    const nv_topology *topology = self->links->topology;
    nv_bundle bundle = self->routes.bundling->bundles.items[way / 2];
    nv_link link = nv_link_at(topology, bundle.link);
    nv_device near = nv_device_at(topology, link.ends[way % 2]);
    nv_device far = nv_device_at(topology, link.ends[1 - way % 2]);
    double rate_gbs =
        nv_condition_gbs(link.spec, nv_condition_of(self->links->conditions, bundle.link), way % 2);
    uint64_t colour = nv_hash_more(nv_link_state_colour(self->links, bundle.link), bundle.width);
    colour = nv_hash_more(colour, (uint64_t)far.spec->latency_ps << 16 | near.kind << 8 | far.kind);

    nv_resource *resource = &self->survey->resources[self->survey->resource_of[way]];
    resource->colour += nv_colour_with_number(colour, rate_gbs);
    resource->rate_gbs += (float)(rate_gbs * bundle.width);
    /* How several ways share a load depends on more than their colours. */
    resource->apart |= resource->used || self->links->apart[bundle.link];
    resource->used = true;
}

static void find_resources(const surveyor *self)
{
    const nv_routes *routes = &self->routes;
    nv_survey *survey = self->survey;
    survey->way_count = 2 * routes->bundling->bundles.count;
    survey->resource_of = NV_NEW(uint32_t, survey->way_count);
    survey->resources = NV_NEW(nv_resource, survey->way_count);
    bool *used = NV_NEW(bool, survey->way_count);
    for (uint32_t way = 0; way < survey->way_count; way++) {
        uint32_t link = routes->bundling->bundles.items[way / 2].link;
        survey->resource_of[way] =
            nv_link_at(self->links->topology, link).spec->half_duplex ? way / 2 * 2 : way;
    }
    for (uint32_t i = 0; i < routes->channels.count; i++)
        used[way_of(routes, (nv_hop){.channel = i})] = true;
    chain_steps(self);
    for (uint32_t way = 0; way < survey->way_count; way++) {
        survey->resource_of[way] = survey->resource_of[survey->resource_of[way]];
        if (!used[way])
            continue;
        add_way(self, way);
        survey->resources[survey->resource_of[way]].apart |= survey->resource_of[way] != way;
    }
    for (uint32_t step = 0; step < routes->steps.count; step++)
        survey->stages[step].resource = survey->resource_of[survey->stages[step].resource];
    free(used);
}

/* If the detour differs from the connection's route, sets apart both the connection and all that it would
 * meet there. */
static void follow_detour(nv_survey *survey, uint32_t connection, uint32_t detour)
{
    const nv_route_stage *stages = survey->stages;
    uint32_t own = survey->first_stages.items[connection], other = detour;
    while (own != NV_NONE && other != NV_NONE && stages[own].resource == stages[other].resource) {
        own = stages[own].next;
        other = stages[other].next;
    }
    if (own == NV_NONE && other == NV_NONE)
        return;
    survey->diverted[connection] = true;
    for (; other != NV_NONE; other = stages[other].next) {
        survey->resources[stages[other].resource].apart = true;
        survey->resources[stages[other].resource].colour = nv_hash_more(2, stages[other].resource);
    }
}

bool nv_survey_routes(nv_survey *survey, nv_folded_program *const *programs, uint32_t program_count,
                      const nv_network_config *network, const nv_link_states *links,
                      const nv_bundling *bundling)
{
    *survey = (nv_survey){0};
    surveyor self = {survey, programs, program_count, links,
                     nv_routes_create(network->paths, bundling, network->seed)};
    nv_indices detours = {0}; /* the first steps of all connections, for one set of changes after another */
    bool routed = route_all(&self, &survey->first_stages);
    for (uint32_t set = 1; routed && set < 1U << links->changing.count; set++) {
        toggle(&self, set);
        routed = route_all(&self, &detours);
        toggle(&self, set);
    }
    if (routed) {
        find_resources(&self);
        survey->diverted = NV_NEW(bool, survey->first_stages.count);
        for (uint32_t i = 0; i < detours.count; i++)
            follow_detour(survey, i % survey->first_stages.count, detours.items[i]);
    }
    free(detours.items);
    nv_routes_free(&self.routes);
    return routed;
}

void nv_survey_free(nv_survey *survey)
{
    free(survey->stages);
    free(survey->first_stages.items);
    free(survey->diverted);
    free(survey->resource_of);
    free(survey->resources);
}
