/* Builds routes leg by leg, from the destination backwards, and gives each hop its virtual channel. */
#include "network/routes.h"

#include "base/random.h"
#include "network/routing/rule.h"
#include "topology/search.h"

#include <assert.h>
#include <string.h>

/* One leg of the route being built. */
typedef struct {
    nv_routes *routes;
    const nv_topology *topology;
    nv_leg leg;
    uint32_t next_leg_step; /* the first step of the following leg, or NV_NONE */
    uint32_t number;        /* in routes->legs: legs with the same number share their steps */
    uint64_t flow_hash;
    uint32_t too_narrow; /* a link short of virtual channels, or NV_NONE */
} leg_builder;

typedef NV_ARRAY(nv_candidate) candidate_list;

/* Endpoints are lowest, switches rise with their distance from the GPUs, and a CPU tops its PCIe tree. */
static uint32_t *measure_heights(const nv_topology *topology)
{
    uint32_t *heights = nv_hops_from_gpus(topology);
    for (uint32_t device = 0; device < topology->device_count; device++) {
        nv_device_kind kind = topology->devices[device].kind;
        if (kind == NV_DEVICE_CPU)
            heights[device] = UINT32_MAX;
        else if (!nv_device_forwards(kind) || heights[device] == NV_NONE)
            heights[device] = 0;
    }
    return heights;
}

nv_routes nv_routes_create(nv_paths *paths, const nv_bundling *bundling, uint64_t seed)
{
    nv_routes routes = {
        .paths = paths,
        .bundling = bundling,
        .seed = seed,
        .first_channel = NV_NEW(uint32_t, bundling->bundles.count),
        .heights = measure_heights(nv_paths_topology(paths)),
    };
    memset(routes.first_channel, 0xff, bundling->bundles.count * sizeof *routes.first_channel);
    return routes;
}

void nv_routes_free(nv_routes *routes)
{
    free(routes->channels.items);
    free(routes->hops.items);
    free(routes->steps.items);
    free(routes->first_channel);
    free(routes->heights);
    nv_interner_free(&routes->arbiters);
    nv_routes_forget(routes);
}

void nv_routes_forget(nv_routes *routes)
{
    nv_interner_free(&routes->legs);
    nv_map_free(&routes->known_steps);
}

static uint32_t channel_of(nv_routes *routes, uint32_t bundle, uint32_t direction, uint32_t virtual_channel)
{
    uint32_t first = routes->first_channel[bundle];
    for (uint32_t index = first; index != NV_NONE; index = routes->channels.items[index].sibling) {
        const nv_channel *channel = &routes->channels.items[index];
        if (channel->direction == direction && channel->virtual_channel == virtual_channel)
            return index;
    }
    routes->first_channel[bundle] = routes->channels.count;
    NV_PUSH(routes->channels, (nv_channel){bundle, direction, virtual_channel, first});
    return routes->first_channel[bundle];
}

static uint32_t distance(const leg_builder *builder, uint32_t device)
{
    return nv_paths_distance(builder->routes->paths, builder->leg.tier, device, builder->leg.to);
}

/* Adds one link of each bundle that brings `from` closer. */
static void add_candidates(const leg_builder *builder, uint32_t from, candidate_list *found)
{
    const nv_bundling *bundling = builder->routes->bundling;
    const nv_device *device = &builder->topology->devices[from];
    uint32_t closer = distance(builder, from) - 1;
    uint32_t first = found->count;
    bool ends_at_device = closer == 0 && builder->leg.to < builder->topology->device_count;
    for (uint32_t i = 0; i < device->link_count; i++) {
        uint32_t index = device->links[i];
        const nv_link *link = &builder->topology->links[index];
        uint32_t to = nv_link_peer(link, from);
        if ((ends_at_device && to != builder->leg.to) ||
            nv_link_tier(link->spec->kind) != builder->leg.tier ||
            !nv_paths_usable(builder->routes->paths, index))
            continue;
        uint32_t bundle = bundling->of_link[index].bundle;
        bool repeated = false;
        if (bundling->bundles.items[bundle].width > 1)
            for (uint32_t j = found->count; j > first && !repeated; j--)
                repeated = bundling->of_link[found->items[j - 1].link].bundle == bundle;
        if (!repeated && (closer == 0 || nv_device_forwards(builder->topology->devices[to].kind)) &&
            distance(builder, to) == closer)
            NV_PUSH(*found, (nv_candidate){index, from, to, closer == 0});
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const nv_candidate *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->to, b->to), NV_COMPARE(a->link, b->link));
}

static void apply_routing_rule(const leg_builder *builder, candidate_list *found)
{
    const nv_routing_rule *rule = nv_routing_rule_of(builder->topology->links[found->items[0].link].spec);
    if (!rule->choose || found->count == 1)
        return;
    qsort(found->items, found->count, sizeof *found->items, compare_candidates);
    nv_routing_query query = {builder->routes->paths, builder->leg, builder->flow_hash, found->items,
                              found->count};
    found->items[0] = found->items[rule->choose(&query)];
    found->count = 1;
}

static bool goes_up(const nv_routes *routes, uint32_t from, uint32_t to)
{
    if (routes->heights[from] != routes->heights[to])
        return routes->heights[from] < routes->heights[to];
    return routes->bundling->cluster[from] < routes->bundling->cluster[to];
}

static uint32_t step_from(leg_builder *builder, nv_place place);

/* Builds the rest of the route first, since its turns decide this hop's virtual channel. */
static nv_hop make_hop(leg_builder *builder, nv_candidate taken,
                       nv_route_step *step) // NOLINT(misc-no-recursion)
{
    nv_routes *routes = builder->routes;
    uint32_t next =
        taken.ends_leg ? builder->next_leg_step : step_from(builder, routes->bundling->cluster[taken.to]);
    bool up = goes_up(routes, taken.from, taken.to);
    uint32_t turns = next == NV_NONE ? 0 : routes->steps.items[next].turns[!up];
    step->turns[0] = (uint16_t)NV_MAX(step->turns[0], turns);
    step->turns[1] = (uint16_t)NV_MAX(step->turns[1], turns + up);

    /* Data leaves the links between legs, so only the turns of this leg need the hardware's channels. */
    uint32_t later_turns =
        builder->next_leg_step == NV_NONE ? 0 : routes->steps.items[builder->next_leg_step].turns[1];
    const nv_link *link = &builder->topology->links[taken.link];
    if (turns >= later_turns + link->spec->virtual_channels)
        builder->too_narrow = taken.link;

    nv_membership member = routes->bundling->of_link[taken.link];
    uint32_t direction = (link->ends[0] != taken.from) != member.reversed;
    /* Virtual channel 0 is kept for packets that end at the far device, so that those it relays never block
     * them. */
    return (nv_hop){channel_of(routes, member.bundle, direction, next == NV_NONE ? 0 : turns + 1), next};
}

static uint32_t add_step(nv_routes *routes, nv_route_step step, const nv_hop *hops)
{
    uint32_t *channels = NV_NEW(uint32_t, step.hop_count);
    step.first_hop = routes->hops.count;
    for (uint32_t i = 0; i < step.hop_count; i++) {
        NV_PUSH(routes->hops, hops[i]);
        channels[i] = hops[i].channel;
    }
    step.arbiter = nv_intern(&routes->arbiters, channels, step.hop_count * sizeof *channels);
    free(channels);
    NV_PUSH(routes->steps, step);
    return routes->steps.count - 1;
}

/* A switch group sends from those of its clusters that are nearest the destination. */
static candidate_list candidates_from(const leg_builder *builder, nv_place place)
{
    uint32_t count = 0;
    const uint32_t *devices = nv_place_devices(builder->routes->paths, place, &count);
    uint32_t nearest = NV_NONE;
    for (uint32_t i = 0; i < count && count > 1; i++)
        nearest = NV_MIN(nearest, distance(builder, devices[i]));

    candidate_list found = {0};
    for (uint32_t i = 0; i < count; i++)
        if (count == 1 || (builder->routes->bundling->cluster[devices[i]] == devices[i] &&
                           distance(builder, devices[i]) == nearest))
            add_candidates(builder, devices[i], &found);
    assert(found.count > 0);
    apply_routing_rule(builder, &found);
    return found;
}

/* The recursion is as deep as the leg is long. */
static uint32_t step_from(leg_builder *builder, nv_place place) // NOLINT(misc-no-recursion)
{
    uint64_t key = (uint64_t)builder->number << 32 | place;
    uint32_t index = nv_map_get(&builder->routes->known_steps, key);
    if (index != NV_NONE)
        return index;

    candidate_list found = candidates_from(builder, place);
    nv_route_step step = {.hop_count = found.count};
    nv_hop *hops = NV_NEW(nv_hop, found.count);
    for (uint32_t i = 0; i < found.count; i++)
        hops[i] = make_hop(builder, found.items[i], &step);
    index = add_step(builder->routes, step, hops);
    nv_map_put(&builder->routes->known_steps, key, index);
    free(hops);
    free(found.items);
    return index;
}

/* Whether the rule of the links on which the leg starts tells connections apart. */
static bool routes_per_connection(const leg_builder *builder, nv_place from)
{
    uint32_t count = 0;
    const nv_device *device =
        &builder->topology->devices[nv_place_devices(builder->routes->paths, from, &count)[0]];
    for (uint32_t i = device->link_count; i > 0; i--) {
        const nv_link_spec *spec = builder->topology->links[device->links[i - 1]].spec;
        if (nv_link_tier(spec->kind) == builder->leg.tier)
            return nv_routing_rule_of(spec)->per_connection;
    }
    return false;
}

static bool refuse_narrow_link(const nv_topology *topology, uint32_t link, nv_error *error)
{
    nv_text name = {0};
    nv_link_name(topology, link, &name);
    const nv_link_spec *spec = topology->links[link].spec;
    nv_fail(error, NV_BAD_INPUT,
            "%s: a route through it could deadlock on %u virtual channel(s); raise %s.virtual_channels",
            nv_text_get(&name), spec->virtual_channels, nv_link_kind_name(spec->kind));
    nv_text_free(&name);
    return false;
}

bool nv_routes_find(nv_routes *routes, const nv_path_request *request, uint32_t connection, nv_route *route,
                    nv_error *error)
{
    const nv_path *path = &route->path;
    if (!nv_paths_find(routes->paths, request, &route->path, error))
        return false;
    assert(path->leg_count > 0);
    route->flow_hash =
        nv_hash_more(nv_hash_more(routes->seed, request->flow ? request->flow - 1 : connection), request->to);
    leg_builder builder = {.routes = routes,
                           .topology = nv_paths_topology(routes->paths),
                           .next_leg_step = NV_NONE,
                           .flow_hash = route->flow_hash,
                           .too_narrow = NV_NONE};
    for (uint32_t leg = path->leg_count; leg-- > 0;) {
        nv_place from = leg == 0 ? path->from : path->legs[leg - 1].to;
        builder.leg = path->legs[leg];
        uint64_t own_hash = routes_per_connection(&builder, from) ? route->flow_hash : 0;
        uint64_t key[] = {builder.leg.tier, builder.leg.to, builder.next_leg_step, own_hash};
        builder.number = nv_intern(&routes->legs, key, sizeof key);
        builder.next_leg_step = step_from(&builder, from);
    }
    uint32_t count = 0;
    const nv_device *sender =
        &builder.topology->devices[*nv_place_devices(routes->paths, path->from, &count)];
    route->source_latency_ps = path->from < builder.topology->device_count ? sender->spec->latency_ps : 0;
    route->latency_ps = path->latency_ps - sender->spec->latency_ps + route->source_latency_ps;
    route->step = builder.next_leg_step;
    return builder.too_narrow == NV_NONE || refuse_narrow_link(builder.topology, builder.too_narrow, error);
}
