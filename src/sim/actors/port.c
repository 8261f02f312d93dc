/* A switch's port exchanges credits once its link's lanes have locked, and then forwards until the fabric
 * manager drains and isolates it, or its switch dies. */
#include "sim/actors/actors.h"

static void enter(nv_actors *actors, const nv_signal *to, nv_port_state state)
{
    static const char *const names[] = {"isolated", "starting", "forwarding", "draining", "dead"};
    nv_link_parts_of(actors, to->element)->ports[to->part] = state;
    if (!actors->timed)
        return;
    nv_link link = nv_link_at(actors->topology, to->element);
    NV_LOG_NAME(nv_actors_log(actors, NV_TOPIC_PART, names[state]), "%s/port%u",
                nv_device_name(actors->topology, link.ends[to->part]).text, link.ports[to->part]);
}

bool nv_port_handle(void *self, const nv_signal *signal)
{
    nv_actors *actors = self;
    uint32_t link = signal->element;
    uint32_t end = signal->part;
    nv_link wire = nv_link_at(actors->topology, link);
    nv_port_state state = nv_link_parts_of(actors, link)->ports[end];
    bool switch_down = actors->device_faults[wire.ends[end]] > 0;

    if (signal->what == NV_PORT_ASSESS && switch_down != (state == NV_PORT_DEAD)) {
        enter(actors, signal, switch_down ? NV_PORT_DEAD : NV_PORT_ISOLATED);
        if (actors->timed)
            nv_actors_post(actors, 0, NV_LINK_ASSESS, link, 0);
    } else if (signal->what == NV_PORT_START && state == NV_PORT_ISOLATED) {
        enter(actors, signal, NV_PORT_STARTING);
        nv_actors_post_part(actors, 2 * wire.spec->delay_ps, NV_PORT_CREDITED, link, end, 0);
    } else if (signal->what == NV_PORT_CREDITED && state == NV_PORT_STARTING) {
        enter(actors, signal, NV_PORT_FORWARDING);
        nv_actors_post(actors, 0, NV_LINK_ASSESS, link, 0);
    } else if (signal->what == NV_PORT_DRAIN && state == NV_PORT_FORWARDING) {
        enter(actors, signal, NV_PORT_DRAINING);
    } else if (signal->what == NV_PORT_ISOLATE && state != NV_PORT_DEAD && state != NV_PORT_ISOLATED) {
        enter(actors, signal, NV_PORT_ISOLATED);
    }
    return nv_link_parts_of(actors, link)->ports[end] == NV_PORT_STARTING;
}
