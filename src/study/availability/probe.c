/* Cuts the part around some damage out of a machine, and simulates traffic on it. */
#include "study/availability/probe.h"

#include "sim/simulate.h"
#include "topology/search.h"
#include "workload/graph.h"

#include <math.h>
#include <string.h>

#define ALL_REDUCE_BYTES (UINT64_C(256) << 20)
#define EXCHANGE_BYTES (UINT64_C(16) << 20)

/* A machine made of some of another's devices, with which it shares names and device specs. */
typedef struct {
    nv_topology topology;
    uint32_t *devices_by_original;
    nv_link_spec *specs;
    nv_indices ranks; /* of the traffic: original devices at first, and then the slice's */
    nv_strings faults;
    double time_ps;
    bool is_network;
    bool warms_up; /* with a first round of traffic, in which errors may take a link down for good */
} slice;

/* The switch that a GPU's NIC is cabled to or, with no switch, the NIC at the other end. */
static uint32_t leaf_of(const nv_inventory *inventory, uint32_t gpu_number)
{
    const nv_topology *topology = inventory->topology;
    uint32_t nic = inventory->gpu_nics[gpu_number];
    for (uint32_t i = 0; nic != NV_NONE && i < nv_device_at(topology, nic).link_count; i++) {
        uint32_t link = nv_device_link(nv_device_at(topology, nic), i);
        if (nv_inventory_link_region(inventory, link) == inventory->domain_count)
            return nv_link_peer(nv_link_at(topology, link), nic);
    }
    return NV_NONE;
}

static bool leads_to_net_switch(void *context, const nv_topology *topology, uint32_t from, uint32_t link,
                                uint32_t to)
{
    (void)context, (void)from, (void)link;
    return nv_device_at(topology, to).kind == NV_DEVICE_NET_SWITCH;
}

/* Keeps the switches on the shortest paths from `leaf` to the switches that are kept already. */
static void keep_paths_from(const nv_topology *topology, uint32_t leaf, bool *kept)
{
    nv_search search = nv_search_create(topology->device_count);
    nv_search_reach(&search, leaf, 0);
    nv_search_links(&search, topology, leads_to_net_switch, NULL);
    for (uint32_t next = search.count; next-- > 1;) {
        uint32_t index = search.order[next];
        nv_device device = nv_device_at(topology, index);
        for (uint32_t i = 0; kept[index] && i < device.link_count; i++) {
            uint32_t peer = nv_device_peer(topology, device, i);
            kept[peer] |= search.hops[peer] == search.hops[index] - 1;
        }
    }
    nv_search_free(&search);
}

static void choose_network(const nv_inventory *inventory, uint32_t leaf, bool *kept, nv_indices *ranks)
{
    const nv_topology *topology = inventory->topology;
    uint32_t per_domain = topology->gpu_count / inventory->domain_count;
    bool *kept_nodes = NV_NEW(bool, inventory->node_count);
    for (uint32_t near = 0; near < topology->gpu_count; near++) {
        uint32_t far = (near + inventory->domain_count / 2 * per_domain) % topology->gpu_count;
        if (leaf_of(inventory, near) != leaf || leaf_of(inventory, far) == NV_NONE)
            continue;
        uint32_t pair[] = {near, far, far, near};
        for (uint32_t i = 0; i < (leaf_of(inventory, far) == leaf ? 2 : 4); i++) {
            uint32_t gpu = topology->gpus[pair[i]];
            NV_PUSH(*ranks, gpu);
            kept[gpu] = kept[inventory->gpu_nics[pair[i]]] = kept[leaf_of(inventory, pair[i])] = true;
            kept_nodes[nv_inventory_node(inventory, gpu)] = true;
        }
    }
    keep_paths_from(topology, leaf, kept);
    for (uint32_t i = 0; i < topology->device_count; i++) {
        nv_device_kind kind = nv_device_at(topology, i).kind;
        if (kind == NV_DEVICE_PCIE_SWITCH || kind == NV_DEVICE_CPU || kind == NV_DEVICE_MEMORY)
            kept[i] = kept_nodes[nv_inventory_node(inventory, i)];
    }
    free(kept_nodes);
}

static void choose_domain(const nv_inventory *inventory, uint32_t region, bool *kept, nv_indices *ranks)
{
    const nv_topology *topology = inventory->topology;
    for (uint32_t i = 0; i < topology->device_count; i++)
        kept[i] = inventory->regions[i] == region;
    for (uint32_t i = 0; i < topology->gpu_count; i++)
        if (kept[topology->gpus[i]])
            NV_PUSH(*ranks, topology->gpus[i]);
}

static void copy_devices(const nv_inventory *inventory, const bool *kept, slice *part)
{
    const nv_topology *whole = inventory->topology;
    nv_topology *topology = &part->topology;
    uint32_t numbers[NV_DEVICE_KIND_COUNT] = {0};
    uint32_t *nodes = NV_NEW(uint32_t, inventory->node_count); /* from 1; 0 if not met */
    for (uint32_t i = 0; i < whole->device_count; i++) {
        part->devices_by_original[i] = kept[i] ? topology->device_count : NV_NONE;
        if (!kept[i])
            continue;
        nv_device device = nv_device_at(whole, i);
        device.number = numbers[device.kind]++;
        device.stored_links = NV_NEW(uint32_t, device.link_count);
        device.repeat = NULL;
        device.copy = 0;
        device.link_count = device.nvlink_count = 0;
        if (device.node != NV_NONE && nodes[device.node] == 0)
            nodes[device.node] = ++topology->node_count;
        if (device.node != NV_NONE)
            device.node = nodes[device.node] - 1;
        if (device.kind == NV_DEVICE_GPU)
            topology->gpus[topology->gpu_count++] = topology->device_count;
        nv_topology_add_device(topology, device);
    }
    free(nodes);
}

/* Links that are alike must still share a spec, so that they move as a bundle. */
static const nv_link_spec *adapt_spec(const nv_probe *probe, const nv_link_spec *original, nv_map *known,
                                      slice *part)
{
    uint32_t index = nv_map_get(known, (uintptr_t)original);
    if (index == NV_NONE) {
        index = known->count;
        nv_map_put(known, (uintptr_t)original, index);
        part->specs[index] = *original;
        if (!probe->bit_errors)
            part->specs[index].ber = 0;
        if (probe->without_fec)
            part->specs[index].fec = (nv_fec){0};
    }
    return &part->specs[index];
}

static void add_fault(const nv_topology *topology, uint32_t link, uint32_t lost_lanes, nv_strings *faults)
{
    bool down = lost_lanes == nv_link_at(topology, link).spec->lanes;
    nv_text fault = {0};
    nv_text_add(&fault, "%s,on=", down ? "link_down" : "lane_down");
    nv_link_name(topology, link, &fault);
    nv_text_add(&fault, "%s", down ? "" : "/lane0");
    NV_PUSH(*faults, fault.chars);
}

/* A fault of the whole machine, on one link of the slice. A link that keeps flapping ends up down. */
static void copy_fault(const nv_topology *whole, const nv_fault *fault, uint32_t link, uint32_t lane,
                       slice *part)
{
    bool is_down = fault->kind == NV_FAULT_SWITCH_DOWN || fault->kind == NV_FAULT_LINK_FLAP ||
                   (fault->kind == NV_FAULT_LANE_DOWN && whole->recovery.lane_policy == NV_LANE_POLICY_DOWN);
    if (fault->kind == NV_FAULT_LANE_DOWN && whole->recovery.lane_policy == NV_LANE_POLICY_SPARE)
        return;
    nv_text spec = {0};
    nv_text_add(&spec, "%s,on=", nv_fault_kind_names[is_down ? NV_FAULT_LINK_DOWN : fault->kind]);
    nv_link_name(&part->topology, link, &spec);
    if (!is_down && lane != NV_NONE)
        nv_text_add(&spec, "/lane%u", lane);
    if (fault->kind == NV_FAULT_BER || fault->kind == NV_FAULT_LINK_SLOW)
        nv_text_add(&spec, ",rate=%g", fault->rate);
    for (const char *field = fault->spec; fault->kind == NV_FAULT_BURST && (field = strchr(field + 1, ','));)
        if (strncmp(field + 1 + strspn(field + 1, " "), "on", strlen("on")) != 0)
            nv_text_add(&spec, ",%.*s", (int)strcspn(field + 1, ","), field + 1);
    NV_PUSH(part->faults, spec.chars);
}

static void copy_faults(const nv_topology *whole, const nv_faults *faults, const nv_map *links_by_original,
                        slice *part)
{
    for (uint32_t i = 0; faults && i < faults->count; i++) {
        const nv_fault *fault = &faults->items[i];
        for (uint32_t k = 0; fault->kind == NV_FAULT_GPU_SLOW && k < fault->devices.count; k++)
            if (part->devices_by_original[fault->devices.items[k]] != NV_NONE)
                NV_PUSH(part->faults,
                        nv_format("gpu_slow,on=%s,rate=%g",
                                  nv_device_name(whole, fault->devices.items[k]).text, fault->rate));
        for (uint32_t k = 0; fault->kind != NV_FAULT_GPU_SLOW && k < fault->sites.count; k++) {
            uint32_t link = nv_map_get(links_by_original, fault->sites.items[k].link);
            if (link != NV_NONE)
                copy_fault(whole, fault, link, fault->sites.items[k].lane, part);
        }
    }
}

static void copy_links(const nv_topology *whole, const nv_probe *probe, slice *part)
{
    nv_topology *topology = &part->topology;
    nv_map links_by_original = {0}, specs = {0};
    nv_indices originals = {0};
    for (uint32_t i = 0; i < whole->link_count; i++) {
        nv_link link = nv_link_at(whole, i);
        if (part->devices_by_original[link.ends[0]] != NV_NONE &&
            part->devices_by_original[link.ends[1]] != NV_NONE &&
            part->is_network == (link.spec->kind != NV_LINK_NVLINK)) {
            nv_map_put(&links_by_original, i, nv_topology_add_link(topology, link));
            NV_PUSH(originals, i);
        }
    }
    part->specs = NV_NEW(nv_link_spec, originals.count);

    for (uint32_t i = 0; i < whole->device_count; i++) {
        nv_device owner = nv_device_at(whole, i);
        for (uint32_t k = 0; part->devices_by_original[i] != NV_NONE && k < owner.link_count; k++) {
            nv_link original = nv_link_of(whole, owner, k);
            uint32_t link = nv_map_get(&links_by_original, nv_device_link(owner, k)),
                     end = original.ends[1] == i;
            if (link == NV_NONE)
                continue;
            nv_device *device = &topology->parts.devices.items[part->devices_by_original[i]];
            nv_link *copied = &topology->parts.links.items[link];
            copied->ends[end] = device->index;
            copied->ports[end] = device->link_count;
            copied->spec = adapt_spec(probe, original.spec, &specs, part);
            device->stored_links[device->link_count++] = link;
            device->nvlink_count += original.spec->kind == NV_LINK_NVLINK;
        }
    }
    for (uint32_t link = 0; probe->lost_lanes && link < originals.count; link++)
        if (probe->lost_lanes[originals.items[link]] > 0)
            add_fault(topology, link, probe->lost_lanes[originals.items[link]], &part->faults);
    copy_faults(whole, probe->faults, &links_by_original, part);
    nv_map_free(&links_by_original);
    nv_map_free(&specs);
    free(originals.items);
}

static void cut_slice(const nv_inventory *inventory, const nv_probe *probe, slice *part)
{
    const nv_topology *whole = inventory->topology;
    *part = (slice){.topology = {.name = whole->name,
                                 .description = whole->description,
                                 .gpus = NV_NEW(uint32_t, whole->gpu_count),
                                 .nccl = whole->nccl,
                                 .recovery = whole->recovery,
                                 .gpudirect = whole->gpudirect},
                    .devices_by_original = NV_NEW(uint32_t, whole->device_count),
                    .is_network = probe->region == inventory->domain_count,
                    .warms_up = probe->bit_errors,
                    .time_ps = 1};
    /* The damage is what recovery left behind: a link that has lost lanes runs on the rest. */
    part->topology.recovery.lane_policy = NV_LANE_POLICY_HALF;
    part->topology.recovery.isolation = true;
    part->topology.recovery.loss_policy = NV_LOSS_POLICY_FAIL;

    bool *kept = NV_NEW(bool, whole->device_count);
    if (part->is_network)
        choose_network(inventory, probe->leaf, kept, &part->ranks);
    else
        choose_domain(inventory, probe->region, kept, &part->ranks);
    copy_devices(inventory, kept, part);
    copy_links(whole, probe, part);
    for (uint32_t i = 0; i < part->ranks.count; i++)
        part->ranks.items[i] = part->devices_by_original[part->ranks.items[i]];
    free(kept);
}

static void free_slice(slice *part)
{
    for (uint32_t i = 0; i < part->topology.device_count; i++)
        free(part->topology.parts.devices.items[i].stored_links);
    nv_parts_free(&part->topology.parts);
    free(part->topology.gpus);
    free(part->devices_by_original);
    free(part->specs);
    free(part->ranks.items);
    nv_strings_free(&part->faults);
}

static bool build(void *self, uint32_t index, const nv_indices *lost_gpus, nv_traffic *traffic,
                  nv_error *error)
{
    (void)index;
    (void)lost_gpus;
    const slice *part = self;
    nv_wave all_reduce = {
        {NV_ALL_REDUCE, part->ranks.items, part->ranks.count, .size_bytes = ALL_REDUCE_BYTES}, 1};
    nv_wave exchange = {{NV_P2P, part->ranks.items, 2, .size_bytes = EXCHANGE_BYTES}, part->ranks.count / 2};
    return nv_traffic_add_wave(traffic, part->is_network ? &exchange : &all_reduce, part->warms_up ? 2 : 1,
                               error);
}

static bool take_row(void *self, uint32_t index, nv_row *row, nv_error *error)
{
    (void)index;
    (void)error;
    slice *part = self;
    part->time_ps = INFINITY;
    if (!row->failed)
        part->time_ps = (double)(row->time_ps - (part->warms_up ? row->outcomes.items[0].end_ps : 0));
    nv_row_free(row);
    return true;
}

bool nv_probe_time(const nv_inventory *inventory, const nv_probe *probe, double *time_ps, nv_error *error)
{
    slice part;
    cut_slice(inventory, probe, &part);
    nv_sim_options options = {.fidelity = NV_FIDELITY_TRAIN,
                              .faults = part.faults,
                              .seed = probe->seed,
                              .jobs = 1,
                              .check = NV_CHECK_OFF};
    nv_batch batch = {.count = 1, .self = &part, .build = build, .take_row = take_row};
    bool ok = part.ranks.count < 2 || nv_simulate(&part.topology, &options, &batch, error);
    *time_ps = part.time_ps;
    free_slice(&part);
    return ok || nv_fail_in(error, "simulating a degraded fabric");
}
