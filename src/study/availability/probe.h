/* Measures a damaged fabric by simulating traffic on the part of the machine around the damage, which costs
 * the same whatever the size of the whole. In an NVLink domain the traffic is an All-Reduce over its GPUs.
 * In the network, each GPU under one leaf switch exchanges data with the GPU half the machine away. */
#ifndef NV_STUDY_AVAILABILITY_PROBE_H
#define NV_STUDY_AVAILABILITY_PROBE_H

#include "sim/faults/fault.h"
#include "study/availability/inventory.h"

typedef struct {
    uint32_t region;
    uint32_t leaf;              /* in the network: a switch of level 1 */
    const uint32_t *lost_lanes; /* by link, or NULL for no damage */
    const nv_faults *faults;    /* the user's own, on the whole machine; or NULL */
    bool bit_errors;            /* at the links' own rates; otherwise there are none */
    bool without_fec;
    uint64_t seed;
} nv_probe;

/* The time is INFINITY if the traffic cannot finish, and 1 if the probe has no traffic. */
bool nv_probe_time(const nv_inventory *inventory, const nv_probe *probe, double *time_ps, nv_error *error);

#endif
