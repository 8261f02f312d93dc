/* Probes the fabric around sick parts, and finds the nodes and switches that hold them. */
#include "study/availability/sick.h"

#include "study/availability/probe.h"

#include <math.h>

enum {
    MAX_PROBES = 16 /* a fault that reaches more domains and leaves is a wildcard, and alike in them all */
};

typedef NV_ARRAY(nv_probe) probes;

/* The switch outside the nodes that all of a fault's several links meet at, or NV_NONE. */
static uint32_t shared_switch(const nv_inventory *inventory, const nv_fault *fault)
{
    const nv_topology *topology = inventory->topology;
    for (int end = 0; end < 2 && fault->sites.count > 1; end++) {
        uint32_t device = nv_link_at(topology, fault->sites.items[0].link).ends[end];
        bool shared = nv_device_at(topology, device).node == NV_NONE && inventory->levels[device] > 0 &&
                      inventory->regions[device] != NV_NONE;
        bool several = false;
        for (uint32_t i = 1; shared && i < fault->sites.count; i++) {
            nv_link link = nv_link_at(topology, fault->sites.items[i].link);
            shared = link.ends[0] == device || link.ends[1] == device;
            several |=
                nv_link_peer(link, device) != nv_link_at(topology, fault->sites.items[0].link).ends[1 - end];
        }
        if (shared && several)
            return device;
    }
    return NV_NONE;
}

static bool is_in_node(const nv_inventory *inventory, uint32_t device)
{
    nv_device part = nv_device_at(inventory->topology, device);
    return part.node != NV_NONE || part.kind == NV_DEVICE_GPU;
}

nv_sick_parts nv_sick_parts_find(const nv_inventory *inventory, const nv_faults *faults)
{
    nv_sick_parts parts = {0};
    bool *taken = NV_NEW(bool, inventory->node_count);
    for (const nv_fault *fault = faults->items; fault < faults->items + faults->count; fault++) {
        uint32_t chip = shared_switch(inventory, fault);
        if (chip != NV_NONE)
            NV_PUSH(parts.switches, chip);
        for (uint32_t i = 0; chip == NV_NONE && i < fault->sites.count; i++) {
            uint32_t link = fault->sites.items[i].link;
            nv_link wire = nv_link_at(inventory->topology, link);
            uint32_t device = wire.ends[!is_in_node(inventory, wire.ends[0])],
                     node = nv_inventory_node(inventory, device);
            if (is_in_node(inventory, device) && !taken[node] && inventory->node_gpus[node] > 0) {
                taken[node] = true;
                NV_PUSH(parts.nodes, device);
            } else if (!is_in_node(inventory, device) &&
                       nv_inventory_link_region(inventory, link) != NV_NONE) {
                NV_PUSH(parts.links, link);
            }
        }
    }
    nv_indices_sort_unique(&parts.switches);
    nv_indices_sort_unique(&parts.links);
    free(taken);
    return parts;
}

void nv_sick_parts_free(nv_sick_parts *parts)
{
    free(parts->nodes.items);
    free(parts->switches.items);
    free(parts->links.items);
}

static void add_probe(probes *list, uint32_t region, uint32_t leaf)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i].region == region && list->items[i].leaf == leaf)
            return;
    if (list->count < MAX_PROBES)
        NV_PUSH(*list, (nv_probe){.region = region, .leaf = leaf});
}

/* A link within a host matters to the job as a GPU's way to its NIC. */
static void add_probes(const nv_inventory *inventory, uint32_t link, probes *list)
{
    const nv_topology *topology = inventory->topology;
    nv_link wire = nv_link_at(topology, link);
    uint32_t region = nv_inventory_link_region(inventory, link), network = inventory->domain_count;
    uint32_t lower = wire.ends[inventory->levels[wire.ends[1]] < inventory->levels[wire.ends[0]]];
    if (region != NV_NONE) {
        add_probe(list, region, region == network ? nv_inventory_leaf(inventory, lower) : NV_NONE);
        return;
    }
    for (uint32_t gpu = 0; gpu < topology->gpu_count && list->count < MAX_PROBES; gpu++)
        if (nv_device_at(topology, topology->gpus[gpu]).node == nv_device_at(topology, wire.ends[0]).node &&
            inventory->gpu_nics[gpu] != NV_NONE)
            add_probe(list, network, nv_inventory_leaf(inventory, inventory->gpu_nics[gpu]));
}

bool nv_sick_speed(const nv_inventory *inventory, const nv_availability_plan *plan, double *speed,
                   nv_error *error)
{
    *speed = plan->sick_speed;
    if (!isnan(*speed))
        return true;
    probes list = {0};
    double gpu_speed = 1, slowdowns[NV_TIER_COUNT] = {1, 1, 1};
    for (const nv_fault *fault = plan->sick.items; fault < plan->sick.items + plan->sick.count; fault++) {
        if (fault->kind == NV_FAULT_GPU_SLOW || fault->kind == NV_FAULT_GPU_DOWN)
            gpu_speed = fmin(gpu_speed, fault->kind == NV_FAULT_GPU_SLOW ? fault->rate : 0);
        for (uint32_t i = 0; i < fault->sites.count && list.count < MAX_PROBES; i++)
            if (fault->kind != NV_FAULT_GPU_SLOW ||
                nv_inventory_link_region(inventory, fault->sites.items[i].link) != NV_NONE)
                add_probes(inventory, fault->sites.items[i].link, &list);
    }
    bool ok = true;
    for (uint32_t i = 0; ok && gpu_speed > 0 && i < list.count; i++) {
        nv_probe probe = list.items[i];
        double healthy_ps = 1, sick_ps = 1;
        probe.seed = plan->seed;
        ok = nv_probe_time(inventory, &probe, &healthy_ps, error);
        probe.faults = &plan->sick;
        ok = ok && nv_probe_time(inventory, &probe, &sick_ps, error);
        double *worst =
            &slowdowns[probe.region == inventory->domain_count ? NV_TIER_NETWORK : NV_TIER_NVLINK];
        *worst = fmax(*worst, sick_ps / healthy_ps);
    }
    free(list.items);

    /* The rest of a step is compute, at the pace of the slowest GPU. */
    double step = 0, compute_share = 1;
    for (int tier = 0; tier < NV_TIER_COUNT; tier++) {
        step += isinf(slowdowns[tier]) ? INFINITY : plan->comm_shares[tier] * slowdowns[tier];
        compute_share -= plan->comm_shares[tier];
    }
    *speed = gpu_speed > 0 ? fmin(1 / (step + compute_share / gpu_speed), 1) : 0;
    return ok;
}
