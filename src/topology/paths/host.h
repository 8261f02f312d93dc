/* The way between two devices of one host: direct, up through the root complex, or through host memory. The
 * rules are those of NCCL's graph/paths.cc. */
#ifndef NV_TOPOLOGY_PATHS_HOST_H
#define NV_TOPOLOGY_PATHS_HOST_H

#include "topology/paths/legs.h"

typedef struct {
    nv_distance distance; /* by the wiring alone, as NCCL sees it: ACS makes no difference */
    bool through_memory;  /* the data is written to host memory and read back */
    uint32_t stop;        /* that memory, or the CPU where ACS turns the data round; otherwise NV_NONE */
} nv_host_way;

/* `from` and `to` share a host. `to_storage` says that the data's other end, however far, is a drive. A way
 * through memory has no `stop` if the host has no CPU. */
nv_host_way nv_host_way_between(nv_paths *paths, nv_sender sender, bool to_storage, uint32_t from,
                                uint32_t to);

/* A number shared by the GPUs of a host that reach each other without the network: all of them, unless
 * gpudirect.shm is off. */
uint32_t nv_host_domain(nv_paths *paths, uint32_t gpu_device);

#endif
