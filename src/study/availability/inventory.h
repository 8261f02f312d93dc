/* The parts of a machine that a job depends on, sorted for drawing faults. */
#ifndef NV_STUDY_AVAILABILITY_INVENTORY_H
#define NV_STUDY_AVAILABILITY_INVENTORY_H

#include "topology/paths/path.h"

/* A region is a part of the fabric whose state is judged as a whole: an NVLink domain, or the network. */
typedef struct {
    const nv_topology *topology;
    uint32_t node_count;
    uint32_t *node_gpus;   /* by node: how many */
    uint32_t domain_count; /* the regions below this are domains, and this one is the network */
    uint32_t *regions;     /* by device: its region, or NV_NONE */
    uint32_t *levels;      /* by device: 0 for a GPU or NIC, and one more for each switch above */
    uint32_t *gpu_nics;    /* by GPU number; NV_NONE if the job does not use the network */

    nv_indices nvswitches, nics, network_switches; /* devices */
    nv_indices nvlinks, network_links;
    nv_indices controllers; /* domains that have switches */
    uint32_t lanes;         /* of the widest NVLink */
} nv_inventory;

void nv_inventory_take(const nv_topology *topology, nv_inventory *inventory);
void nv_inventory_free(nv_inventory *inventory);

/* Devices that a topology puts in no node count as one more. */
static inline uint32_t nv_inventory_node(const nv_inventory *inventory, uint32_t device)
{
    return NV_MIN(nv_device_at(inventory->topology, device).node, inventory->node_count - 1);
}

/* The region of an NVLink or of a link of the job's network; otherwise NV_NONE. */
uint32_t nv_inventory_link_region(const nv_inventory *inventory, uint32_t link);

/* The first leaf switch at or below a switch of the network, or that of a NIC. */
uint32_t nv_inventory_leaf(const nv_inventory *inventory, uint32_t device);

#endif
