/* Picks the back end that implements a network. */
#include "network/network.h"

#include "network/flow/flow.h"
#include "network/packet/fabric.h"

static const double PACKET_HOP_BUDGET = 2e6;
static const double SMALL_PACKET_BYTES = 128;

nv_fidelity nv_choose_fidelity(nv_load load)
{
    double packet_hops = load.message_hops + load.byte_hops / SMALL_PACKET_BYTES;
    return packet_hops <= PACKET_HOP_BUDGET ? NV_FIDELITY_PACKET : NV_FIDELITY_TRAIN;
}

nv_network *nv_network_create(const nv_network_config *config)
{
    return config->fidelity == NV_FIDELITY_FLOW ? nv_flow_create(config) : nv_fabric_create(config);
}
