/* Builds the forks of a route, the ways from them to every waypoint, and the ways on to the destination. */
#include "network/routing/detours.h"

/* The turns that steps of each stage are said to have ahead, which sets their virtual channels apart. */
enum {
    WAYPOINT_TURNS = NV_CLASS_CHANNELS / 4,
    FORK_TURNS = 2 * WAYPOINT_TURNS,
};

/* What routes->detours.known holds. */
enum {
    WAYS_ON,   /* by leg: the first in `ways` */
    WAYS_OUT,  /* by device and class: a fork that has them */
    WAYPOINT,  /* by waypoint: its step */
    FORK,      /* by leg and device: its step */
    FIRST_STEP /* by leg and device */
};

static uint64_t key_of(uint32_t what, uint32_t first, uint32_t second)
{
    return (uint64_t)what << 60 | (uint64_t)first << 28 | second;
}

static bool is_waypoint(const nv_leg_builder *builder, uint32_t index)
{
    const nv_topology *topology = builder->topology;
    nv_device device = nv_device_at(topology, index);
    if (builder->crosses_gpus || !nv_device_forwards(device.kind))
        return builder->crosses_gpus && device.kind == NV_DEVICE_GPU;
    for (uint32_t i = 0; i < device.link_count; i++) {
        nv_link link = nv_link_of(topology, device, i);
        if (nv_link_tier(link.spec->kind) == builder->leg.tier &&
            !nv_device_forwards(nv_peer_kind(topology, device, i)))
            return true;
    }
    return false;
}

static const nv_indices *waypoints_of(const nv_leg_builder *builder)
{
    nv_indices *waypoints =
        &builder->routes->detours.waypoints[builder->crosses_gpus ? NV_TIER_COUNT : builder->leg.tier];
    bool is_listed = waypoints->count > 0;
    for (uint32_t device = 0; device < builder->topology->device_count && !is_listed; device++)
        if (is_waypoint(builder, device))
            NV_PUSH(*waypoints, device);
    return waypoints;
}

static uint32_t add_junction(nv_routes *routes, nv_route_step step, const nv_hop *hops, nv_junction junction)
{
    uint32_t index = nv_routes_add_step(routes, step, hops);
    nv_map_put(&routes->detours.junction_of_step, index, routes->detours.junctions.count);
    NV_PUSH(routes->detours.junctions, junction);
    return index;
}

/* Builds the ways on from every waypoint, once for each leg. */
static uint32_t ways_on(nv_leg_builder *builder)
{
    nv_detours *detours = &builder->routes->detours;
    uint32_t first = nv_map_get(&detours->known, key_of(WAYS_ON, builder->number, 0));
    if (first != NV_NONE)
        return first;
    first = detours->ways.count;
    const nv_indices *waypoints = waypoints_of(builder);
    for (uint32_t i = 0; i < waypoints->count; i++) {
        uint32_t hops = nv_leg_distance(builder, waypoints->items[i]);
        uint32_t step = hops == 0 || hops == NV_NONE ? NV_NONE : nv_leg_build(builder, waypoints->items[i]);
        NV_PUSH(detours->ways, (nv_way){i, step, hops});
    }
    nv_map_put(&detours->known, key_of(WAYS_ON, builder->number, 0), first);
    return first;
}

/* It has no hops: a packet there takes its way on. */
static uint32_t waypoint_step(nv_routes *routes, uint32_t device, uint32_t waypoint)
{
    uint32_t step = nv_map_get(&routes->detours.known, key_of(WAYPOINT, waypoint, device));
    if (step == NV_NONE) {
        step = add_junction(routes, (nv_route_step){.turns = {WAYPOINT_TURNS, WAYPOINT_TURNS}}, NULL,
                            (nv_junction){.waypoint = waypoint});
        nv_map_put(&routes->detours.known, key_of(WAYPOINT, waypoint, device), step);
    }
    return step;
}

/* Gives a fork its ways to the waypoints within reach, which all forks at that device share. The way to the
 * device itself has no step. */
static void add_ways_out(nv_leg_builder *builder, uint32_t device, nv_junction *fork)
{
    nv_detours *detours = &builder->routes->detours;
    uint64_t key = key_of(WAYS_OUT, device, builder->traffic_class);
    uint32_t known = nv_map_get(&detours->known, key);
    if (known != NV_NONE) {
        fork->first_way_out = detours->junctions.items[known].first_way_out;
        fork->way_out_count = detours->junctions.items[known].way_out_count;
        return;
    }
    fork->first_way_out = detours->ways.count;
    const nv_indices *waypoints = waypoints_of(builder);
    nv_leg_builder out = *builder;
    for (uint32_t i = 0; i < waypoints->count; i++) {
        out.leg.to = waypoints->items[i];
        nv_way way = {i, NV_NONE, nv_leg_distance(&out, device)};
        if (way.hops == NV_NONE)
            continue;
        if (way.hops > 0) {
            out.next_leg_step = waypoint_step(builder->routes, out.leg.to, i);
            way.step = nv_leg_build(&out, device);
        }
        NV_PUSH(detours->ways, way);
        fork->way_out_count++;
    }
    builder->too_narrow = out.too_narrow;
    nv_map_put(&detours->known, key, detours->junctions.count); /* the fork is added next */
}

typedef NV_ARRAY(nv_hop) hop_list;

static hop_list copy_hops(const nv_routes *routes, uint32_t step)
{
    hop_list hops = {0};
    for (uint32_t i = 0; i < routes->steps.items[step].hop_count; i++)
        NV_PUSH(hops, nv_step_hop(routes, step, i));
    return hops;
}

/* No packet takes a fork's own hops. They describe the route to a sender: its links, and one way onward. */
static hop_list describe_fork(const nv_leg_builder *builder, const nv_junction *fork)
{
    const nv_routes *routes = builder->routes;
    if (!builder->crosses_gpus)
        return copy_hops(routes, fork->minimal.step);
    hop_list hops = {0};
    uint32_t onward = nv_step_hop(routes, fork->minimal.step, 0).next_step;
    const nv_way *ways = &routes->detours.ways.items[fork->first_way_out];
    for (const nv_way *way = ways; way < ways + fork->way_out_count; way++)
        for (uint32_t i = 0; way->hops == 1 && i < routes->steps.items[way->step].hop_count; i++)
            NV_PUSH(hops, (nv_hop){nv_step_hop(routes, way->step, i).channel, onward});
    return hops;
}

static uint32_t fork_at(nv_leg_builder *builder, const nv_routing_rule *rule, uint32_t device)
{
    nv_routes *routes = builder->routes;
    uint32_t step = nv_map_get(&routes->detours.known, key_of(FORK, builder->number, device));
    if (step != NV_NONE)
        return step;
    nv_junction fork = {
        .rule = rule, .minimal = {NV_NONE, nv_leg_build(builder, device), nv_leg_distance(builder, device)}};
    add_ways_out(builder, device, &fork);
    hop_list hops = describe_fork(builder, &fork);
    step = add_junction(routes, (nv_route_step){.hop_count = hops.count, .turns = {FORK_TURNS, FORK_TURNS}},
                        hops.items, fork);
    free(hops.items);
    nv_map_put(&routes->detours.known, key_of(FORK, builder->number, device), step);
    return step;
}

/* An endpoint's links say nothing of the queues beyond, so among switches the fork is at the first. */
uint32_t nv_detours_build(nv_leg_builder *builder, const nv_routing_rule *rule, uint32_t from,
                          nv_route *route)
{
    nv_routes *routes = builder->routes;
    uint32_t minimal = nv_leg_build(builder, from);
    route->first_way_on = ways_on(builder);
    if (builder->crosses_gpus)
        return fork_at(builder, rule, from);
    uint32_t step = nv_map_get(&routes->detours.known, key_of(FIRST_STEP, builder->number, from));
    if (step != NV_NONE || nv_leg_distance(builder, from) == 1)
        return step != NV_NONE ? step : minimal;

    hop_list hops = copy_hops(routes, minimal);
    for (nv_hop *hop = hops.items; hop < hops.items + hops.count; hop++) {
        nv_channel channel = routes->channels.items[hop->channel];
        nv_link link = nv_link_at(builder->topology, routes->bundling->bundles.items[channel.bundle].link);
        hop->next_step = fork_at(builder, rule, link.ends[1 - channel.direction]);
        hop->channel = nv_leg_channel(builder, channel, FORK_TURNS);
    }
    step = nv_routes_add_step(
        routes, (nv_route_step){.hop_count = hops.count, .turns = {FORK_TURNS, FORK_TURNS + 1}}, hops.items);
    free(hops.items);
    nv_map_put(&routes->detours.known, key_of(FIRST_STEP, builder->number, from), step);
    return step;
}

bool nv_detours_fit(const nv_topology *topology, nv_link_kind kind, nv_error *error)
{
    for (uint32_t index = 0; index < topology->link_count; index++) {
        nv_link link = nv_link_at(topology, index);
        nv_device_kind first = nv_device_at(topology, link.ends[0]).kind;
        nv_device_kind second = nv_device_at(topology, link.ends[1]).kind;
        bool joins_routers = nv_device_forwards(first) || first == NV_DEVICE_GPU;
        if (link.spec->kind == kind && nv_link_tier(kind) != NV_TIER_HOST && first == second && joins_routers)
            return true;
    }
    return nv_fail(error, NV_BAD_INPUT,
                   "it needs somewhere to detour by, but no such link joins two NVSwitches, two network "
                   "switches or two GPUs");
}
