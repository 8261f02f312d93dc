/* Names the connection between two devices as `nvidia-smi topo -m` would. */
#include "topology/analysis/analysis.h"
#include "topology/paths/legs.h"

#include <stdio.h>
#include <string.h>

/* The model gives a CPU no separate host bridges. Machines with PCIe 3 mostly report one, later ones several.
 */
static const char *label_within_cpu(const nv_topology *topology, uint32_t cpu)
{
    nv_device device = nv_device_at(topology, cpu);
    for (uint32_t i = 0; i < device.link_count; i++) {
        const nv_link_spec *spec = nv_link_of(topology, device, i).spec;
        if (spec->kind == NV_LINK_PCIE && strcmp(spec->generation, "3") == 0)
            return "PHB";
    }
    return "NODE";
}

static const char *label_host_path(nv_legs *legs, uint32_t from, uint32_t to)
{
    const nv_topology *topology = nv_legs_graph(legs)->topology;
    uint32_t cpu = NV_NONE;
    uint32_t switches = 0;
    for (uint32_t at = from; at != to;) {
        nv_first_edge edge = nv_legs_step(legs, NV_VIEW_WHOLE, NV_TIER_HOST, at, to);
        if (edge.peer == NV_NONE)
            return "NET";
        if (edge.kind == NV_LINK_SOCKET)
            return "SYS";
        at = edge.peer;
        cpu = nv_device_at(topology, at).kind == NV_DEVICE_CPU ? at : cpu;
        switches += nv_device_at(topology, at).kind == NV_DEVICE_PCIE_SWITCH;
    }
    if (cpu != NV_NONE)
        return label_within_cpu(topology, cpu);
    return switches > 1 ? "PXB" : "PIX";
}

nv_connection_label nv_label_connection(nv_paths *paths, uint32_t from, uint32_t to)
{
    nv_connection_label label = {"X"};
    if (from == to)
        return label;
    uint32_t nvlinks = nv_legs_count_nvlinks(nv_paths_legs(paths), NV_VIEW_WHOLE, from, to);
    if (nvlinks > 0)
        snprintf(label.text, sizeof label.text, "NV%u", nvlinks);
    else
        snprintf(label.text, sizeof label.text, "%s", label_host_path(nv_paths_legs(paths), from, to));
    return label;
}
