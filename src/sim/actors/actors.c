/* Creates the actors' state, brings the links up by class, and addresses signals. */
#include "sim/actors/actors.h"

enum {
    PART_STACK_KIB = 32,
    SERVICE_STACK_KIB = 256,
    BATCH_LINKS = 16, /* trained at once: few enough for their actors' stacks to stay in the cache */
};

static size_t parts_bytes(uint32_t lane_count)
{
    return sizeof(nv_link_parts) + lane_count * sizeof(nv_lane_actor);
}

/* Makes `parts` those of `link`'s entry, and starts the link's own random streams. */
static nv_link_parts *assign_parts(nv_actors *actors, uint32_t link, nv_link_parts *parts)
{
    parts->link.random = nv_random_stream(actors->seed, "link actor", link);
    for (uint32_t lane = 0; lane < parts->lane_count; lane++)
        parts->lanes[lane].random = nv_random_stream(actors->seed, "lane actor", (uint64_t)link << 32 | lane);
    parts->trained_link = link;
    uint32_t number = nv_condition_number(&actors->conditions, link);
    if (number == actors->parts.count)
        NV_PUSH(actors->parts, NULL);
    return actors->parts.items[number] = parts;
}

/* The parts of a link that has yet to be powered on. */
static nv_link_parts *create_parts(nv_actors *actors, uint32_t link)
{
    const nv_link_spec *spec = nv_link_at(actors->topology, link).spec;
    uint32_t lane_count = nv_recovery_lanes(&actors->recovery, spec);
    nv_link_parts *parts = nv_alloc(1, parts_bytes(lane_count));
    parts->lane_count = lane_count;
    for (uint32_t lane = 0; lane < lane_count; lane++)
        parts->lanes[lane] = (nv_lane_actor){.ber = spec->ber, .burst = NV_NONE};
    return assign_parts(actors, link, parts);
}

static void create_own_parts(nv_actors *actors, uint32_t link)
{
    nv_own_condition(&actors->conditions, link);
    create_parts(actors, link);
}

static void add_fault_sites(nv_actors *actors, uint32_t index)
{
    const nv_fault *fault = &actors->faults->items[index];
    for (uint32_t i = 0; i < fault->sites.count; i++) {
        nv_fault_site site = fault->sites.items[i];
        if (nv_shares_condition(&actors->conditions, site.link))
            create_own_parts(actors, site.link);
        nv_link_actor *actor = &nv_link_parts_of(actors, site.link)->link;
        NV_PUSH(actor->sites, (nv_site_state){.fault = index, .lane = site.lane});
        actor->dynamic |= nv_fault_is_dynamic(fault);
    }
}

/* The first link of a class that no fault names trains for it. */
static void create_other_parts(nv_actors *actors)
{
    uint32_t untrained = actors->conditions.class_count;
    for (uint32_t link = 0; untrained > 0 && link < actors->topology->link_count; link++) {
        if (nv_link_parts_of(actors, link))
            continue;
        if (nv_monitor_watches(actors, nv_link_at(actors->topology, link).spec->ber)) {
            create_own_parts(actors, link);
        } else {
            create_parts(actors, link);
            untrained--;
        }
    }
}

nv_actors *nv_actors_create(const nv_topology *topology, const nv_faults *faults, uint64_t seed)
{
    static const nv_role roles[NV_ROLE_COUNT] = {
        [NV_ROLE_LANE] = {"lane", PART_STACK_KIB, nv_lane_handle},
        [NV_ROLE_LINK] = {"link", PART_STACK_KIB, nv_link_handle},
        [NV_ROLE_PORT] = {"port", PART_STACK_KIB, nv_port_handle},
        [NV_ROLE_MANAGER] = {"fabric manager", SERVICE_STACK_KIB, nv_manager_handle},
        [NV_ROLE_MONITOR] = {"health monitor", SERVICE_STACK_KIB, nv_monitor_handle},
        [NV_ROLE_INJECTOR] = {"fault injector", SERVICE_STACK_KIB, nv_injector_handle},
    };
    nv_actors *actors = NV_NEW(nv_actors, 1);
    *actors = (nv_actors){
        .topology = topology,
        .recovery = nv_recovery_of(&topology->recovery),
        .faults = faults,
        .seed = seed,
        .agenda = nv_agenda_create(roles, actors),
        .paths = nv_paths_create(topology),
        .manager.routing = NV_NEW(uint8_t, topology->link_count),
        .fault_states = NV_NEW(nv_fault_state, faults->count),
        .device_faults = NV_NEW(uint32_t, topology->device_count),
        .conditions = nv_link_conditions_create(topology),
    };
    actors->parts.count = actors->parts.capacity = actors->conditions.class_count;
    actors->parts.items = NV_NEW(nv_link_parts *, actors->parts.count);
    for (uint32_t i = 0; i < faults->count; i++)
        add_fault_sites(actors, i);
    create_other_parts(actors);
    return actors;
}

void nv_actors_free(nv_actors *actors)
{
    nv_agenda_free(actors->agenda);
    nv_paths_free(actors->paths);
    for (uint32_t i = 0; i < actors->parts.count; i++) {
        if (actors->parts.items[i])
            free(actors->parts.items[i]->link.sites.items);
        free(actors->parts.items[i]);
    }
    free((void *)actors->parts.items);
    free(actors->log.entries.items);
    free(actors->manager.routing);
    free(actors->manager.pending.items);
    free(actors->manager.lost_gpus.items);
    free(actors->monitor.watches.items);
    free(actors->fault_states);
    free(actors->device_faults);
    free(actors->gpu_speeds);
    nv_link_conditions_free(&actors->conditions);
    free(actors->changed_links.items);
    free(actors);
}

static void settle(nv_actors *actors)
{
    while (nv_agenda_pending(actors->agenda) > 0)
        nv_agenda_advance(actors->agenda, nv_agenda_next_ps(actors->agenda));
}

void nv_actors_bring_up(nv_actors *actors)
{
    nv_indices links = {0};
    for (uint32_t i = 0; i < actors->parts.count; i++)
        if (actors->parts.items[i])
            NV_PUSH(links, actors->parts.items[i]->trained_link);
    nv_indices_sort_unique(&links);
    nv_actors_post(actors, 0, NV_INJECTOR_PREPARE, 0, 0);
    for (uint32_t i = 0; i < links.count; i++) {
        if (i == 0 || links.items[i] / BATCH_LINKS != links.items[i - 1] / BATCH_LINKS)
            settle(actors);
        nv_actors_post(actors, 0, NV_LINK_POWER_ON, links.items[i], 0);
    }
    settle(actors);
    nv_agenda_dismiss(actors->agenda);
    free(links.items);
}

void nv_actors_start(nv_actors *actors)
{
    nv_agenda_restart(actors->agenda);
    actors->timed = true;
    if (actors->faults->count > 0)
        nv_actors_post(actors, 0, NV_INJECTOR_START, 0, 0);
    if (actors->monitor.watches.count > 0)
        nv_actors_post(actors, 0, NV_MONITOR_START, 0, 0);
    nv_agenda_advance(actors->agenda, 0);
}

/* Gives a link a copy of its class's parts, as they would be had it trained itself: each lane in use has
 * drawn its time to lock once. */
static void leave_class(nv_actors *actors, uint32_t link)
{
    const nv_link_parts *class = nv_link_parts_of(actors, link);
    nv_own_condition(&actors->conditions, link);
    nv_link_parts *own = assign_parts(actors, link, nv_copy(class, 1, parts_bytes(class->lane_count)));
    for (uint32_t lane = 0; lane < own->lane_count; lane++)
        if (nv_link_uses_lane(&own->link, lane))
            nv_random_uniform(&own->lanes[lane].random);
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

void nv_actors_post_part(nv_actors *actors, int64_t delay_ps, nv_signal_kind what, uint32_t link,
                         uint32_t part, uint32_t about)
{
    nv_signal signal = {link, about, (uint16_t)part, (uint8_t)role_of(what), (uint8_t)what};
    if (actors->timed && signal.role <= NV_ROLE_PORT && nv_shares_condition(&actors->conditions, link))
        leave_class(actors, link);
    nv_agenda_post(actors->agenda, actors->timed ? delay_ps : NV_MIN(delay_ps, NV_NS), signal);
}

void nv_actors_tell_ports(nv_actors *actors, uint32_t link, nv_signal_kind what)
{
    for (uint32_t end = 0; end < 2; end++)
        if (nv_link_has_port(actors, link, end))
            nv_actors_post_part(actors, 0, what, link, end, 0);
}

nv_log_entry *nv_actors_log(nv_actors *actors, nv_topic topic, const char *what)
{
    return nv_event_log_add(&actors->log, topic, actors->timed ? nv_actors_now_ps(actors) : -1, what);
}

nv_log_entry *nv_actors_log_link(nv_actors *actors, uint32_t link, const char *what)
{
    nv_log_entry *entry = nv_actors_log(actors, NV_TOPIC_LINK, what);
    nv_log_name_link(entry, actors->topology, link);
    return entry;
}
