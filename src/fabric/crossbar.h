/* What a device does with a packet that has arrived: picks the link on which it leaves. */
#ifndef NV_FABRIC_CROSSBAR_H
#define NV_FABRIC_CROSSBAR_H

#include "fabric/port.h"

/* The hop whose turn it is, among links that have credit; for a train, the one with the least booked. With
 * no credit anywhere, the one that will have some first. An isolated link is chosen only if all are. */
nv_hop nv_crossbar_choose(nv_fabric *fabric, const nv_step *step, uint32_t shape);

/* The rate of a step's links that are in the routes. */
double nv_crossbar_gbs(const nv_fabric *fabric, const nv_step *step);

/* A channel's part of `size_bytes` shared among links of `total_gbs`, rounded up to whole packets. */
uint64_t nv_crossbar_share(const nv_port *port, uint64_t size_bytes, double total_gbs, uint32_t packet_bytes);

void nv_crossbar_forward_slowly(nv_fabric *fabric, const nv_packet *packet);

static inline __attribute__((always_inline)) void nv_crossbar_forward(nv_fabric *fabric,
                                                                      const nv_packet *packet)
{
    const nv_step *step = &fabric->routes.steps.items[packet->step];
    uint32_t *cursor = &fabric->cursors.items[step->exit];
    nv_hop hop = fabric->routes.hops.items[step->first_hop + *cursor];
    if (!nv_gate_admits(&fabric->gates.items[hop.channel], packet->shape)) {
        nv_crossbar_forward_slowly(fabric, packet);
        return;
    }
    *cursor = *cursor + 1 == step->hop_count ? 0 : *cursor + 1;
    int64_t left_ps =
        nv_gate_send(fabric, hop, packet->message, packet->at_ps, packet->at_ps + (int64_t)packet->lag_ps);
    nv_credits_return(fabric, packet->subject, packet->credit_bytes, left_ps);
}

/* For NV_EVENT_WATCHED. If the link failed meanwhile, the packet is still in its sender's replay buffer. */
void nv_crossbar_receive_watched(nv_fabric *fabric, const nv_packet *packet);

#endif
