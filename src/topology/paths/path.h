/* Which way data goes between two places: the tier, and the devices it must pass. Within a leg the fabric
 * takes every shortest path over that leg's kind of link. A leg is the stretch between two devices that do
 * not forward, such as from a NIC through switches to another NIC. */
#ifndef NV_TOPOLOGY_PATHS_PATH_H
#define NV_TOPOLOGY_PATHS_PATH_H

#include "base/limits.h"
#include "topology/paths/twins.h"

/* Best first. */
typedef enum {
    NV_TIER_NVLINK,  /* NVLinks, crossing only NVSwitches */
    NV_TIER_HOST,    /* PCIe, C2C, socket and memory links, crossing only PCIe switches and CPUs */
    NV_TIER_NETWORK, /* InfiniBand or Ethernet, crossing only their switches */
    NV_TIER_COUNT,
} nv_tier;

static inline nv_tier nv_link_tier(nv_link_kind kind)
{
    if (kind == NV_LINK_NVLINK)
        return NV_TIER_NVLINK;
    return kind == NV_LINK_INFINIBAND || kind == NV_LINK_ETHERNET ? NV_TIER_NETWORK : NV_TIER_HOST;
}

static inline bool nv_device_is_switch(nv_device_kind kind)
{
    return kind == NV_DEVICE_NVSWITCH || kind == NV_DEVICE_NET_SWITCH || kind == NV_DEVICE_PCIE_SWITCH;
}

/* Whether a leg may cross such a device. Any other device can only begin or end a leg. */
static inline bool nv_device_forwards(nv_device_kind kind)
{
    return kind == NV_DEVICE_NVSWITCH || kind == NV_DEVICE_PCIE_SWITCH || kind == NV_DEVICE_CPU ||
           kind == NV_DEVICE_NET_SWITCH;
}

/* A place is a device's index, or a switch group: the NVSwitches of one level that serve the same GPUs, and
 * so share their reductions. A group is numbered as its first switch plus device_count. */
typedef uint32_t nv_place;

static inline uint32_t nv_place_first(const nv_topology *topology, nv_place place)
{
    return place < topology->device_count ? place : place - topology->device_count;
}

/* As nv_counterpart. */
static inline nv_place nv_place_counterpart(const nv_topology *topology, const nv_island_twins *twins,
                                            uint32_t home, nv_place place)
{
    uint32_t first = nv_place_first(topology, place);
    return place - first + nv_counterpart(twins, home, first);
}

/* Whose data it is, which decides how far GPUDirect reaches. */
typedef enum __attribute__((packed)) {
    NV_SENDER_NCCL,
    NV_SENDER_NCCL_PAIR, /* NCCL, with no more than two GPUs in the host */
    NV_SENDER_COPY,      /* a plain copy, which is direct at any distance if the devices can be */
} nv_sender;

typedef struct {
    nv_place from, to;
    uint32_t from_nic, to_nic; /* devices to use if the path crosses the network; NV_NONE for the nearest */
    bool pxn;                  /* cross NVLink first, to leave on the destination's rail */
    bool host_only;            /* keep off NVLink, as a ring that fell back to PCIe does */
    uint8_t traffic_class;     /* each has virtual channels of its own; 0 is the most urgent */
    nv_sender sender;
    uint32_t
        flow; /* from 1: its number among a job's connections, for ECMP to hash; 0 lets the network count */
    float stands_for; /* in a folded job: how many like connections there are for each one opened; else 0 */
} nv_path_request;

static inline nv_path_request nv_path_between(nv_place from, nv_place to)
{
    return (nv_path_request){.from = from, .to = to, .from_nic = NV_NONE, .to_nic = NV_NONE};
}

enum {
    NV_MAX_LEGS = NV_MAX_RELAYS + 1
};

typedef struct {
    nv_place to;
    nv_tier tier;
} nv_leg;

typedef struct {
    nv_place from;
    nv_leg legs[NV_MAX_LEGS];
    uint32_t leg_count; /* 0 from a place to itself, whose rate is infinite */
    nv_tier tier;       /* the worst of its legs */
    uint32_t hops;      /* links crossed */
    double rate_gbs;    /* line rate of its narrowest leg, parallel links and equal paths added up */
    int64_t latency_ps; /* of links and devices, with nothing queued */
    nv_distance
        distance; /* the greatest between two devices of a host that it joins, such as a GPU and its NIC */
    bool through_memory; /* host memory stands in for GPUDirect somewhere on the way */
} nv_path;

/* Finds paths over the links of a topology that are usable: all of them, at first. */
typedef struct nv_paths nv_paths;

/* `topology` must outlive the result. */
nv_paths *nv_paths_create(const nv_topology *topology);
void nv_paths_free(nv_paths *paths);
const nv_topology *nv_paths_topology(const nv_paths *paths);
const nv_island_twins *nv_paths_twins(const nv_paths *paths);

/* Paths found afterwards avoid an unusable link. Places, domains and nearest NICs do not change. */
void nv_paths_set_usable(nv_paths *paths, uint32_t link, bool usable);
bool nv_paths_usable(const nv_paths *paths, uint32_t link);

/* Takes the best tier that joins the two places in the whole machine, relaying through GPUs on a mesh.
 * Around unusable links it takes any path of that tier or better, through other GPUs if need be, but never
 * moves a pair to a worse tier: that is NV_JOB_FAILED, naming the cut. Places that
 * even the whole machine does not join are NV_BAD_INPUT. */
bool nv_paths_find(nv_paths *paths, const nv_path_request *request, nv_path *path, nv_error *error);

/* The hops from `device` to the nearest device of `to`, over usable links of `tier`, crossing only devices
 * that forward; NV_NONE if there is no way. A link is a next hop if its far end is in `to`, or forwards and
 * is one closer. Constant time after the first call for a destination. */
uint32_t nv_paths_distance(nv_paths *paths, nv_tier tier, uint32_t device, nv_place to);

/* By device, and owned by `paths`. Endpoints are lowest, switches rise with their distance from the GPUs, and
 * a CPU tops its PCIe tree. */
const uint32_t *nv_paths_heights(nv_paths *paths);

/* A device of a place, in order; NV_NONE past the last. */
uint32_t nv_place_device(const nv_paths *paths, nv_place place, uint32_t index);

#define NV_EACH_DEVICE(device, paths, place)                                                                 \
    for (uint32_t device##_index = 0, device;                                                                \
         ((device) = nv_place_device(paths, place, device##_index)) != NV_NONE; device##_index++)

/* What ECMP hashes: a device's index or, from device_count up, a group's turn in a search from the GPUs. */
uint32_t nv_place_address(nv_paths *paths, nv_place place);

/* The switch group one level above a GPU or a group, or NV_NONE. */
nv_place nv_place_above(const nv_paths *paths, nv_place place);

/* A number shared by the GPUs that NVLink joins, directly or through switches or other GPUs. */
uint32_t nv_nvlink_domain(const nv_paths *paths, uint32_t gpu_device);

/* The NIC that a GPU, memory or drive sends through unless told otherwise, or NV_NONE. Devices that are
 * equally near to several NICs take one each in turn. */
uint32_t nv_nearest_nic(nv_paths *paths, uint32_t device);

#endif
