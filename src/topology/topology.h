/* A machine as a graph of devices and links. It does not change once loaded. */
#ifndef NV_TOPOLOGY_TOPOLOGY_H
#define NV_TOPOLOGY_TOPOLOGY_H

#include "base/error.h"
#include "base/limits.h"
#include "base/text/text.h"
#include "hardware/gpudirect.h"
#include "hardware/nccl.h"
#include "hardware/recovery.h"
#include "hardware/reliability.h"
#include "topology/parts.h"

typedef struct {
    char *name;
    char *description;
    nv_parts parts; /* read them with nv_device_at and nv_link_at */
    uint32_t device_count, link_count;
    uint32_t *gpus; /* GPU number to device */
    uint32_t gpu_count;
    uint32_t node_count;

    nv_nccl_spec nccl;
    nv_recovery_spec recovery;
    nv_reliability_spec reliability;
    nv_gpudirect_spec gpudirect;

    nv_strings warnings; /* such as a setting that touches nothing */

    struct nv_details *details; /* where each value came from; see parameters.h */
} nv_topology;

/* `source` is a path or the bare name of a shipped machine. `settings` are "PATH=VALUE" or "NCCL_NAME=VALUE",
 * or NULL. Returns NULL on failure. */
nv_topology *nv_topology_load(const char *source, const nv_strings *settings, nv_error *error);

/* As nv_topology_load, from JSON text. `path` names it in messages, and included files are relative to it. */
nv_topology *nv_topology_parse(const char *text, const char *path, const nv_strings *settings,
                               nv_error *error);

void nv_topology_free(nv_topology *topology);

static inline nv_device nv_device_at(const nv_topology *topology, uint32_t device)
{
    nv_whereabouts at = nv_locate_device(&topology->parts, device);
    nv_device stored = topology->parts.devices.items[at.stored];
    return at.copy == 0 ? stored : nv_device_in_copy(at.repeat, at.copy, stored);
}

static inline nv_link nv_link_at(const nv_topology *topology, uint32_t link)
{
    nv_whereabouts at = nv_locate_link(&topology->parts, link);
    const nv_link *stored = &topology->parts.links.items[at.stored];
    uint32_t shift = at.copy == 0 ? 0 : at.copy * at.repeat->devices.count;
    return (nv_link){{stored->ends[0] + shift, stored->ends[1] + shift},
                     {stored->ports[0], stored->ports[1]},
                     stored->spec};
}

/* The link that nv_device_link numbers, and the device at its far end. */
static inline nv_link nv_link_of(const nv_topology *topology, nv_device device, uint32_t position)
{
    return nv_link_at(topology, nv_device_link(device, position));
}

static inline uint32_t nv_device_peer(const nv_topology *topology, nv_device device, uint32_t position)
{
    return nv_link_peer(nv_link_of(topology, device, position), device.index);
}

static inline nv_device_kind nv_peer_kind(const nv_topology *topology, nv_device device, uint32_t position)
{
    return nv_device_at(topology, nv_device_peer(topology, device, position)).kind;
}

/* Loop over pointers to the stored parts, which between them have every spec of the machine. */
#define NV_EACH_STORED_DEVICE(device, topology)                                                              \
    for (nv_device * (device) = (topology)->parts.devices.items;                                             \
         (device) < (topology)->parts.devices.items + (topology)->parts.devices.count; (device)++)
#define NV_EACH_STORED_LINK(link, topology)                                                                  \
    for (nv_link * (link) = (topology)->parts.links.items;                                                   \
         (link) < (topology)->parts.links.items + (topology)->parts.links.count; (link)++)

/* A value, so the `text` of a call's result lasts only to the end of its expression. */
typedef struct {
    char text[NV_MAX_DEVICE_NAME + sizeof "4294967295"];
} nv_name;

/* Unique, and numbered across the whole machine: "gpu9", "nvswitch2", "leaf0". */
nv_name nv_device_name(const nv_topology *topology, uint32_t device);

/* For those who make a machine: stores a part, and returns its number. The device's `index` is filled in. */
uint32_t nv_topology_add_device(nv_topology *topology, nv_device device);
uint32_t nv_topology_add_link(nv_topology *topology, nv_link link);

/* NV_NONE if no device has that name. */
uint32_t nv_topology_find(const nv_topology *topology, const char *name);

/* Adds the name that faults and reports use: "gpu0/link3" for an NVLink, "gpu0/pcie0" for another kind. */
void nv_link_name(const nv_topology *topology, uint32_t link, nv_text *name);

#endif
