/* What a device does with a packet that has arrived: picks the link on which it leaves. */
#ifndef NV_NETWORK_PACKET_CROSSBAR_H
#define NV_NETWORK_PACKET_CROSSBAR_H

#include "network/packet/port/transmitter.h"

/* Whether a packet may take the link whose turn it is: not if that is booked well beyond the one before it.
 */
static inline bool nv_exit_accepts(const nv_exit *exit, const nv_gate *gate, int64_t head_ps,
                                   int64_t start_ps)
{
    return start_ps <= NV_MAX(head_ps, exit->level_ps) + 2 * (int64_t)gate->send_ps;
}

static inline void nv_exit_advance(nv_exit *exit, uint32_t hop_count, int64_t start_ps)
{
    exit->cursor = exit->cursor + 1 == hop_count ? 0 : exit->cursor + 1;
    exit->level_ps = start_ps;
}

/* Any packet or train, coming in at `inlet_gbs`. Links take turns, but one with no credit or with more booked
 * than the others is passed over. With no credit anywhere, it takes the link that will have some first. */
void nv_crossbar_place(nv_fabric *fabric, const nv_packet *packet, double inlet_gbs);

void nv_crossbar_forward_slowly(nv_fabric *fabric, const nv_packet *packet);

/* For NV_EVENT_PACKET. */
static inline __attribute__((always_inline)) void nv_crossbar_forward(nv_fabric *fabric,
                                                                      const nv_packet *packet)
{
    const nv_route_step *step = &fabric->routes.steps.items[packet->step];
    nv_exit *exit = &fabric->exits.items[step->exit];
    nv_hop hop = fabric->routes.hops.items[step->first_hop + exit->cursor];
    const nv_gate *gate = &fabric->gates.items[hop.channel];
    int64_t start_ps = nv_gate_start_ps(fabric, gate, packet->at_ps);
    if (__builtin_expect(!nv_gate_admits(gate, packet->shape) ||
                             !nv_exit_accepts(exit, gate, packet->at_ps, start_ps),
                         0)) {
        nv_crossbar_forward_slowly(fabric, packet);
        return;
    }
    nv_exit_advance(exit, step->hop_count, start_ps);
    int64_t left_ps =
        nv_gate_send(fabric, hop, packet->message, start_ps, packet->at_ps + (int64_t)packet->lag_ps);
    nv_credits_return_packet(fabric, packet, left_ps);
}

/* For NV_EVENT_WATCHED. If the link failed meanwhile, the packet is still in its sender's replay buffer. */
void nv_crossbar_receive_watched(nv_fabric *fabric, const nv_packet *packet);

#endif
