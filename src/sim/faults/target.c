/* From what a target names to the lanes, links and devices that a kind of fault acts on. */
#include "sim/faults/fault.h"

#include "topology/target.h"

static bool strikes_gpus(nv_fault_kind kind)
{
    return kind == NV_FAULT_GPU_DOWN || kind == NV_FAULT_GPU_SLOW;
}

static char *first_switch(const nv_topology *topology)
{
    static const nv_device_kind preferred[] = {NV_DEVICE_NVSWITCH, NV_DEVICE_NET_SWITCH,
                                               NV_DEVICE_PCIE_SWITCH};
    for (size_t choice = 0; choice < NV_COUNT(preferred); choice++)
        for (uint32_t i = 0; i < topology->device_count; i++)
            if (nv_device_at(topology, i).kind == preferred[choice])
                return nv_strdup(nv_device_name(topology, i).text);
    return nv_strdup("nvswitch0");
}

static char *default_target(nv_fault_kind kind, const nv_topology *topology)
{
    if (kind == NV_FAULT_BER || kind == NV_FAULT_BURST)
        return nv_strdup("*");
    if (kind == NV_FAULT_SWITCH_DOWN)
        return first_switch(topology);
    nv_device gpu = nv_device_at(topology, topology->gpus[0]);
    if (strikes_gpus(kind) || gpu.link_count == 0)
        return nv_strdup(nv_device_name(topology, gpu.index).text);
    nv_link_kind first = nv_link_of(topology, gpu, 0).spec->kind;
    return nv_format("%s/%s0", nv_device_name(topology, gpu.index).text,
                     first == NV_LINK_NVLINK ? "link" : nv_link_kind_name(first));
}

/* A memory link stands for a bandwidth limit rather than a wire, so it is a site only when named. */
static void add_links_of(nv_fault *fault, const nv_topology *topology, const nv_indices *devices)
{
    bool *is_site = NV_NEW(bool, topology->link_count);
    for (uint32_t i = 0; i < devices->count; i++) {
        nv_device device = nv_device_at(topology, devices->items[i]);
        for (uint32_t port = 0; port < device.link_count; port++)
            is_site[nv_device_link(device, port)] =
                fault->devices.count > 0 || nv_link_of(topology, device, port).spec->kind != NV_LINK_MEMORY;
    }
    for (uint32_t link = 0; link < topology->link_count; link++)
        if (is_site[link])
            NV_PUSH(fault->sites, (nv_fault_site){link, fault->kind == NV_FAULT_LANE_DOWN ? 0 : NV_NONE});
    free(is_site);
}

static bool find_device_sites(nv_fault *fault, const nv_topology *topology, const nv_target *target,
                              nv_error *error)
{
    const char *kind = nv_fault_kind_names[fault->kind];
    bool gpus = strikes_gpus(fault->kind);
    bool slows = nv_fault_slows(fault->kind);
    if (target->level != NV_TARGET_DEVICES)
        return nv_fail(error, NV_BAD_INPUT, "%s strikes a whole device; name only that, or use %s", kind,
                       slows ? "link_slow" : "link_down");
    for (uint32_t i = 0; i < target->devices.count; i++) {
        nv_device_kind found = nv_device_at(topology, target->devices.items[i]).kind;
        if (gpus ? found == NV_DEVICE_GPU : nv_device_is_switch(found))
            NV_PUSH(fault->devices, target->devices.items[i]);
    }
    if (fault->devices.count == 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "'%.100s' is not a %s; name one, or use %s all of a device's links", fault->target,
                       gpus ? "GPU" : "switch", slows ? "link_slow to slow" : "link_down to cut");
    add_links_of(fault, topology, &fault->devices);
    return true;
}

static bool find_link_sites(nv_fault *fault, const nv_topology *topology, const nv_target *target,
                            nv_error *error)
{
    bool lanes_named = target->level == NV_TARGET_LANES;
    if (lanes_named && (fault->kind == NV_FAULT_LINK_DOWN || fault->kind == NV_FAULT_LINK_FLAP ||
                        fault->kind == NV_FAULT_LINK_SLOW))
        return nv_fail(error, NV_BAD_INPUT, "%s strikes a whole link; leave the lane out, or use lane_down",
                       nv_fault_kind_names[fault->kind]);
    if (target->level == NV_TARGET_DEVICES)
        add_links_of(fault, topology, &target->devices);
    uint32_t lane = lanes_named ? target->lane : fault->kind == NV_FAULT_LANE_DOWN ? 0 : NV_NONE;
    for (uint32_t i = 0; i < target->links.count; i++)
        NV_PUSH(fault->sites, (nv_fault_site){target->links.items[i], lane});
    return true;
}

bool nv_fault_find_sites(nv_fault *fault, const nv_topology *topology, nv_error *error)
{
    if (!fault->target)
        fault->target = default_target(fault->kind, topology);
    nv_target target;
    if (!nv_target_find(topology, fault->target, &target, error))
        return false;
    bool whole = fault->kind == NV_FAULT_SWITCH_DOWN || strikes_gpus(fault->kind);
    bool found = (whole ? find_device_sites : find_link_sites)(fault, topology, &target, error);
    nv_target_free(&target);
    return found;
}
