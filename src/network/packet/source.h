/* Injection. A source's connections take turns, each no faster than its own pace. A turn is one packet for
 * each of the source's links, or as many trains as last equally long. */
#ifndef NV_NETWORK_PACKET_SOURCE_H
#define NV_NETWORK_PACKET_SOURCE_H

#include "network/packet/state.h"

/* Queues a connection that has bytes to send and is in no queue. */
void nv_source_offer(nv_fabric *fabric, uint32_t connection);

/* For NV_EVENT_TURN. */
void nv_source_take_turn(nv_fabric *fabric, uint32_t index);

/* For NV_EVENT_PACING. */
void nv_source_resume(nv_fabric *fabric, uint32_t connection);

/* An NV_EVENT_NEW_PACKET frees its channel at `left_ps`, and its tail leaves at `tail_ps`. */
void nv_source_packet_left(nv_fabric *fabric, const nv_packet *packet, int64_t left_ps, int64_t tail_ps);

/* Queues the ready connections afresh, after their routes have changed. */
void nv_source_requeue_all(nv_fabric *fabric);

#endif
