/* Names for parts of a machine, as faults and settings use them: "gpu0", "gpu0/link3", "gpu0/link3/lane1",
 * "nic2/infiniband0", or "gpu0/nvswitch2" for the links between two devices. A star is a wildcard. */
#ifndef NV_TOPOLOGY_TARGET_H
#define NV_TOPOLOGY_TARGET_H

#include "topology/topology.h"

typedef enum {
    NV_TARGET_DEVICES,
    NV_TARGET_LINKS,
    NV_TARGET_LANES,
} nv_target_level;

typedef struct {
    nv_target_level level;
    nv_indices devices; /* those that the first part names */
    nv_indices links;   /* ascending, each once; empty at NV_TARGET_DEVICES */
    uint32_t lane;      /* at NV_TARGET_LANES: a lane that all of `links` have, or NV_NONE for every lane */
} nv_target;

/* A target that names nothing is NV_BAD_INPUT, with what there is instead, and leaves nothing to free. */
bool nv_target_find(const nv_topology *topology, const char *text, nv_target *target, nv_error *error);
void nv_target_free(nv_target *target);

/* Given the devices that the first part of `text` names, in `target->devices`, finds the links or lanes that
 * the rest of it names. */
bool nv_target_narrow(const nv_topology *topology, const char *text, nv_target *target, nv_error *error);

/* Fails because no device from `first` on is called `name`, and says what they are called. */
bool nv_fail_no_device(const nv_topology *topology, uint32_t first, const char *name, nv_error *error);

/* Whether `name` fits the first `length` characters of `pattern`, whatever the letter case. */
bool nv_wildcard_match(const char *pattern, size_t length, const char *name);

#endif
