/* The part of the machine in which causes are planted: that of the slowest run. */
#ifndef NV_STUDY_COMPARE_SCENE_H
#define NV_STUDY_COMPARE_SCENE_H

#include "study/compare/causes.h"

/* What the lagging curves have in common, and the list being made. */
typedef struct {
    const nv_comparison *comparison;
    const nv_topology *topology;
    const nv_measured_curve *curve; /* the slowest */
    nv_device gpu;
    /* That serve the GPUs of its node, and of the run's second node. */
    nv_indices nics, second_nics;
    const nv_link_spec *network, *pcie;
    bool used_nvlink, used_nvls;
    bool may_hide_links; /* it used NVLinks whose states and speeds are not all given */
    /* The same run is faster on other hosts; and each of this one's hosts is in such a run. */
    bool is_local, is_between_hosts;
    char *node; /* its name, or "some node: the log cannot say which" */
    nv_candidate_causes list;
} nv_scene;

/* Of a comparison that has a worst curve. */
nv_scene nv_scene_survey(const nv_comparison *comparison);
/* Leaves `list` to the caller. */
void nv_scene_free(nv_scene *at);

/* The NICs that serve a node's GPUs, which leaves out those for storage. The caller frees the array. */
nv_indices nv_serving_nics(const nv_topology *topology, uint32_t node);

#endif
