/* Sending on a channel. */
#ifndef NV_NETWORK_PACKET_PORT_TRANSMITTER_H
#define NV_NETWORK_PACKET_PORT_TRANSMITTER_H

#include "network/packet/flow_control/credits.h"
#include "network/packet/connection.h"

/* When a packet that is ready at `head_ps` could start on the gate's wire. */
static inline int64_t nv_gate_start_ps(const nv_fabric *fabric, const nv_gate *gate, int64_t head_ps)
{
    return NV_MAX(head_ps, fabric->gates.items[gate->wire].free_ps);
}

/* Whether the gate can send a packet of this shape by itself. */
static inline bool nv_gate_admits(const nv_gate *gate, uint32_t shape)
{
    return gate->shape == shape && gate->granted > 0;
}

/* Sends an admitted packet whose tail is ready at `tail_ps`. Returns when it has been sent. */
static inline __attribute__((always_inline)) int64_t
nv_gate_send(nv_fabric *fabric, nv_hop hop, uint32_t message, int64_t start_ps, int64_t tail_ps)
{
    nv_gate *gate = &fabric->gates.items[hop.channel];
    int64_t end_ps = start_ps + gate->send_ps;
    tail_ps = NV_MAX(tail_ps, end_ps);
    fabric->gates.items[gate->wire].free_ps = end_ps;
    gate->granted--;
    if (hop.next_step == NV_NONE) {
        /* An endpoint takes in whatever comes, so this hop needs no event. */
        nv_credits_return(fabric, hop.channel, gate->credit_bytes, end_ps + gate->arrive_ps);
        nv_stream_deliver(fabric, message, nv_shape_bytes(gate->shape), tail_ps + gate->arrive_ps);
        return end_ps;
    }
    nv_packet *packet = nv_wheel_add(&fabric->wheel, start_ps + gate->arrive_ps);
    packet->at_ps = start_ps + gate->arrive_ps;
    packet->subject = nv_subject(NV_EVENT_PACKET, hop.channel);
    packet->step = hop.next_step;
    packet->message = message;
    packet->shape = gate->shape;
    packet->credit_bytes = gate->credit_bytes;
    packet->lag_ps = (float)(tail_ps - start_ps);
    return end_ps;
}

/* Takes back the gate's grant, and books the packets that it sent. */
void nv_port_settle(nv_fabric *fabric, uint32_t channel);

/* Whether a packet of this shape would wait for nothing but those booked before it. */
bool nv_port_is_ready(nv_fabric *fabric, uint32_t channel, uint32_t shape);

/* Sends any packet or train, or keeps it until it can be sent. */
void nv_port_send(nv_fabric *fabric, nv_hop hop, const nv_packet *packet);

/* Sends as many of the waiting packets as can go. */
void nv_port_drain(nv_fabric *fabric, uint32_t channel);

/* Gives the waiting packets back to their streams. */
void nv_port_flush(nv_fabric *fabric, uint32_t channel);

/* Gives one packet back to its stream, as the doing of `channel`. */
void nv_port_reject(nv_fabric *fabric, uint32_t channel, const nv_packet *packet);

/* Takes the first `size_bytes` off a train, with their share of its credits. */
nv_packet nv_train_cut(nv_packet *train, uint32_t size_bytes);

#endif
