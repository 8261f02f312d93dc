/* The default switch model: an ideal first-in, first-out queue at each output port. */
#ifndef NV_NETWORK_PACKET_PORT_OUTPUT_QUEUE_H
#define NV_NETWORK_PACKET_PORT_OUTPUT_QUEUE_H

#include "network/packet/port/transmitter.h"

/* Whether a packet of this size would wait for nothing but those booked before it. */
static inline bool nv_output_queue_is_clear(nv_fabric *fabric, uint32_t channel, uint32_t size_code)
{
    const nv_output_port *port = &fabric->ports.items[channel];
    return nv_port_is_open(port) && port->queue.count == 0 && nv_port_has_credit(fabric, channel, size_code);
}

/* Sends any packet or train, or queues it until it can be sent. */
void nv_output_queue_send(nv_fabric *fabric, nv_hop hop, const nv_packet *packet);

/* Sends the first queued packet. False if there is none, or it cannot all go. */
bool nv_output_queue_send_head(nv_fabric *fabric, uint32_t channel);

/* For NV_EVENT_CREDITS: sends as many of the queued packets as can go. */
void nv_output_queue_resume(nv_fabric *fabric, uint32_t channel);

/* Returns the queued packets to their sources. */
void nv_output_queue_flush(nv_fabric *fabric, uint32_t channel);

#endif
