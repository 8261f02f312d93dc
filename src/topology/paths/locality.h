/* Who is near whom inside each host. Only NICs that are cabled to a network count. */
#ifndef NV_TOPOLOGY_PATHS_LOCALITY_H
#define NV_TOPOLOGY_PATHS_LOCALITY_H

#include "topology/paths/legs.h"

/* A device's neighbourhood. Any field is NV_NONE where there is no such thing. */
typedef struct {
    uint32_t nic;    /* the nearest; a NIC or a server with a network port is its own */
    uint32_t memory; /* the nearest host memory or, failing that, CPU */
    uint32_t gpu;    /* of a NIC: the nearest GPU that it serves. Of any other device: the nearest */
    uint32_t rail;   /* of a NIC that serves a GPU: its index among those of its host */
    uint32_t turn;   /* of a GPU: its index among those that share its NIC */
} nv_locality;

/* By device, for the caller to free, but filled in only for those that are their own twins. Unusable links
 * make no difference. */
nv_locality *nv_find_localities(nv_legs *legs);

nv_locality nv_locality_of(nv_paths *paths, uint32_t device);

#endif
