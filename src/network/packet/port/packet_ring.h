/* A first-in, first-out store of packets. Those of one port lie side by side, since under back-pressure each
 * waits long enough to leave the cache. */
#ifndef NV_NETWORK_PACKET_PORT_PACKET_RING_H
#define NV_NETWORK_PACKET_PORT_PACKET_RING_H

#include "base/memory.h"
#include "network/packet/event.h"

#include <string.h>

/* Empty when zeroed. Release with free(items). */
typedef struct {
    nv_packet *items;
    uint32_t first, count, capacity;
} nv_packet_ring;

/* `place` counts from the oldest packet. */
static inline nv_packet *nv_packet_ring_at(const nv_packet_ring *ring, uint32_t place)
{
    return &ring->items[(ring->first + place) & (ring->capacity - 1)];
}

/* Room for one more, for the caller to fill in. This may move the others. */
static inline nv_packet *nv_packet_ring_add(nv_packet_ring *ring)
{
    if (ring->count == ring->capacity) {
        ring->capacity = NV_MAX(4, 2 * ring->count);
        ring->items = nv_realloc(ring->items, ring->capacity, sizeof *ring->items);
        memcpy(ring->items + ring->count, ring->items, ring->first * sizeof *ring->items);
    }
    return nv_packet_ring_at(ring, ring->count++);
}

static inline void nv_packet_ring_drop_first(nv_packet_ring *ring)
{
    ring->first = (ring->first + 1) & (ring->capacity - 1);
    ring->count--;
}

#endif
