#include "network/routes.h"

#include "base/random.h"

#include <assert.h>
#include <string.h>

/* One leg of the route being built. */
typedef struct {
    nv_routes *routes;
    const nv_topology *topology;
    nv_leg leg;
    uint32_t then_step; /* the first step of the following leg, or NV_NONE */
    uint64_t key;       /* equal for legs that may share steps */
    uint64_t flow;
    uint32_t too_narrow; /* a link short of virtual channels, or NV_NONE */
} leg_builder;

/* A link on which a device may send. */
typedef struct {
    uint32_t link, from, to;
    bool arrives;
} way;

typedef NV_ARRAY(way) way_list;

static uint32_t *measure_heights(const nv_topology *topology)
{
    uint32_t *heights = NV_NEW(uint32_t, topology->device_count);
    uint32_t *queue = NV_NEW(uint32_t, topology->device_count);
    uint32_t queued = 0;
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++) {
        queue[queued++] = topology->gpus[gpu];
        heights[topology->gpus[gpu]] = 1;
    }
    for (uint32_t next = 0; next < queued; next++) {
        const nv_device *device = &topology->devices[queue[next]];
        for (uint32_t i = 0; i < device->link_count; i++) {
            uint32_t peer = nv_link_peer(&topology->links[device->links[i]], queue[next]);
            if (heights[peer] == 0) {
                heights[peer] = heights[queue[next]] + 1;
                queue[queued++] = peer;
            }
        }
    }
    free(queue);
    for (uint32_t device = 0; device < topology->device_count; device++) {
        nv_device_kind kind = topology->devices[device].kind;
        if (!nv_device_forwards(kind))
            heights[device] = 0;
        else if (kind == NV_DEVICE_CPU)
            heights[device] = NV_NONE; /* the root of its PCIe tree */
    }
    return heights;
}

nv_routes nv_routes_create(nv_paths *paths, const nv_bundling *bundling)
{
    nv_routes routes = {
        .paths = paths,
        .bundling = bundling,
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
    nv_map_free(&routes->exits);
    nv_map_free(&routes->known_steps);
}

void nv_routes_forget(nv_routes *routes)
{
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
static void add_ways(const leg_builder *builder, uint32_t from, way_list *ways)
{
    const nv_bundling *bundling = builder->routes->bundling;
    const nv_device *device = &builder->topology->devices[from];
    uint32_t closer = distance(builder, from) - 1;
    uint32_t first_way = ways->count;
    for (uint32_t i = 0; i < device->link_count; i++) {
        uint32_t index = device->links[i];
        const nv_link *link = &builder->topology->links[index];
        if (nv_link_tier(link->spec->kind) != builder->leg.tier ||
            !nv_paths_usable(builder->routes->paths, index))
            continue;
        uint32_t bundle = bundling->of_link[index].bundle;
        bool repeated = false;
        if (bundling->bundles.items[bundle].width > 1)
            for (uint32_t j = ways->count; j > first_way && !repeated; j--)
                repeated = bundling->of_link[ways->items[j - 1].link].bundle == bundle;
        uint32_t to = nv_link_peer(link, from);
        if (!repeated && (closer == 0 || nv_device_forwards(builder->topology->devices[to].kind)) &&
            distance(builder, to) == closer)
            NV_PUSH(*ways, (way){index, from, to, closer == 0});
    }
}

static bool has_endpoint(const nv_topology *topology, uint32_t index)
{
    const nv_device *device = &topology->devices[index];
    for (uint32_t i = 0; i < device->link_count; i++)
        if (!nv_device_forwards(
                topology->devices[nv_link_peer(&topology->links[device->links[i]], index)].kind))
            return true;
    return false;
}

/* As a fat tree's subnet manager does it: the endpoints of one leaf come down different links, and above
 * the leaves, different leaves do. */
static uint64_t static_choice(const leg_builder *builder, uint32_t from)
{
    const nv_topology *topology = builder->topology;
    uint32_t count = 0;
    uint32_t target = nv_place_devices(builder->routes->paths, builder->leg.to, &count)[0];
    const nv_device *device = &topology->devices[target];
    for (uint32_t i = 0; i < device->link_count; i++) {
        const nv_link *link = &topology->links[device->links[i]];
        if (nv_link_tier(link->spec->kind) != builder->leg.tier)
            continue;
        uint64_t leaf = topology->devices[nv_link_peer(link, target)].number;
        bool near_leaf = distance(builder, from) <= 2 || has_endpoint(topology, from);
        return near_leaf ? leaf + link->ports[link->ends[0] == target] : leaf;
    }
    return 0;
}

static int compare_ways(const void *left, const void *right)
{
    const way *a = left;
    const way *b = right;
    if (a->to != b->to)
        return a->to < b->to ? -1 : 1;
    return (a->link > b->link) - (a->link < b->link);
}

static void keep_chosen_way(const leg_builder *builder, way_list *ways)
{
    way first = ways->items[0];
    nv_routing routing = builder->topology->links[first.link].spec->routing;
    if (routing == NV_ROUTING_ADAPTIVE || ways->count == 1)
        return;
    qsort(ways->items, ways->count, sizeof *ways->items, compare_ways);
    uint64_t choice = routing == NV_ROUTING_ECMP ? nv_hash_more(builder->flow, first.from)
                                                 : static_choice(builder, first.from);
    ways->items[0] = ways->items[choice % ways->count];
    ways->count = 1;
}

static bool goes_up(const nv_routes *routes, uint32_t from, uint32_t to)
{
    if (routes->heights[from] != routes->heights[to])
        return routes->heights[from] < routes->heights[to];
    return routes->bundling->cluster[from] < routes->bundling->cluster[to];
}

static uint32_t step_from(leg_builder *builder, nv_place place);

/* Builds the rest of the route first, since its turns decide this hop's virtual channel. */
static nv_hop make_hop(leg_builder *builder, way taken, nv_route_step *step) // NOLINT(misc-no-recursion)
{
    nv_routes *routes = builder->routes;
    uint32_t next =
        taken.arrives ? builder->then_step : step_from(builder, routes->bundling->cluster[taken.to]);
    bool up = goes_up(routes, taken.from, taken.to);
    uint32_t turns = next == NV_NONE ? 0 : routes->steps.items[next].turns[!up];
    step->turns[0] = (uint16_t)NV_MAX(step->turns[0], turns);
    step->turns[1] = (uint16_t)NV_MAX(step->turns[1], turns + up);

    /* Data leaves the links between legs, so only the turns of this leg need the hardware's channels. */
    uint32_t later_turns =
        builder->then_step == NV_NONE ? 0 : routes->steps.items[builder->then_step].turns[1];
    const nv_link *link = &builder->topology->links[taken.link];
    if (turns >= later_turns + link->spec->virtual_channels)
        builder->too_narrow = taken.link;

    nv_membership member = routes->bundling->of_link[taken.link];
    uint32_t direction = (link->ends[0] != taken.from) != member.reversed;
    /* Packets that end at the far device never share a buffer with those that it passes on. */
    return (nv_hop){channel_of(routes, member.bundle, direction, next == NV_NONE ? 0 : turns + 1), next};
}

static uint32_t add_step(nv_routes *routes, nv_route_step step, const nv_hop *hops)
{
    uint64_t exit_key = 0;
    step.first_hop = routes->hops.count;
    for (uint32_t i = 0; i < step.hop_count; i++) {
        NV_PUSH(routes->hops, hops[i]);
        exit_key = nv_hash_more(exit_key, hops[i].channel);
    }
    step.exit = nv_map_get(&routes->exits, exit_key);
    if (step.exit == NV_NONE) {
        step.exit = routes->exits.count;
        nv_map_put(&routes->exits, exit_key, step.exit);
    }
    NV_PUSH(routes->steps, step);
    return routes->steps.count - 1;
}

static way_list ways_from(const leg_builder *builder, nv_place place)
{
    uint32_t count = 0;
    const uint32_t *devices = nv_place_devices(builder->routes->paths, place, &count);
    uint32_t nearest = NV_NONE;
    for (uint32_t i = 0; i < count && count > 1; i++)
        nearest = NV_MIN(nearest, distance(builder, devices[i]));

    way_list ways = {0};
    for (uint32_t i = 0; i < count; i++)
        if (count == 1 || (builder->routes->bundling->cluster[devices[i]] == devices[i] &&
                           distance(builder, devices[i]) == nearest))
            add_ways(builder, devices[i], &ways);
    assert(ways.count > 0);
    keep_chosen_way(builder, &ways);
    return ways;
}

/* The recursion is as deep as the leg is long. */
static uint32_t step_from(leg_builder *builder, nv_place place) // NOLINT(misc-no-recursion)
{
    uint64_t key = nv_hash_more(builder->key, place);
    uint32_t index = nv_map_get(&builder->routes->known_steps, key);
    if (index != NV_NONE)
        return index;

    way_list ways = ways_from(builder, place);
    nv_route_step step = {.hop_count = ways.count};
    nv_hop *hops = NV_NEW(nv_hop, ways.count);
    for (uint32_t i = 0; i < ways.count; i++)
        hops[i] = make_hop(builder, ways.items[i], &step);
    index = add_step(builder->routes, step, hops);
    nv_map_put(&builder->routes->known_steps, key, index);
    free(hops);
    free(ways.items);
    return index;
}

static bool hashes_flows(const leg_builder *builder, nv_place from)
{
    uint32_t count = 0;
    const nv_device *device =
        &builder->topology->devices[nv_place_devices(builder->routes->paths, from, &count)[0]];
    for (uint32_t i = device->link_count; i > 0; i--) {
        const nv_link_spec *spec = builder->topology->links[device->links[i - 1]].spec;
        if (nv_link_tier(spec->kind) == builder->leg.tier)
            return spec->routing == NV_ROUTING_ECMP;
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

bool nv_routes_find(nv_routes *routes, const nv_path *path, uint64_t flow, uint32_t *step, nv_error *error)
{
    assert(path->leg_count > 0);
    leg_builder builder = {.routes = routes,
                           .topology = nv_paths_topology(routes->paths),
                           .then_step = NV_NONE,
                           .flow = flow,
                           .too_narrow = NV_NONE};
    for (uint32_t leg = path->leg_count; leg-- > 0;) {
        nv_place from = leg == 0 ? path->from : path->legs[leg - 1].to;
        builder.leg = path->legs[leg];
        builder.key = nv_hash_more(nv_hash_more(builder.leg.tier, builder.leg.to), builder.then_step);
        if (hashes_flows(&builder, from))
            builder.key = nv_hash_more(builder.key, flow);
        builder.then_step = step_from(&builder, from);
    }
    *step = builder.then_step;
    return builder.too_narrow == NV_NONE || refuse_narrow_link(builder.topology, builder.too_narrow, error);
}
