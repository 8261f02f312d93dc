/* What a device does with a packet that has arrived: picks the link on which it leaves. */
#ifndef NV_NETWORK_PACKET_CROSSBAR_H
#define NV_NETWORK_PACKET_CROSSBAR_H

#include "network/packet/port/output_queue.h"

/* Whether the link whose turn it is may have a packet that would start on it at `start_ps`. It may not if it
 * is booked more than two packets beyond both this packet's arrival and the link chosen last. */
static inline bool nv_arbiter_accepts(const nv_arbiter *arbiter, const nv_fast_path *fast, int64_t head_ps,
                                      int64_t start_ps)
{
    return start_ps <= NV_MAX(head_ps, arbiter->last_start_ps) + 2 * (int64_t)fast->serialize_ps;
}

static inline uint32_t nv_arbiter_after(const nv_arbiter *arbiter, uint32_t cursor)
{
    return cursor + 1 == arbiter->hop_count ? 0 : cursor + 1;
}

/* nv_hop_of, without reading the step. */
static inline nv_hop nv_forwarding_hop(const nv_fabric *fabric, nv_forwarding_entry entry, uint32_t hop)
{
    return (nv_hop){nv_channel_lists(&fabric->routes)[fabric->arbiters.items[entry.arbiter].channels + hop],
                    fabric->routes.next_steps.items[entry.next_steps + hop]};
}

static inline void nv_arbiter_advance(nv_arbiter *arbiter, int64_t start_ps)
{
    arbiter->cursor = nv_arbiter_after(arbiter, arbiter->cursor);
    arbiter->last_start_ps = start_ps;
}

/* Routes any packet or train, which comes in at `input_gbs`. Links take turns, but one that is overbooked,
 * out of credit or out of service is passed over for the best of the others. */
void nv_crossbar_place(nv_fabric *fabric, const nv_packet *packet, double input_gbs);

/* Gives a packet to the output queue of the hop chosen for it, or back to its source if that link is
 * isolated. */
void nv_crossbar_send(nv_fabric *fabric, nv_hop hop, const nv_packet *packet);

/* nv_crossbar_forward for a packet that the fast path of the next link in turn cannot take. */
void nv_crossbar_forward_slowly(nv_fabric *fabric, const nv_packet *packet);

/* nv_crossbar_forward, given the packet's arbiter and the hop at its cursor. */
static inline __attribute__((always_inline)) void
nv_crossbar_forward_by(nv_fabric *fabric, const nv_packet *packet, nv_arbiter *arbiter, nv_hop hop)
{
    const nv_fast_path *fast = &fabric->fast_paths.items[hop.channel];
    int64_t start_ps = nv_channel_start_ps(fabric, hop.channel, packet->at_ps);
    if (__builtin_expect(!nv_fast_path_admits(fast, packet->size_code) ||
                             !nv_arbiter_accepts(arbiter, fast, packet->at_ps, start_ps),
                         0)) {
        nv_crossbar_forward_slowly(fabric, packet);
        return;
    }
    nv_arbiter_advance(arbiter, start_ps);
    int64_t left_ps = nv_fast_path_send(fabric, hop, packet->message, start_ps,
                                        packet->at_ps + (int64_t)packet->tail_lag_ps);
    nv_credits_return_packet(fabric, packet, left_ps);
}

/* For NV_EVENT_PACKET. */
static inline __attribute__((always_inline)) void nv_crossbar_forward(nv_fabric *fabric,
                                                                      const nv_packet *packet)
{
    nv_forwarding_entry entry = fabric->forwarding.items[packet->step];
    nv_arbiter *arbiter = &fabric->arbiters.items[entry.arbiter];
    nv_crossbar_forward_by(fabric, packet, arbiter, nv_forwarding_hop(fabric, entry, arbiter->cursor));
}

/* For NV_EVENT_AT_RISK. If the link failed meanwhile, the packet is still in its sender's replay buffer. */
void nv_crossbar_receive_at_risk(nv_fabric *fabric, const nv_packet *packet);

#endif
