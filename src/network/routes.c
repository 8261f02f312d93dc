/* Builds routes leg by leg, from the destination backwards, and gives each hop its virtual channel. */
#include "network/routes.h"

#include "base/random.h"
#include "network/routing/detours.h"
#include "topology/search.h"

#include <assert.h>
#include <string.h>

typedef NV_ARRAY(nv_candidate) candidate_list;

nv_routes nv_routes_create(nv_paths *paths, const nv_bundling *bundling, uint64_t seed)
{
    nv_routes routes = {
        .paths = paths,
        .bundling = bundling,
        .seed = seed,
        .first_channel = NV_NEW(uint32_t, bundling->bundles.count),
        .heights = nv_paths_heights(paths),
    };
    memset(routes.first_channel, 0xff, bundling->bundles.count * sizeof *routes.first_channel);
    return routes;
}

void nv_routes_free(nv_routes *routes)
{
    nv_routes_clear(routes);
    free(routes->channels.items);
    free(routes->next_steps.items);
    free(routes->steps.items);
    free(routes->first_channel);
    free((void *)routes->mesh_hops.items);
    for (size_t i = 0; i < NV_COUNT(routes->detours.waypoints); i++)
        free(routes->detours.waypoints[i].items);
    free(routes->detours.ways.items);
    free(routes->detours.junctions.items);
}

void nv_routes_forget(nv_routes *routes)
{
    nv_interner_free(&routes->legs);
    nv_map_free(&routes->known_steps);
    nv_map_free(&routes->detours.known);
    nv_map_free(&routes->mesh_hops_to);
    while (routes->mesh_hops.count > 0)
        free(routes->mesh_hops.items[--routes->mesh_hops.count]);
}

void nv_routes_clear(nv_routes *routes)
{
    nv_routes_forget(routes);
    nv_interner_free(&routes->arbiters);
    nv_map_free(&routes->next_steps_by_hash);
    nv_map_free(&routes->detours.junction_of_step);
    routes->steps.count = routes->next_steps.count = 0;
    routes->detours.ways.count = routes->detours.junctions.count = 0;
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

uint32_t nv_leg_channel(const nv_leg_builder *builder, nv_channel like, uint32_t turns)
{
    /* A class's first virtual channel is kept for packets that end at the far device, so that those it relays
     * never block them. */
    uint32_t within_class = turns == NV_NONE ? 0 : turns + 1;
    return channel_of(builder->routes, like.bundle, like.direction,
                      builder->traffic_class * NV_CLASS_CHANNELS + within_class);
}

static bool joins_gpus(void *paths, const nv_topology *topology, uint32_t from, uint32_t link, uint32_t to)
{
    (void)from;
    return nv_link_at(topology, link).spec->kind == NV_LINK_NVLINK &&
           nv_device_at(topology, to).kind == NV_DEVICE_GPU && nv_paths_usable(paths, link);
}

uint32_t nv_leg_distance(const nv_leg_builder *builder, uint32_t device)
{
    nv_routes *routes = builder->routes;
    if (!builder->crosses_gpus)
        return nv_paths_distance(routes->paths, builder->leg.tier, device, builder->leg.to);
    uint32_t known = nv_map_get(&routes->mesh_hops_to, builder->leg.to);
    if (known == NV_NONE) {
        nv_search search = nv_search_create(builder->topology->device_count);
        nv_search_reach(&search, builder->leg.to, 0);
        nv_search_links(&search, builder->topology, joins_gpus, routes->paths);
        nv_map_put(&routes->mesh_hops_to, builder->leg.to, known = routes->mesh_hops.count);
        NV_PUSH(routes->mesh_hops, search.hops);
        free(search.order);
    }
    return routes->mesh_hops.items[known][device];
}

static bool has_bundle(const nv_bundling *bundling, const candidate_list *found, uint32_t first,
                       uint32_t link)
{
    uint32_t bundle = bundling->of_link[link].bundle;
    for (uint32_t i = found->count; i > first && bundling->bundles.items[bundle].width > 1; i--)
        if (bundling->of_link[found->items[i - 1].link].bundle == bundle)
            return true;
    return false;
}

/* Adds one link of each bundle that brings `from` closer. */
static void add_candidates(const nv_leg_builder *builder, uint32_t from, candidate_list *found)
{
    const nv_topology *topology = builder->topology;
    nv_device device = nv_device_at(topology, from);
    uint32_t closer = nv_leg_distance(builder, from) - 1;
    uint32_t first = found->count;
    bool ends_at_device = closer == 0 && builder->leg.to < topology->device_count;
    bool on_nvlink = builder->leg.tier == NV_TIER_NVLINK;
    uint32_t measured = NV_NONE;
    bool is_closer = false;
    for (uint32_t i = on_nvlink ? 0 : device.nvlink_count;
         i < (on_nvlink ? device.nvlink_count : device.link_count); i++) {
        uint32_t index = nv_device_link(device, i);
        nv_link link = nv_link_at(topology, index);
        uint32_t to = nv_link_peer(link, from);
        if ((ends_at_device && to != builder->leg.to) || nv_link_tier(link.spec->kind) != builder->leg.tier ||
            has_bundle(builder->routes->bundling, found, first, index))
            continue;
        if (to != measured) { /* parallel links lie together */
            measured = to;
            is_closer = ends_at_device || ((closer == 0 || builder->crosses_gpus ||
                                            nv_device_forwards(nv_device_at(topology, to).kind)) &&
                                           nv_leg_distance(builder, to) == closer);
        }
        if (is_closer && nv_paths_usable(builder->routes->paths, index))
            NV_PUSH(*found, (nv_candidate){index, from, to, closer == 0});
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const nv_candidate *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->to, b->to), NV_COMPARE(a->link, b->link));
}

static void apply_routing_rule(nv_leg_builder *builder, candidate_list *found)
{
    const nv_routing_rule *rule =
        nv_routing_rule_of(nv_link_at(builder->topology, found->items[0].link).spec);
    if (!rule->choose || found->count == 1)
        return;
    qsort(found->items, found->count, sizeof *found->items, compare_candidates);
    nv_routing_query query = {builder->routes->paths, builder->leg, builder->flow_hash, found->items,
                              found->count};
    nv_candidate chosen = found->items[rule->choose(&query)];
    builder->used_hash |= rule->per_connection;
    uint32_t kept = 0;
    for (const nv_candidate *other = found->items; other < found->items + found->count; other++)
        if (other->link == chosen.link || (rule->keeps_parallel_links && other->to == chosen.to))
            found->items[kept++] = *other;
    found->count = kept;
}

static bool goes_up(const nv_routes *routes, uint32_t from, uint32_t to)
{
    if (routes->heights[from] != routes->heights[to])
        return routes->heights[from] < routes->heights[to];
    return routes->bundling->cluster[from] < routes->bundling->cluster[to];
}

/* The rest of the route, from step `next`, is built first, since its turns decide this hop's virtual channel.
 */
static nv_hop make_hop(nv_leg_builder *builder, nv_candidate taken, uint32_t next, nv_route_step *step)
{
    nv_routes *routes = builder->routes;
    bool up = goes_up(routes, taken.from, taken.to);
    uint32_t turns = next == NV_NONE ? 0 : routes->steps.items[next].turns[!up];
    step->turns[0] = (uint16_t)NV_MAX(step->turns[0], turns);
    step->turns[1] = (uint16_t)NV_MAX(step->turns[1], turns + up);

    /* Data leaves the links between legs and in a GPU that forwards it, so only the turns of this leg need
     * the hardware's channels. */
    uint32_t later_turns =
        builder->next_leg_step == NV_NONE ? 0 : routes->steps.items[builder->next_leg_step].turns[1];
    nv_link link = nv_link_at(builder->topology, taken.link);
    uint32_t own_turns = builder->crosses_gpus ? 0 : turns - NV_MIN(later_turns, turns);
    uint32_t halves = builder->has_detours && !builder->crosses_gpus ? 2 : 1;
    if ((own_turns + 1) * halves * (builder->traffic_class + 1) > link.spec->virtual_channels)
        builder->too_narrow = taken.link;

    nv_membership member = routes->bundling->of_link[taken.link];
    uint32_t direction = (link.ends[0] != taken.from) != member.reversed;
    nv_channel like = {.bundle = member.bundle, .direction = direction};
    return (nv_hop){nv_leg_channel(builder, like, next == NV_NONE ? NV_NONE : turns), next};
}

/* Returns where the list of the hops' next steps begins. A list of one is not worth a search for its like. */
static uint32_t list_next_steps(nv_routes *routes, const nv_hop *hops, uint32_t count)
{
    nv_indices *lists = &routes->next_steps;
    uint32_t first = lists->count;
    uint64_t hash = 0;
    for (uint32_t i = 0; i < count; i++) {
        NV_PUSH(*lists, hops[i].next_step);
        hash = nv_hash_more(hash, hops[i].next_step);
    }
    if (count == 1)
        return first;
    uint32_t known = nv_map_get(&routes->next_steps_by_hash, hash);
    if (known != NV_NONE && known + count <= first &&
        memcmp(&lists->items[known], &lists->items[first], count * sizeof *lists->items) == 0) {
        lists->count = first;
        return known;
    }
    nv_map_put(&routes->next_steps_by_hash, hash, first);
    return first;
}

uint32_t nv_routes_add_step(nv_routes *routes, nv_route_step step, const nv_hop *hops)
{
    uint32_t *channels = NV_NEW(uint32_t, step.hop_count);
    for (uint32_t i = 0; i < step.hop_count; i++)
        channels[i] = hops[i].channel;
    step.arbiter = nv_intern(&routes->arbiters, channels, step.hop_count * sizeof *channels);
    step.channels = routes->arbiters.ends.items[step.arbiter] / (uint32_t)sizeof *channels - step.hop_count;
    step.next_steps = list_next_steps(routes, hops, step.hop_count);
    free(channels);
    NV_PUSH(routes->steps, step);
    return routes->steps.count - 1;
}

/* A switch group sends from those of its clusters that are nearest the destination. */
static candidate_list candidates_from(nv_leg_builder *builder, nv_place place)
{
    const nv_routes *routes = builder->routes;
    bool is_group = place >= builder->topology->device_count;
    uint32_t nearest = NV_NONE;
    if (is_group)
        NV_EACH_DEVICE (device, routes->paths, place)
            nearest = NV_MIN(nearest, nv_leg_distance(builder, device));

    candidate_list found = {0};
    NV_EACH_DEVICE (device, routes->paths, place)
        if (!is_group || nv_place_device(routes->paths, place, 1) == NV_NONE ||
            (routes->bundling->cluster[device] == device && nv_leg_distance(builder, device) == nearest))
            add_candidates(builder, device, &found);
    assert(found.count > 0);
    apply_routing_rule(builder, &found);
    return found;
}

/* The recursion is as deep as the leg is long. */
static uint32_t step_from(nv_leg_builder *builder, nv_place place) // NOLINT(misc-no-recursion)
{
    uint64_t key = (uint64_t)builder->number << 32 | place;
    uint32_t index = nv_map_get(&builder->routes->known_steps, key);
    if (index != NV_NONE)
        return index;
    index = nv_map_get(&builder->own_steps, place);
    bool caller_used_hash = builder->used_hash;
    builder->used_hash = index != NV_NONE;
    if (index != NV_NONE)
        return index;

    candidate_list found = candidates_from(builder, place);
    nv_route_step step = {.hop_count = found.count};
    nv_hop *hops = NV_NEW(nv_hop, found.count);
    uint32_t next = builder->next_leg_step;
    for (uint32_t i = 0; i < found.count; i++) {
        nv_candidate taken = found.items[i];
        if (!taken.ends_leg && (i == 0 || taken.to != found.items[i - 1].to)) /* parallel links share it */
            next = step_from(builder, builder->routes->bundling->cluster[taken.to]);
        hops[i] = make_hop(builder, taken, next, &step);
    }
    index = nv_routes_add_step(builder->routes, step, hops);
    if (builder->used_hash)
        nv_map_put(&builder->own_steps, place, index);
    else
        nv_map_put(&builder->routes->known_steps, key, index);
    builder->used_hash |= caller_used_hash;
    free(hops);
    free(found.items);
    return index;
}

uint32_t nv_leg_build(nv_leg_builder *builder, nv_place from)
{
    uint32_t key[] = {builder->leg.tier,      builder->leg.to,       builder->next_leg_step,
                      builder->traffic_class, builder->crosses_gpus, builder->has_detours};
    builder->number = nv_intern(&builder->routes->legs, key, sizeof key);
    uint32_t step = step_from(builder, from);
    nv_map_free(&builder->own_steps);
    return step;
}

/* The rule of the first link of the leg's tier at `from`, or NULL if either end is a switch group. */
static const nv_routing_rule *rule_at(const nv_topology *topology, nv_place from, nv_leg leg)
{
    if (from >= topology->device_count || leg.to >= topology->device_count)
        return NULL;
    nv_device device = nv_device_at(topology, from);
    for (uint32_t i = 0; i < device.link_count; i++)
        if (nv_link_tier(nv_link_of(topology, device, i).spec->kind) == leg.tier)
            return nv_routing_rule_of(nv_link_of(topology, device, i).spec);
    return NULL;
}

/* Whether the path goes from GPU to GPU over their own links, under a rule that may choose among all such. */
static bool crosses_mesh(const nv_topology *topology, const nv_path *path)
{
    if (path->tier != NV_TIER_NVLINK || path->hops != path->leg_count)
        return false;
    const nv_routing_rule *rule = rule_at(topology, path->from, path->legs[path->leg_count - 1]);
    if (!rule || rule->mesh == NV_MESH_NEVER || nv_device_at(topology, path->from).kind != NV_DEVICE_GPU)
        return false;
    for (const nv_leg *leg = path->legs; leg < path->legs + path->leg_count; leg++) {
        nv_device device = nv_device_at(topology, leg->to);
        if (device.kind != NV_DEVICE_GPU || (rule->mesh != NV_MESH_ALWAYS && !device.spec->forwards))
            return false;
    }
    return path->leg_count > 1 || rule->takes_detour;
}

/* Returns the first step. Only one leg has detours: the last whose rule asks for them. */
static uint32_t build_legs(nv_leg_builder *builder, nv_route *route)
{
    const nv_path *path = &route->path;
    builder->crosses_gpus = crosses_mesh(builder->topology, path);
    route->first_way_on = NV_NONE;
    for (uint32_t leg = path->leg_count; leg > 0; leg = builder->crosses_gpus ? 0 : leg - 1) {
        nv_place from = leg == 1 || builder->crosses_gpus ? path->from : path->legs[leg - 2].to;
        builder->leg = path->legs[leg - 1];
        const nv_routing_rule *rule = rule_at(builder->topology, from, builder->leg);
        builder->has_detours = rule && rule->takes_detour && route->first_way_on == NV_NONE;
        builder->next_leg_step =
            builder->has_detours ? nv_detours_build(builder, rule, from, route) : nv_leg_build(builder, from);
    }
    return builder->next_leg_step;
}

static bool refuse_narrow_link(const nv_leg_builder *builder, nv_error *error)
{
    const nv_topology *topology = builder->topology;
    uint32_t link = builder->too_narrow;
    nv_text name = {0};
    nv_link_name(topology, link, &name);
    const nv_link_spec *spec = nv_link_at(topology, link).spec;
    nv_fail(error, NV_BAD_INPUT,
            "%s: a route through it could deadlock on %u virtual channel(s)%s; raise %s.virtual_channels",
            nv_text_get(&name), spec->virtual_channels,
            builder->traffic_class > 0 ? ", which the traffic classes divide" : "",
            nv_link_kind_name(spec->kind));
    nv_text_free(&name);
    return false;
}

bool nv_routes_find(nv_routes *routes, const nv_path_request *request, uint32_t connection, nv_route *route,
                    nv_error *error)
{
    return nv_paths_find(routes->paths, request, &route->path, error) &&
           nv_routes_follow(routes, request, connection, route, error);
}

bool nv_routes_follow(nv_routes *routes, const nv_path_request *request, uint32_t connection, nv_route *route,
                      nv_error *error)
{
    const nv_path *path = &route->path;
    assert(path->leg_count > 0);
    route->flow_hash =
        nv_hash_more(nv_hash_more(routes->seed, request->flow ? request->flow - 1 : connection),
                     nv_place_address(routes->paths, request->to));
    nv_leg_builder builder = {.routes = routes,
                              .topology = nv_paths_topology(routes->paths),
                              .next_leg_step = NV_NONE,
                              .traffic_class = request->traffic_class,
                              .flow_hash = route->flow_hash,
                              .too_narrow = NV_NONE};
    route->step = build_legs(&builder, route);
    nv_device sender = nv_device_at(builder.topology, nv_place_first(builder.topology, path->from));
    route->source_latency_ps = path->from < builder.topology->device_count ? sender.spec->latency_ps : 0;
    route->latency_ps = path->latency_ps - sender.spec->latency_ps + route->source_latency_ps;
    return builder.too_narrow == NV_NONE || refuse_narrow_link(&builder, error);
}
