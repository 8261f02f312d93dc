/* Decides whether two devices of a host exchange data directly. */
#include "topology/paths/host.h"

#include "topology/paths/locality.h"

static bool has_link(const nv_topology *topology, uint32_t device, bool (*fits)(const nv_link_spec *))
{
    nv_device owner = nv_device_at(topology, device);
    for (uint32_t i = owner.nvlink_count; i < owner.link_count; i++)
        if (fits(nv_link_of(topology, owner, i).spec))
            return true;
    return false;
}

static bool is_c2c(const nv_link_spec *link)
{
    return link->kind == NV_LINK_C2C;
}

static bool has_acs(const nv_link_spec *link)
{
    return link->acs;
}

static nv_distance distance_of(const nv_topology *topology, nv_span span, uint32_t from, uint32_t to)
{
    if (span.cpus == 0)
        return span.hops > 2 ? NV_DISTANCE_PXB : NV_DISTANCE_PIX;
    if (span.cpus > 1)
        return NV_DISTANCE_SYS;
    return has_link(topology, from, is_c2c) != has_link(topology, to, is_c2c) ? NV_DISTANCE_PXB
                                                                              : NV_DISTANCE_PHB;
}

/* The first CPU on the way from a device to its memory, or NV_NONE. */
static uint32_t root_complex_of(nv_paths *paths, uint32_t device)
{
    const nv_topology *topology = nv_paths_topology(paths);
    uint32_t memory = nv_locality_of(paths, device).memory;
    while (memory != NV_NONE && device != memory && nv_device_at(topology, device).kind != NV_DEVICE_CPU) {
        uint32_t next = nv_legs_step(nv_paths_legs(paths), NV_VIEW_WHOLE, NV_TIER_HOST, device, memory).peer;
        device = next != NV_NONE ? next : memory;
    }
    return nv_device_at(topology, device).kind == NV_DEVICE_CPU ? device : NV_NONE;
}

/* NCCL keeps peer-to-peer off the CPU's root complex, except on AMD: between just two GPUs or, before 2.23,
 * any. */
static bool gpus_are_peers(nv_paths *paths, nv_sender sender, nv_distance distance, uint32_t from,
                           uint32_t to)
{
    const nv_topology *topology = nv_paths_topology(paths);
    const nv_gpudirect_spec *allowed = &topology->gpudirect;
    bool capable = nv_device_at(topology, from).spec->gpudirect && nv_device_at(topology, to).spec->gpudirect;
    if (allowed->p2p == NV_P2P_OFF || (allowed->p2p == NV_P2P_AUTO && !capable))
        return false;
    if (sender != NV_SENDER_COPY && allowed->p2p_level != NV_DISTANCE_LOC)
        return distance <= allowed->p2p_level;
    if (sender == NV_SENDER_COPY || allowed->p2p == NV_P2P_ON || distance <= NV_DISTANCE_PXB)
        return true;
    bool may_cross = sender == NV_SENDER_NCCL_PAIR || topology->nccl.version < NV_NCCL(23, 0);
    uint32_t cpu = may_cross ? root_complex_of(paths, from) : NV_NONE;
    return cpu != NV_NONE && nv_device_at(topology, cpu).spec->vendor == NV_VENDOR_AMD;
}

/* Whether a NIC or a drive reaches a GPU's memory. */
static bool reaches_gpu(const nv_topology *topology, nv_sender sender, bool to_storage, nv_distance distance,
                        nv_device gpu, nv_device other)
{
    const nv_gpudirect_spec *allowed = &topology->gpudirect;
    if (!gpu.spec->gpudirect || (to_storage && !allowed->storage))
        return false;
    /* Over C2C, NCCL does so unasked only from 2.27. */
    if (has_link(topology, gpu.index, is_c2c) &&
        !nv_env_number(&topology->nccl.env, "NCCL_NET_GDR_C2C", topology->nccl.version >= NV_NCCL(27, 0)))
        distance = NV_MAX(distance, NV_DISTANCE_PHB);
    return other.kind == NV_DEVICE_STORAGE ||
           (allowed->rdma && other.spec->gpudirect &&
            (sender == NV_SENDER_COPY || to_storage || distance <= allowed->rdma_level));
}

static bool is_peripheral(nv_device device)
{
    return device.kind == NV_DEVICE_GPU || device.kind == NV_DEVICE_NIC || device.kind == NV_DEVICE_STORAGE;
}

nv_host_way nv_host_way_between(nv_paths *paths, nv_sender sender, bool to_storage, uint32_t from,
                                uint32_t to)
{
    const nv_topology *topology = nv_paths_topology(paths);
    nv_device source = nv_device_at(topology, from), target = nv_device_at(topology, to);
    nv_host_way way = {.distance = NV_DISTANCE_LOC, .stop = NV_NONE};
    if (from == to || !is_peripheral(source) || !is_peripheral(target))
        return way;
    nv_span span = nv_legs_measure(nv_paths_legs(paths), NV_VIEW_WHOLE, NV_TIER_HOST, from, to);
    if (span.hops == NV_NONE)
        return way;
    way.distance = distance_of(topology, span, from, to);

    /* A buffer between two GPUs is in the receiver's memory, and any other in the GPU's. */
    uint32_t gpu = target.kind == NV_DEVICE_GPU ? to : from;
    if (source.kind == NV_DEVICE_GPU && target.kind == NV_DEVICE_GPU)
        way.through_memory = !gpus_are_peers(paths, sender, way.distance, from, to);
    else if (nv_device_at(topology, gpu).kind == NV_DEVICE_GPU)
        way.through_memory = !reaches_gpu(topology, sender, to_storage, way.distance,
                                          nv_device_at(topology, gpu), gpu == to ? source : target);
    if (way.through_memory)
        way.stop = nv_locality_of(paths, gpu).memory;
    else if (span.cpus == 0 && (has_link(topology, from, has_acs) || has_link(topology, to, has_acs)))
        way.stop = root_complex_of(paths, gpu);
    return way;
}

uint32_t nv_host_domain(nv_paths *paths, uint32_t gpu_device)
{
    const nv_graph *graph = nv_legs_graph(nv_paths_legs(paths));
    if (graph->topology->gpudirect.shm)
        return nv_graph_component(graph, NV_TIER_HOST, gpu_device);
    NV_EACH_MEMBER (member, graph, NV_TIER_HOST, gpu_device)
        if (nv_graph_kind(graph, member) == NV_DEVICE_GPU &&
            !nv_host_way_between(paths, NV_SENDER_NCCL, false, gpu_device, member).through_memory)
            return member;
    return gpu_device;
}
