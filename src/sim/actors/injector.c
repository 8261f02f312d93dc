/* The fault injector switches faults on and off at their times, and tells the actors at their sites. */
#include "sim/actors/actors.h"

#include <math.h>

static void tell_lanes(nv_actors *actors, nv_fault_site site)
{
    for (uint32_t lane = 0; lane < nv_link_parts_of(actors, site.link)->lane_count; lane++)
        if (site.lane == NV_NONE || site.lane == lane)
            nv_actors_post_part(actors, 0, NV_LANE_ASSESS, site.link, lane, 0);
}

/* The index of a fault among the sites of a link that it names. */
static uint32_t find_site(const nv_actors *actors, uint32_t link, uint32_t fault)
{
    uint32_t site = 0;
    while (nv_link_actor_of(actors, link)->sites.items[site].fault != fault)
        site++;
    return site;
}

/* Before the start, an element that a fault does not kill reads it when it is brought up. */
static void tell_site(nv_actors *actors, uint32_t index, nv_fault_site site)
{
    nv_fault_kind kind = actors->faults->items[index].kind;
    if (kind == NV_FAULT_SWITCH_DOWN) {
        nv_actors_tell_ports(actors, site.link, NV_PORT_ASSESS);
    } else if (kind == NV_FAULT_LANE_DOWN ||
               (actors->timed && (kind == NV_FAULT_BER || kind == NV_FAULT_BURST))) {
        tell_lanes(actors, site);
    } else if (kind == NV_FAULT_GPU_SLOW) {
        /* The link is as it was, but the network must not skip ahead at the earlier pace. */
        if (actors->network)
            NV_PUSH(actors->changed_links, site.link);
    } else if (kind == NV_FAULT_LINK_FLAP && actors->fault_states[index].active) {
        nv_actors_post(actors, 0, NV_LINK_FLAP_OUT, site.link, find_site(actors, site.link, index));
    } else if (actors->timed) {
        nv_actors_post(actors, 0, NV_LINK_ASSESS, site.link, 0);
    }
}

static void tell_sites(nv_actors *actors, uint32_t index)
{
    const nv_fault *fault = &actors->faults->items[index];
    actors->disturbances.other_changes += actors->network != NULL;
    for (uint32_t i = 0; i < fault->sites.count; i++)
        tell_site(actors, index, fault->sites.items[i]);
}

static void set_gpu_speeds(nv_actors *actors)
{
    if (!actors->gpu_speeds)
        actors->gpu_speeds = NV_NEW(double, actors->topology->device_count);
    for (uint32_t device = 0; device < actors->topology->device_count; device++)
        actors->gpu_speeds[device] = 1;
    for (uint32_t i = 0; i < actors->faults->count; i++) {
        const nv_fault *fault = &actors->faults->items[i];
        bool slows = fault->kind == NV_FAULT_GPU_SLOW && actors->fault_states[i].active;
        for (uint32_t k = 0; slows && k < fault->devices.count; k++) {
            double *speed = &actors->gpu_speeds[fault->devices.items[k]];
            *speed = NV_MIN(*speed, fault->rate);
        }
    }
}

static void switch_fault(nv_actors *actors, uint32_t index, bool active)
{
    const nv_fault *fault = &actors->faults->items[index];
    actors->fault_states[index] = (nv_fault_state){.active = active, .begun = true, .rate = fault->rate};
    if (fault->kind == NV_FAULT_GPU_SLOW)
        set_gpu_speeds(actors);
    else
        for (uint32_t i = 0; i < fault->devices.count; i++)
            actors->device_faults[fault->devices.items[i]] += active ? 1 : UINT32_MAX;

    nv_log_entry *entry =
        nv_actors_log(actors, NV_TOPIC_FAULT, active ? nv_fault_kind_names[fault->kind] : "fault_ended");
    NV_LOG_NAME(entry, "%s", fault->target);
    NV_LOG_DETAIL(entry, "%s", fault->spec);
    tell_sites(actors, index);
    for (uint32_t i = 0; !active && !nv_fault_slows(fault->kind) && i < fault->sites.count; i++)
        nv_actors_post(actors, 0, NV_LINK_REPAIRED, fault->sites.items[i].link, 0);
}

static void plan_worsening(nv_actors *actors, uint32_t index)
{
    int64_t over_ps = actors->faults->items[index].over_ps;
    if (over_ps > 0 && actors->fault_states[index].step < NV_WORSENING_STEPS)
        nv_actors_post(actors, over_ps / NV_WORSENING_STEPS, NV_INJECTOR_WORSEN, 0, index);
}

static void worsen(nv_actors *actors, uint32_t index)
{
    const nv_fault *fault = &actors->faults->items[index];
    nv_fault_state *state = &actors->fault_states[index];
    if (!state->active)
        return;
    double share = (double)++state->step / NV_WORSENING_STEPS;
    state->rate = pow(fault->rate, 1 - share) * pow(fault->final_rate, share);
    tell_sites(actors, index);
    plan_worsening(actors, index);
}

/* A flap that was there before the start has its first outage at time 0. */
static bool settles_before_start(const nv_fault *fault)
{
    return !fault->timed && fault->kind != NV_FAULT_LINK_FLAP;
}

static void plan(nv_actors *actors, uint32_t index)
{
    const nv_fault *fault = &actors->faults->items[index];
    if (settles_before_start(fault))
        plan_worsening(actors, index);
    else
        nv_actors_post(actors, fault->at_ps, NV_INJECTOR_BEGIN, 0, index);
    nv_actors_post(actors, fault->at_ps + fault->for_ps, NV_INJECTOR_END, 0, index);
}

bool nv_injector_handle(void *self, const nv_signal *signal)
{
    nv_actors *actors = self;
    switch (signal->what) {
    case NV_INJECTOR_PREPARE:
        for (uint32_t i = 0; i < actors->faults->count; i++)
            if (settles_before_start(&actors->faults->items[i]))
                switch_fault(actors, i, true);
            else if (actors->faults->items[i].kind == NV_FAULT_GPU_SLOW && !actors->gpu_speeds)
                set_gpu_speeds(actors);
        return false;
    case NV_INJECTOR_START:
        for (uint32_t i = 0; i < actors->faults->count; i++)
            plan(actors, i);
        break;
    case NV_INJECTOR_BEGIN:
        switch_fault(actors, signal->about, true);
        plan_worsening(actors, signal->about);
        break;
    case NV_INJECTOR_WORSEN:
        worsen(actors, signal->about);
        break;
    default:
        switch_fault(actors, signal->about, false);
    }
    return true;
}
