/* A switch's port exchanges credits once its link's lanes have locked, and then forwards until the fabric
 * manager drains and isolates it, or its switch dies. */
#include "sim/actors/world.h"

static void enter(nv_world *world, uint32_t port, nv_port_state state)
{
    static const char *const names[] = {"isolated", "starting", "forwarding", "draining", "dead"};
    world->ports[port] = (uint8_t)state;
    if (!world->timed)
        return;
    const nv_link *link = &world->topology->links[port / 2];
    nv_log_entry *entry = nv_world_log(world, NV_TOPIC_PART, names[state]);
    nv_log_name(entry, "%s/port%u", world->topology->devices[link->ends[port % 2]].name,
                link->ports[port % 2]);
}

bool nv_port_handle(void *self, const nv_signal *signal)
{
    nv_world *world = self;
    uint32_t port = signal->element;
    const nv_link *link = &world->topology->links[port / 2];
    nv_port_state state = world->ports[port];
    bool switch_down = world->device_faults[link->ends[port % 2]] > 0;

    if (signal->what == NV_PORT_ASSESS && switch_down != (state == NV_PORT_DEAD)) {
        enter(world, port, switch_down ? NV_PORT_DEAD : NV_PORT_ISOLATED);
        if (world->timed)
            nv_world_post(world, 0, NV_LINK_ASSESS, port / 2, 0);
    } else if (signal->what == NV_PORT_START && state == NV_PORT_ISOLATED) {
        enter(world, port, NV_PORT_STARTING);
        nv_world_post(world, 2 * link->spec->delay_ps, NV_PORT_CREDITED, port, 0);
    } else if (signal->what == NV_PORT_CREDITED && state == NV_PORT_STARTING) {
        enter(world, port, NV_PORT_FORWARDING);
        nv_world_post(world, 0, NV_LINK_ASSESS, port / 2, 0);
    } else if (signal->what == NV_PORT_DRAIN && state == NV_PORT_FORWARDING) {
        enter(world, port, NV_PORT_DRAINING);
    } else if (signal->what == NV_PORT_ISOLATE && state != NV_PORT_DEAD && state != NV_PORT_ISOLATED) {
        enter(world, port, NV_PORT_ISOLATED);
    }
    return world->ports[port] == NV_PORT_STARTING;
}
