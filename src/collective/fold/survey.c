/* Routes every connection, also as it would be after each change to the links, and joins ways into resources.
 */
#include "collective/fold/survey.h"

#include "base/union_find.h"
#include "collective/fold/tracer.h"
#include "network/framing.h"

typedef struct {
    nv_survey *survey;
    nv_folded_program *const *programs;
    uint32_t program_count;
    const nv_link_states *links;
    nv_tracer tracer;
    NV_ARRAY(nv_route_stage) stages; /* with ways in place of resources, until those are known */
} surveyor;

static bool route_all(surveyor *self, nv_indices *first_stages)
{
    nv_indices ways = {0};
    bool routed = true;
    for (uint32_t i = 0; i < self->program_count; i++) {
        const nv_planned_connections *connections = &self->programs[i]->connections;
        for (uint32_t k = 0; routed && k < connections->count; k++) {
            ways.count = 0;
            routed = nv_tracer_trace(&self->tracer, &connections->items[k].path, &ways);
            NV_PUSH(*first_stages, self->stages.count);
            for (uint32_t w = 0; w < ways.count; w++) {
                uint32_t next = w + 1 < ways.count ? self->stages.count + 1 : NV_NONE;
                NV_PUSH(self->stages, (nv_route_stage){ways.items[w], next});
            }
        }
    }
    nv_tracer_settle(&self->tracer);
    free(ways.items);
    return routed;
}

/* Takes each changing link whose bit is set out of the routes, or puts it back. */
static void toggle(const surveyor *self, uint32_t set)
{
    const nv_indices *changing = &self->links->changing;
    for (uint32_t i = 0; i < changing->count; i++)
        if (set >> i & 1)
            nv_paths_set_usable(self->tracer.routes.paths, changing->items[i],
                                !nv_paths_usable(self->tracer.routes.paths, changing->items[i]));
}

static void add_way(const surveyor *self, uint32_t way)
{
    const nv_topology *topology = self->links->topology;
    nv_bundle bundle = self->tracer.routes.bundling->bundles.items[way / 2];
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

static void find_resources(surveyor *self)
{
    const nv_bundling *bundling = self->tracer.routes.bundling;
    nv_survey *survey = self->survey;
    survey->way_count = 2 * bundling->bundles.count;
    survey->resource_of = self->tracer.alternatives;
    self->tracer.alternatives = NULL;
    survey->resources = NV_NEW(nv_resource, survey->way_count);
    for (uint32_t bundle = 0; bundle < bundling->bundles.count; bundle++)
        if (nv_link_at(self->links->topology, bundling->bundles.items[bundle].link).spec->half_duplex)
            nv_sets_unite(survey->resource_of, 2 * bundle, 2 * bundle + 1);
    for (uint32_t way = 0; way < survey->way_count; way++) {
        survey->resource_of[way] = survey->resource_of[survey->resource_of[way]];
        if (!self->tracer.used[way])
            continue;
        add_way(self, way);
        survey->resources[survey->resource_of[way]].apart |= survey->resource_of[way] != way;
    }
    for (uint32_t i = 0; i < self->stages.count; i++)
        survey->stages[i].resource = survey->resource_of[survey->stages[i].resource];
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
                     .tracer = nv_tracer_create(network, links, bundling)};
    nv_indices detours = {0}; /* the first stages of all connections, for one set of changes after another */
    bool routed = route_all(&self, &survey->first_stages);
    for (uint32_t set = 1; routed && set < 1U << links->changing.count; set++) {
        toggle(&self, set);
        routed = route_all(&self, &detours);
        toggle(&self, set);
    }
    survey->stages = self.stages.items;
    if (routed) {
        find_resources(&self);
        survey->diverted = NV_NEW(bool, survey->first_stages.count);
        for (uint32_t i = 0; i < detours.count; i++)
            follow_detour(survey, i % survey->first_stages.count, detours.items[i]);
    }
    free(detours.items);
    nv_tracer_free(&self.tracer);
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
