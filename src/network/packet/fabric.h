/* The packet scheduler: a network that moves packets, or trains of them, over credit-controlled links. */
#ifndef NV_NETWORK_PACKET_FABRIC_H
#define NV_NETWORK_PACKET_FABRIC_H

#include "network/network.h"

/* For NV_FIDELITY_PACKET and NV_FIDELITY_TRAIN. */
nv_network *nv_fabric_create(const nv_network_config *config);

#endif
