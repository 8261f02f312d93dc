/* The models that decide for each packet: input queues, priorities between classes, and detours. A fabric has
 * this state only if nv_needs_packets. It then opens no fast path, so that every packet comes through
 * nv_crossbar_place, and other fabrics pay nothing. */
#ifndef NV_NETWORK_PACKET_SWITCHING_SWITCHING_H
#define NV_NETWORK_PACKET_SWITCHING_SWITCHING_H

#include "network/packet/state.h"

/* One port of an input-queued switch. `device` is NV_NONE at any other device. */
typedef struct {
    uint32_t device, port;
} nv_switch_port;

typedef struct {
    nv_switch_port near, far;
    int64_t waiting_bytes; /* for this channel, in the input queues of its near end */
    /* Weighted priority, kept in the link's `physical_channel`: the virtual time at which the last packet
     * started, and at which each class's last ended. */
    double virtual_now, virtual_ends[NV_TRAFFIC_CLASSES];
} nv_switched_channel;

typedef struct {
    nv_packet packet;
    nv_hop hop;
    uint32_t next; /* in its queue */
} nv_waiting_packet;

struct nv_switching {
    NV_ARRAY(nv_switched_channel) channels;
    struct nv_input_switch **switches; /* by device, or NULL */
    NV_POOL(nv_waiting_packet) packets;
    nv_random waypoint_random;
};

/* ---- input_queue.c ---- */

/* Leaves fabric->switching NULL if the machine has none of these models. */
void nv_switching_create(nv_fabric *fabric);
void nv_switching_free(nv_fabric *fabric);
/* Call for each new channel, in order. */
void nv_switching_open(nv_fabric *fabric, uint32_t channel);

/* Keeps a packet that has reached an input-queued switch until it may cross to `hop`. For any other packet,
 * it does nothing and returns false. */
bool nv_input_queue_take(nv_fabric *fabric, nv_hop hop, const nv_packet *packet);
/* The channel's output queue has emptied, so its switch may send it more. */
void nv_input_queue_wake(nv_fabric *fabric, uint32_t channel);
/* For NV_EVENT_ALLOCATE. */
void nv_input_queue_allocate(nv_fabric *fabric, uint32_t device);

/* ---- priority.c ---- */

/* Of the channels of one link, the lowest goes first. It is 0 for all if the link has no priority. */
double nv_priority_rank(const nv_fabric *fabric, uint32_t channel);
/* Sends the most urgent packet queued for the channel's link if that is free, and plans the next look. */
void nv_priority_serve(nv_fabric *fabric, uint32_t channel);

/* ---- detour.c ---- */

/* Moves a packet that is at a fork or a waypoint to the step that it goes on by. False if a change of routes
 * has left it none, and it has gone back to its source. */
bool nv_detour_follow(nv_fabric *fabric, nv_packet *packet);

#endif
