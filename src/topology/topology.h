/* A machine as a graph of devices and links. It does not change once loaded. */
#ifndef NV_TOPOLOGY_TOPOLOGY_H
#define NV_TOPOLOGY_TOPOLOGY_H

#include "base/error.h"
#include "base/limits.h"
#include "base/text/text.h"
#include "hardware/device.h"
#include "hardware/gpudirect.h"
#include "hardware/link.h"
#include "hardware/nccl.h"
#include "hardware/recovery.h"
#include "hardware/reliability.h"

typedef struct {
    char *name; /* unique, numbered across the whole machine: "gpu9", "nvswitch2", "leaf0" */
    nv_device_kind kind;
    const nv_device_spec *spec;
    uint32_t number; /* among the devices of its kind */
    uint32_t node;   /* the host it sits in, or NV_NONE */
    uint32_t *links; /* its NVLinks first, in port order, so links[3] is "link3"; then the others */
    uint32_t link_count;
    uint32_t nvlink_count;
    bool unlisted; /* a NIC that NCCL_IB_HCA leaves out */
} nv_device;

/* One physical link, both directions. Direction d runs from ends[d] to ends[1 - d]. */
typedef struct {
    uint32_t ends[2];
    uint32_t ports[2];
    const nv_link_spec *spec; /* links that are alike share one */
} nv_link;

typedef struct {
    char *name;
    char *description;
    nv_device *devices;
    uint32_t device_count;
    nv_link *links;
    uint32_t link_count;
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

/* NV_NONE if no device has that name. */
uint32_t nv_topology_find(const nv_topology *topology, const char *name);

/* Adds the name that faults and reports use: "gpu0/link3" for an NVLink, "gpu0/pcie0" for another kind. */
void nv_link_name(const nv_topology *topology, uint32_t link, nv_text *name);

/* The device at the other end from `device`. */
static inline uint32_t nv_link_peer(const nv_link *link, uint32_t device)
{
    return link->ends[link->ends[0] == device];
}

#endif
