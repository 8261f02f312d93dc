/* The half of an output port that does not depend on how packets queue for it: it checks credits, serialises
 * a packet, applies link errors and schedules the arrival. output_queue.h puts the default queue in front of
 * it. The other models, in switching/, hand it their packets through that queue. */
#ifndef NV_NETWORK_PACKET_PORT_TRANSMITTER_H
#define NV_NETWORK_PACKET_PORT_TRANSMITTER_H

#include "network/packet/port/fast_path.h"

static inline bool nv_port_is_open(const nv_output_port *port)
{
    return nv_link_carries(port->service) && !port->at_retry_limit;
}

/* Whether a packet of this size has credits for when the link is next free. It closes the fast path. */
bool nv_port_has_credit(nv_fabric *fabric, uint32_t channel, uint32_t size_code);

/* Books a packet or train, whose `step` is the one after this hop, behind all that was booked before, and
 * returns the credits that it held. False if the port is not open or has no credit; the front of a train may
 * still have gone, and `packet` is then what is left. */
bool nv_port_try_send(nv_fabric *fabric, uint32_t channel, nv_packet *packet);

/* Reserves credits for the packets like the one just sent that are sure to meet no error, failure or mark. */
void nv_port_open_fast_path(nv_fabric *fabric, uint32_t channel);

/* Ends the reservation, and counts the packets that used it. Call before reading the port's credits or
 * totals. */
void nv_port_close_fast_path(nv_fabric *fabric, uint32_t channel);

/* Has the packet's connection send it again, and counts it as rerouted on `channel`. */
void nv_port_return_to_source(nv_fabric *fabric, uint32_t channel, const nv_packet *packet);

/* Takes the first `size_bytes` off a train, with their share of its credits. */
nv_packet nv_train_cut(nv_packet *train, uint32_t size_bytes);

#endif
