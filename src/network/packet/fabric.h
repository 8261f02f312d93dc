/* The packet scheduler: a network that moves packets, or trains of them, over credit-controlled links. */
#ifndef NV_NETWORK_PACKET_FABRIC_H
#define NV_NETWORK_PACKET_FABRIC_H

#include "network/network.h"

typedef enum {
    NV_FIDELITY_AUTO,
    NV_FIDELITY_PACKET,
    NV_FIDELITY_TRAIN,
    NV_FIDELITY_FLOW
} nv_fidelity;

/* An estimate of a run's work, summed over its messages. It sets the grain, never a result. */
typedef struct {
    double message_hops; /* links crossed */
    double byte_hops;    /* bytes times links crossed */
} nv_load;

typedef struct {
    nv_paths *paths;                     /* outlives the fabric */
    const nv_link_condition *conditions; /* one per link; copied */
    nv_fidelity fidelity;                /* packet or train */
    nv_load load;
    uint64_t seed;
} nv_fabric_config;

/* What `auto` means for this load: the finest grain that fits a budget of events. */
nv_fidelity nv_fabric_choose_fidelity(nv_load load);

nv_network *nv_fabric_create(const nv_fabric_config *config);

#endif
