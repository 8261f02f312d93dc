/* The fabric manager drains links that stay silent or that the health monitor gives up, routes around them,
 * and takes them back once they have retrained. Links that join a drain under way share its end, so that a
 * dead switch costs one change of routes. */
#include "sim/actors/actors.h"

static void plan_change(nv_actors *actors, uint32_t link)
{
    if (actors->manager.pending.count == 0)
        nv_actors_post(actors, actors->recovery.spec->drain_ps, NV_MANAGER_APPLY, 0, 0);
    NV_PUSH(actors->manager.pending, link);
}

static void drain(nv_actors *actors, uint32_t link, nv_routing_state state)
{
    actors->manager.routing[link] = (uint8_t)state;
    nv_actors_tell_ports(actors, link, NV_PORT_DRAIN);
    nv_actors_post(actors, 0, NV_LINK_DRAIN, link, 0);
    plan_change(actors, link);
}

static void check_silence(nv_actors *actors, uint32_t link)
{
    int64_t silent_ps = nv_actors_now_ps(actors) - nv_link_actor_of(actors, link)->service_since_ps;
    bool overdue = !actors->timed || silent_ps >= actors->recovery.spec->detect_ps;
    if (overdue && nv_service_of(actors, link) == NV_LINK_SILENT &&
        actors->manager.routing[link] == NV_ROUTED)
        drain(actors, link, NV_ROUTED_DRAINING);
}

/* Two devices that each keep more than half of their links to a set of switches still share one. */
static bool can_spare_at(const nv_actors *actors, uint32_t link, uint32_t device_index)
{
    const nv_topology *topology = actors->topology;
    nv_device device = nv_device_at(topology, device_index);
    nv_device_kind peer_kind =
        nv_device_at(topology, nv_link_peer(nv_link_at(topology, link), device_index)).kind;
    uint32_t alike = 0;
    uint32_t left = 0;
    for (uint32_t i = 0; i < device.link_count; i++) {
        uint32_t other = nv_device_link(device, i);
        if (nv_link_at(topology, other).spec->kind != nv_link_at(topology, link).spec->kind ||
            nv_peer_kind(topology, device, i) != peer_kind)
            continue;
        alike++;
        left += other != link && actors->manager.routing[other] == NV_ROUTED;
    }
    return 2 * left > alike;
}

static bool can_spare(const nv_actors *actors, uint32_t link)
{
    nv_link wire = nv_link_at(actors->topology, link);
    return can_spare_at(actors, link, wire.ends[0]) && can_spare_at(actors, link, wire.ends[1]);
}

/* Routes new packets around a link that still carries its old ones. A link that cannot be spared stays in the
 * routes as a last resort until its drain ends, since the job may finish by then. */
static void divert(nv_actors *actors, uint32_t link)
{
    if (!nv_paths_usable(actors->paths, link) || !can_spare(actors, link))
        return;
    nv_paths_set_usable(actors->paths, link, false);
    actors->manager.route_changes++;
}

static void retire(nv_actors *actors, uint32_t link)
{
    if (actors->manager.routing[link] != NV_ROUTED)
        return;
    if (actors->recovery.on[NV_LAYER_ISOLATION] && can_spare(actors, link))
        drain(actors, link, NV_ROUTED_RETIRING);
    else
        NV_LOG_DETAIL(nv_actors_log_link(actors, link, "kept"), "%s",
                      actors->recovery.on[NV_LAYER_ISOLATION] ? "too few links would be left"
                                                              : "isolation is off");
}

static void note_if_lost(nv_actors *actors, uint32_t device)
{
    nv_indices *lost = &actors->manager.lost_gpus;
    if (nv_device_at(actors->topology, device).kind != NV_DEVICE_GPU || actors->device_faults[device] == 0)
        return;
    for (uint32_t i = 0; i < lost->count; i++)
        if (lost->items[i] == device)
            return;
    NV_PUSH(*lost, device);
    NV_LOG_NAME(nv_actors_log(actors, NV_TOPIC_JOB, "lost"), "%s",
                nv_device_name(actors->topology, device).text);
}

static void isolate(nv_actors *actors, uint32_t link)
{
    bool retiring = actors->manager.routing[link] == NV_ROUTED_RETIRING;
    actors->manager.routing[link] = NV_ROUTED_OUT;
    nv_paths_set_usable(actors->paths, link, false);
    nv_actors_tell_ports(actors, link, NV_PORT_ISOLATE);
    nv_actors_post(actors, 0, retiring ? NV_LINK_RETIRE : NV_LINK_ISOLATE, link, 0);
    for (uint32_t end = 0; end < 2; end++)
        note_if_lost(actors, nv_link_at(actors->topology, link).ends[end]);
}

static void readmit(nv_actors *actors, uint32_t link)
{
    actors->manager.routing[link] = NV_ROUTED;
    nv_paths_set_usable(actors->paths, link, true);
    nv_actors_post(actors, 0, NV_LINK_READMIT, link, 0);
}

static void apply_changes(nv_actors *actors)
{
    nv_manager_actor *manager = &actors->manager;
    uint32_t taken_out = 0;
    uint32_t taken_back = 0;
    for (uint32_t i = 0; i < manager->pending.count; i++) {
        uint32_t link = manager->pending.items[i];
        nv_routing_state state = manager->routing[link];
        if (state == NV_ROUTED_DRAINING || state == NV_ROUTED_RETIRING) {
            isolate(actors, link);
            taken_out++;
        } else if (state == NV_ROUTED_OUT && nv_link_actor_of(actors, link)->isolated &&
                   nv_link_is_up(nv_link_actor_of(actors, link))) {
            readmit(actors, link);
            taken_back++;
        }
    }
    manager->pending.count = 0;
    if (taken_out + taken_back == 0)
        return;
    manager->route_changes++;
    if (actors->timed) {
        nv_log_entry *entry = nv_actors_log(actors, NV_TOPIC_FAULT, "rerouted");
        NV_LOG_NAME(entry, "fabric manager");
        NV_LOG_DETAIL(entry, "links taken out: %u, taken back: %u", taken_out, taken_back);
    }
}

bool nv_manager_handle(void *self, const nv_signal *signal)
{
    nv_actors *actors = self;
    switch (signal->what) {
    case NV_MANAGER_SILENCE:
        check_silence(actors, signal->about);
        break;
    case NV_MANAGER_WORN:
        retire(actors, signal->about);
        break;
    case NV_MANAGER_DRAINING:
        divert(actors, signal->about);
        break;
    case NV_MANAGER_READY:
        plan_change(actors, signal->about);
        break;
    default:
        apply_changes(actors);
    }
    return true;
}
