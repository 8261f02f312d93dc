/* Figures that describe a machine, computed from its graph. Rates are line rates in one direction. */
#ifndef NV_TOPOLOGY_ANALYSIS_ANALYSIS_H
#define NV_TOPOLOGY_ANALYSIS_ANALYSIS_H

#include "topology/paths/path.h"

/* What one kind of link offers the GPUs that have it. */
typedef struct {
    nv_link_kind kind;
    bool uplink;     /* from the first level of switches to the second */
    double gpu_gbs;  /* the mean for a GPU */
    double node_gbs; /* the mean for a node */
} nv_tier_rate;

/* Links that are alike and join the same kinds of device. */
typedef struct {
    const nv_link_spec *spec; /* of the first */
    nv_device_kind ends[2];
    uint32_t count;
    uint32_t cables; /* 0 on a board */
} nv_link_class;

/* Ordered pairs of GPUs whose paths are alike. */
typedef struct {
    nv_tier tier;
    uint32_t hops;
    uint32_t switches;   /* NVSwitches and network switches crossed */
    uint32_t relays;     /* GPUs crossed */
    double share;        /* of all pairs */
    double rate_gbs;     /* the least */
    int64_t latency_ps;  /* the most */
    uint32_t example[2]; /* devices */
} nv_pair_class;

typedef struct {
    double rate_gbs;
    bool exact; /* every split was tried; otherwise it is the worst of several likely ones */
} nv_bisection;

typedef struct {
    uint32_t devices[NV_DEVICE_KIND_COUNT];
    uint32_t links[NV_LINK_KIND_COUNT];
    uint32_t cables;
    uint32_t nvlink_domains, largest_domain_gpus;
    double gpu_nvlink_gbs;                    /* of the GPU that has least */
    double gpu_memory_gb, coherent_memory_gb; /* the second is CPU memory behind C2C */
    nv_bisection bisection, bisection_through_cpus;
    NV_ARRAY(nv_tier_rate) tiers;
    NV_ARRAY(nv_link_class) link_classes;
    NV_ARRAY(nv_pair_class) pair_classes;
    uint32_t senders; /* the GPUs whose paths were followed: all, or on a large machine a spread of them */
} nv_analysis;

/* Fails as nv_paths_find does, leaving nothing to free. */
bool nv_analyse(nv_paths *paths, nv_analysis *analysis, nv_error *error);
void nv_analysis_free(nv_analysis *analysis);

/* The capacity across the worst split of the GPUs into halves. Storage NICs carry none of it. */
nv_bisection nv_find_bisection(nv_paths *paths, bool through_cpus);

/* What `nvidia-smi topo -m` calls the connection between two GPUs or NICs: "NV18", "PIX". "NET" stands for
 * any that leaves the host by the network. */
typedef struct {
    char text[16];
} nv_connection_label;

nv_connection_label nv_label_connection(nv_paths *paths, uint32_t from, uint32_t to);

#endif
