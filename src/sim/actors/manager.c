/* The fabric manager drains links that stay silent or that the health monitor gives up, routes around them,
 * and takes them back once they have retrained. Links that join a drain under way share its end, so that a
 * dead switch costs one change of routes. */
#include "sim/actors/world.h"

static void tell_ports(nv_world *world, uint32_t link, nv_signal_kind what)
{
    for (uint32_t end = 0; end < 2; end++)
        if (nv_link_has_port(world, link, end))
            nv_world_post(world, 0, what, 2 * link + end, 0);
}

static void plan_change(nv_world *world, uint32_t link)
{
    if (world->manager.pending.count == 0)
        nv_world_post(world, world->recovery->drain_ps, NV_MANAGER_APPLY, 0, 0);
    NV_PUSH(world->manager.pending, link);
}

static void drain(nv_world *world, uint32_t link, nv_routing_state state)
{
    world->manager.routing[link] = (uint8_t)state;
    tell_ports(world, link, NV_PORT_DRAIN);
    plan_change(world, link);
}

static void check_silence(nv_world *world, uint32_t link)
{
    int64_t silent_ps = nv_world_now_ps(world) - world->links[link].service_since_ps;
    bool overdue = !world->timed || silent_ps >= world->recovery->detect_ps;
    if (overdue && world->conditions[link].service == NV_LINK_SILENT &&
        world->manager.routing[link] == NV_ROUTED)
        drain(world, link, NV_ROUTED_DRAINING);
}

/* Two devices that each keep more than half of their links to a set of switches still share one. */
static bool can_spare(const nv_world *world, uint32_t link, uint32_t device_index)
{
    const nv_topology *topology = world->topology;
    const nv_device *device = &topology->devices[device_index];
    nv_device_kind peer_kind = topology->devices[nv_link_peer(&topology->links[link], device_index)].kind;
    uint32_t alike = 0;
    uint32_t left = 0;
    for (uint32_t i = 0; i < device->link_count; i++) {
        uint32_t other = device->links[i];
        if (topology->links[other].spec->kind != topology->links[link].spec->kind ||
            topology->devices[nv_link_peer(&topology->links[other], device_index)].kind != peer_kind)
            continue;
        alike++;
        left += other != link && world->manager.routing[other] == NV_ROUTED;
    }
    return 2 * left > alike;
}

static void retire(nv_world *world, uint32_t link)
{
    const uint32_t *ends = world->topology->links[link].ends;
    if (world->manager.routing[link] != NV_ROUTED)
        return;
    if (world->recovery->isolation && can_spare(world, link, ends[0]) && can_spare(world, link, ends[1]))
        drain(world, link, NV_ROUTED_RETIRING);
    else
        nv_log_detail(nv_world_log_link(world, link, "kept"), "%s",
                      world->recovery->isolation ? "too few links would be left" : "isolation is off");
}

static void note_if_lost(nv_world *world, uint32_t device)
{
    nv_indices *lost = &world->manager.lost_gpus;
    if (world->topology->devices[device].kind != NV_DEVICE_GPU || world->device_faults[device] == 0)
        return;
    for (uint32_t i = 0; i < lost->count; i++)
        if (lost->items[i] == device)
            return;
    NV_PUSH(*lost, device);
    nv_log_name(nv_world_log(world, NV_TOPIC_JOB, "lost"), "%s", world->topology->devices[device].name);
}

static void isolate(nv_world *world, uint32_t link)
{
    bool retiring = world->manager.routing[link] == NV_ROUTED_RETIRING;
    world->manager.routing[link] = NV_ROUTED_OUT;
    nv_paths_set_usable(world->paths, link, false);
    tell_ports(world, link, NV_PORT_ISOLATE);
    nv_world_post(world, 0, retiring ? NV_LINK_RETIRE : NV_LINK_ISOLATE, link, 0);
    for (uint32_t end = 0; end < 2; end++)
        note_if_lost(world, world->topology->links[link].ends[end]);
}

static void readmit(nv_world *world, uint32_t link)
{
    world->manager.routing[link] = NV_ROUTED;
    nv_paths_set_usable(world->paths, link, true);
    nv_world_post(world, 0, NV_LINK_READMIT, link, 0);
}

static void apply_changes(nv_world *world)
{
    nv_manager_actor *manager = &world->manager;
    uint32_t taken_out = 0;
    uint32_t taken_back = 0;
    for (uint32_t i = 0; i < manager->pending.count; i++) {
        uint32_t link = manager->pending.items[i];
        nv_routing_state state = manager->routing[link];
        if (state == NV_ROUTED_DRAINING || state == NV_ROUTED_RETIRING) {
            isolate(world, link);
            taken_out++;
        } else if (state == NV_ROUTED_OUT && world->links[link].isolated &&
                   nv_link_is_up(&world->links[link])) {
            readmit(world, link);
            taken_back++;
        }
    }
    manager->pending.count = 0;
    if (taken_out + taken_back == 0)
        return;
    manager->route_changes++;
    if (world->timed) {
        nv_log_entry *entry = nv_world_log(world, NV_TOPIC_FAULT, "rerouted");
        nv_log_name(entry, "fabric manager");
        nv_log_detail(entry, "links taken out: %u, taken back: %u", taken_out, taken_back);
    }
}

bool nv_manager_handle(void *self, const nv_signal *signal)
{
    nv_world *world = self;
    switch (signal->what) {
    case NV_MANAGER_SILENCE:
        check_silence(world, signal->about);
        break;
    case NV_MANAGER_WORN:
        retire(world, signal->about);
        break;
    case NV_MANAGER_READY:
        plan_change(world, signal->about);
        break;
    default:
        apply_changes(world);
    }
    return true;
}
