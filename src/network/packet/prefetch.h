/* On a large machine handling an event reads several tables, none of them in the cache. Asking for a
 * whole batch's entries, table by table, lets the misses overlap. It changes no result. */
#ifndef NV_NETWORK_PACKET_PREFETCH_H
#define NV_NETWORK_PACKET_PREFETCH_H

#include "network/packet/state.h"

enum {
    NV_BATCH_EVENTS = NV_CHUNK_BYTES / sizeof(nv_event) - 1, /* at most: a batch is one chunk of the wheel */
    NV_CACHED_FAST_PATHS = 1 << 12
};

/* Whether even the little that packets touch is too much to stay in the cache. */
static inline bool nv_outgrows_cache(const nv_fabric *fabric)
{
    return fabric->ports.count > NV_CACHED_FAST_PATHS;
}

/* Always inlined, because GCC drops a call to a function that only prefetches. */
static inline __attribute__((always_inline)) void nv_prefetch(const void *start, size_t size_bytes)
{
    for (size_t offset = 0; offset < size_bytes; offset += NV_CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)start + offset);
    __builtin_prefetch((const char *)start + size_bytes - 1);
}

/* The part of a port that sending touches. */
static inline __attribute__((always_inline)) void nv_prefetch_port(const nv_output_port *port)
{
    nv_prefetch(port, offsetof(nv_output_port, marked_totals));
}

/* The hop that a packet takes if its arbiter's cursor is then at `cursor`. */
typedef struct {
    uint32_t arbiter, cursor;
    nv_hop hop;
} nv_foreseen_hop;

/* For the wheel's batch, on a machine that outgrows the cache. Fills an entry for each NV_EVENT_PACKET, on
 * the guess that links keep their turns. */
void nv_prefetch_packets(nv_fabric *fabric, nv_foreseen_hop *foreseen);

/* For any other batch. */
void nv_prefetch_batch(const nv_fabric *fabric);

#endif
