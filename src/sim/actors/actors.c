#include "sim/actors/world.h"

enum {
    PART_STACK_KIB = 32,
    SERVICE_STACK_KIB = 256,
    BATCH_LINKS = 16, /* trained at once: few enough for their actors' stacks to stay in the cache */
};

static uint32_t create_links(nv_world *world, uint64_t seed)
{
    const nv_topology *topology = world->topology;
    world->links = NV_NEW(nv_link_actor, topology->link_count);
    uint32_t lane_count = 0;
    for (uint32_t i = 0; i < topology->link_count; i++) {
        const nv_link_spec *spec = topology->links[i].spec;
        world->links[i] = (nv_link_actor){
            .random = nv_random_stream(seed, "link actor", i),
            .first_lane = lane_count,
            .lane_count = spec->lanes + nv_recovery_spare_lanes(world->recovery, spec->spare_lanes),
            .first_strike = NV_NONE,
        };
        lane_count += world->links[i].lane_count;
    }
    return lane_count;
}

static void create_lanes(nv_world *world, uint32_t lane_count, uint64_t seed)
{
    world->lanes = NV_NEW(nv_lane_actor, lane_count);
    for (uint32_t link = 0; link < world->topology->link_count; link++)
        for (uint32_t lane = 0; lane < world->links[link].lane_count; lane++)
            world->lanes[world->links[link].first_lane + lane] = (nv_lane_actor){
                .random = nv_random_stream(seed, "lane actor", (uint64_t)link << 32 | lane),
                .ber = world->topology->links[link].spec->ber,
                .link = link,
                .burst = NV_NONE,
            };
}

static void chain_strikes(nv_world *world)
{
    for (uint32_t i = 0; i < world->faults->count; i++) {
        const nv_fault *fault = &world->faults->items[i];
        for (uint32_t site = 0; site < fault->sites.count; site++) {
            nv_link_actor *link = &world->links[fault->sites.items[site].link];
            NV_PUSH(
                world->strikes,
                (nv_strike){.fault = i, .lane = fault->sites.items[site].lane, .next = link->first_strike});
            link->first_strike = world->strikes.count - 1;
            link->dynamic |= nv_fault_is_dynamic(fault);
        }
    }
}

nv_world *nv_world_create(const nv_topology *topology, const nv_faults *faults, uint64_t seed)
{
    nv_world *world = NV_NEW(nv_world, 1);
    *world = (nv_world){
        .topology = topology,
        .recovery = &topology->recovery,
        .faults = faults,
        .paths = nv_paths_create(topology),
        .ports = NV_NEW(uint8_t, 2 * (size_t)topology->link_count),
        .manager.routing = NV_NEW(uint8_t, topology->link_count),
        .fault_states = NV_NEW(nv_fault_state, faults->count),
        .device_faults = NV_NEW(uint32_t, topology->device_count),
        .conditions = NV_NEW(nv_link_condition, topology->link_count),
    };
    uint32_t lane_count = create_links(world, seed);
    create_lanes(world, lane_count, seed);
    chain_strikes(world);

    const nv_role roles[NV_ROLE_COUNT] = {
        [NV_ROLE_LANE] = {"lane", lane_count, PART_STACK_KIB, nv_lane_handle},
        [NV_ROLE_LINK] = {"link", topology->link_count, PART_STACK_KIB, nv_link_handle},
        [NV_ROLE_PORT] = {"port", 2 * topology->link_count, PART_STACK_KIB, nv_port_handle},
        [NV_ROLE_MANAGER] = {"fabric manager", 1, SERVICE_STACK_KIB, nv_manager_handle},
        [NV_ROLE_MONITOR] = {"health monitor", 1, SERVICE_STACK_KIB, nv_monitor_handle},
        [NV_ROLE_INJECTOR] = {"fault injector", 1, SERVICE_STACK_KIB, nv_injector_handle},
    };
    world->agenda = nv_agenda_create(roles, NV_ROLE_COUNT, world);
    return world;
}

void nv_world_free(nv_world *world)
{
    nv_agenda_free(world->agenda);
    nv_paths_free(world->paths);
    free(world->journal.entries.items);
    free(world->lanes);
    free(world->links);
    free(world->ports);
    free(world->manager.routing);
    free(world->manager.pending.items);
    free(world->manager.lost_gpus.items);
    free(world->monitor.watches.items);
    free(world->fault_states);
    free(world->strikes.items);
    free(world->device_faults);
    free(world->conditions);
    free(world->changed_links.items);
    free(world);
}

static nv_role_kind role_of(nv_signal_kind what)
{
    static const nv_signal_kind first_signals[NV_ROLE_COUNT] = {
        NV_LANE_ASSESS,     NV_LINK_POWER_ON, NV_PORT_ASSESS,
        NV_MANAGER_SILENCE, NV_MONITOR_WATCH, NV_INJECTOR_PREPARE,
    };
    nv_role_kind role = NV_ROLE_COUNT - 1;
    while (what < first_signals[role])
        role--;
    return role;
}

void nv_world_post(nv_world *world, int64_t delay_ps, nv_signal_kind what, uint32_t element, uint32_t about)
{
    nv_signal signal = {element, about, (uint16_t)role_of(what), (uint16_t)what};
    nv_agenda_post(world->agenda, world->timed ? delay_ps : NV_MIN(delay_ps, NV_NS), signal);
}

static void settle(nv_world *world)
{
    while (nv_agenda_pending(world->agenda) > 0)
        nv_agenda_advance(world->agenda, nv_agenda_next_ps(world->agenda));
}

void nv_world_bring_up(nv_world *world)
{
    nv_world_post(world, 0, NV_INJECTOR_PREPARE, 0, 0);
    settle(world);
    for (uint32_t link = 0; link < world->topology->link_count; link++) {
        nv_world_post(world, 0, NV_LINK_POWER_ON, link, 0);
        if ((link + 1) % BATCH_LINKS == 0)
            settle(world);
    }
    settle(world);
    nv_agenda_dismiss(world->agenda);
}

void nv_world_start(nv_world *world)
{
    nv_agenda_restart(world->agenda);
    world->timed = true;
    if (world->faults->count > 0)
        nv_world_post(world, 0, NV_INJECTOR_START, 0, 0);
    if (world->monitor.watches.count > 0)
        nv_world_post(world, 0, NV_MONITOR_START, 0, 0);
    nv_agenda_advance(world->agenda, 0);
}

nv_log_entry *nv_world_log(nv_world *world, nv_topic topic, const char *what)
{
    return nv_journal_add(&world->journal, topic, world->timed ? nv_world_now_ps(world) : -1, what);
}

nv_log_entry *nv_world_log_link(nv_world *world, uint32_t link, const char *what)
{
    nv_log_entry *entry = nv_world_log(world, NV_TOPIC_LINK, what);
    nv_log_name_link(entry, world->topology, link);
    return entry;
}

nv_strike *nv_active_strike(const nv_world *world, uint32_t first)
{
    uint32_t at = first;
    while (at != NV_NONE && !world->fault_states[world->strikes.items[at].fault].active)
        at = world->strikes.items[at].next;
    return at == NV_NONE ? NULL : &world->strikes.items[at];
}
