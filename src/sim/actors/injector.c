/* The fault injector switches faults on and off at their times, and tells the elements that they strike. */
#include "sim/actors/world.h"

#include <math.h>

enum {
    WORSENING_STEPS = 32
};

static void tell_lanes(nv_world *world, nv_fault_site site)
{
    const nv_link_actor *link = &world->links[site.link];
    for (uint32_t lane = 0; lane < link->lane_count; lane++)
        if (site.lane == NV_NONE || site.lane == lane)
            nv_world_post(world, 0, NV_LANE_ASSESS, link->first_lane + lane, 0);
}

static uint32_t find_strike(const nv_world *world, uint32_t link, uint32_t fault)
{
    uint32_t strike = world->links[link].first_strike;
    while (world->strikes.items[strike].fault != fault)
        strike = world->strikes.items[strike].next;
    return strike;
}

/* Before the start, an element that a fault does not kill reads it when it is brought up. */
static void tell_site(nv_world *world, uint32_t index, nv_fault_site site)
{
    nv_fault_kind kind = world->faults->items[index].kind;
    if (kind == NV_FAULT_SWITCH_DOWN) {
        for (uint32_t end = 0; end < 2; end++)
            if (nv_link_has_port(world, site.link, end))
                nv_world_post(world, 0, NV_PORT_ASSESS, 2 * site.link + end, 0);
    } else if (kind == NV_FAULT_LANE_DOWN ||
               (world->timed && (kind == NV_FAULT_BER || kind == NV_FAULT_BURST))) {
        tell_lanes(world, site);
    } else if (kind == NV_FAULT_LINK_FLAP && world->fault_states[index].active) {
        nv_world_post(world, 0, NV_LINK_FLAP_OUT, site.link, find_strike(world, site.link, index));
    } else if (world->timed) {
        nv_world_post(world, 0, NV_LINK_ASSESS, site.link, 0);
    }
}

static void tell_sites(nv_world *world, uint32_t index)
{
    const nv_fault *fault = &world->faults->items[index];
    for (uint32_t i = 0; i < fault->sites.count; i++)
        tell_site(world, index, fault->sites.items[i]);
}

static void switch_fault(nv_world *world, uint32_t index, bool active)
{
    const nv_fault *fault = &world->faults->items[index];
    world->fault_states[index] = (nv_fault_state){.active = active, .begun = true, .rate = fault->rate};
    for (uint32_t i = 0; i < fault->devices.count; i++)
        world->device_faults[fault->devices.items[i]] += active ? 1 : UINT32_MAX;

    nv_log_entry *entry =
        nv_world_log(world, NV_TOPIC_FAULT, active ? nv_fault_kind_names[fault->kind] : "fault_ended");
    nv_log_name(entry, "%s", fault->target);
    nv_log_detail(entry, "%s", fault->spec);
    tell_sites(world, index);
    for (uint32_t i = 0; !active && i < fault->sites.count; i++)
        nv_world_post(world, 0, NV_LINK_REPAIRED, fault->sites.items[i].link, 0);
}

static void plan_worsening(nv_world *world, uint32_t index)
{
    int64_t over_ps = world->faults->items[index].over_ps;
    if (over_ps > 0 && world->fault_states[index].step < WORSENING_STEPS)
        nv_world_post(world, over_ps / WORSENING_STEPS, NV_INJECTOR_WORSEN, 0, index);
}

static void worsen(nv_world *world, uint32_t index)
{
    const nv_fault *fault = &world->faults->items[index];
    nv_fault_state *state = &world->fault_states[index];
    if (!state->active)
        return;
    double share = (double)++state->step / WORSENING_STEPS;
    state->rate = pow(fault->rate, 1 - share) * pow(fault->final_rate, share);
    tell_sites(world, index);
    plan_worsening(world, index);
}

/* A flap that was there before the start has its first outage at time 0. */
static bool settles_before_start(const nv_fault *fault)
{
    return !fault->timed && fault->kind != NV_FAULT_LINK_FLAP;
}

static void plan(nv_world *world, uint32_t index)
{
    const nv_fault *fault = &world->faults->items[index];
    if (settles_before_start(fault))
        plan_worsening(world, index);
    else
        nv_world_post(world, fault->at_ps, NV_INJECTOR_BEGIN, 0, index);
    nv_world_post(world, fault->at_ps + fault->for_ps, NV_INJECTOR_END, 0, index);
}

bool nv_injector_handle(void *self, const nv_signal *signal)
{
    nv_world *world = self;
    switch (signal->what) {
    case NV_INJECTOR_PREPARE:
        for (uint32_t i = 0; i < world->faults->count; i++)
            if (settles_before_start(&world->faults->items[i]))
                switch_fault(world, i, true);
        return false;
    case NV_INJECTOR_START:
        for (uint32_t i = 0; i < world->faults->count; i++)
            plan(world, i);
        break;
    case NV_INJECTOR_BEGIN:
        switch_fault(world, signal->about, true);
        plan_worsening(world, signal->about);
        break;
    case NV_INJECTOR_WORSEN:
        worsen(world, signal->about);
        break;
    default:
        switch_fault(world, signal->about, false);
    }
    return true;
}
