/* How long trains are. Budgets are counted in events, so the choice is the same on any computer.
 *
 * A run of trains is a scale model of the run of packets. Every train holds its narrowest link equally long,
 * and buffers and their round trips are stretched alike until they hold many trains, so that arbitration and
 * back-pressure share the links as they would among packets. A buffer's real limit on one link's rate is
 * part of what a train costs there. */
#ifndef NV_NETWORK_PACKET_GRAIN_H
#define NV_NETWORK_PACKET_GRAIN_H

#include "network/packet/state.h"

/* Trains through a switch that marks congestion stay well under its threshold, so that one alone is never
 * marked. */
enum {
    NV_TRAINS_TO_MARK = 32
};

/* Whether the trains are nv_fine_trains, with fewer in a window than usual. */
static inline bool nv_grain_is_fine(const nv_fabric *fabric)
{
    return fabric->grain.fine.window_trains > 0;
}

/* nv_network_ops.expect */
void nv_grain_expect(nv_network *network, nv_load part, bool begins);

/* Call before a message is sent. It sets the length of trains, and stretches the ports to match, from the
 * load that runs. It does so again when more begins on an idle network, or when a changed load has used up
 * the events that were budgeted. So traffic that is yet to come never changes the trains of what came before.
 */
void nv_grain_update(nv_fabric *fabric);

/* Sizes a port's window for the grain. */
void nv_grain_stretch(const nv_fabric *fabric, nv_output_port *port);

/* The bytes of one train of this connection at this rate, in whole packets. */
uint64_t nv_grain_train_bytes(const nv_fabric *fabric, const nv_packet_connection *connection,
                              double rate_gbs);

#endif
