/* The event queue: a hierarchical timing wheel. Events keep their exact times, but those within one slot of
 * about 4 ns come out in the order in which they went in, which spares all sorting. */
#ifndef NV_NETWORK_PACKET_WHEEL_H
#define NV_NETWORK_PACKET_WHEEL_H

#include "base/memory.h"
#include "network/packet/event.h"

#include <stdbool.h>

enum {
    NV_WHEEL_BITS = 12, /* of time in a slot, and of slots in a level */
    NV_WHEEL_SLOTS = 1 << NV_WHEEL_BITS,
    NV_WHEEL_SLOT_PS = 1 << NV_WHEEL_BITS,
    NV_WHEEL_LEVELS = 4,
    NV_CHUNK_BYTES = 1024,
    NV_CACHE_LINE_BYTES = 64,
};

/* Every event is earlier than this, which is 6.7 days. */
#define NV_WHEEL_LIMIT_PS (INT64_C(1) << 59)

/* Aligned to its size, so that a pointer just past its last event is aligned too. */
typedef struct nv_chunk {
    struct nv_chunk *next;
    _Alignas(sizeof(nv_event)) nv_event events[NV_CHUNK_BYTES / sizeof(nv_event) - 1];
} nv_chunk;

typedef struct {
    nv_event *end[NV_WHEEL_SLOTS]; /* just past a slot's last event, or NULL */
    nv_chunk *first[NV_WHEEL_SLOTS];
    uint64_t filled[NV_WHEEL_SLOTS / 64]; /* a bit per slot */
    uint64_t filled_words;
} nv_wheel_level;

/* Empty when zeroed. */
typedef struct {
    int64_t slot;               /* the present, in slots of level 0 */
    int64_t cascade_slot;       /* no higher level has anything before it */
    const nv_event *next, *end; /* the events being handed out */
    nv_chunk *reading;
    nv_event *reading_end;
    nv_chunk *free_chunks;
    NV_ARRAY(void *) blocks;
    nv_wheel_level levels[NV_WHEEL_LEVELS];
} nv_wheel;

/* Given the end of a slot's events. An empty slot, whose end is NULL, has no room either. */
static inline bool nv_chunk_is_full(const nv_event *end)
{
    return (uintptr_t)end % NV_CHUNK_BYTES == 0;
}

/* Just past a chunk's last event, given the end of its slot's. */
static inline const nv_event *nv_chunk_end(const nv_chunk *chunk, const nv_event *slot_end)
{
    return chunk->next ? chunk->events + NV_COUNT(chunk->events) : slot_end;
}

void nv_wheel_free(nv_wheel *wheel);

/* nv_wheel_add for an event that needs a new chunk, is in the past, or is beyond level 0. */
nv_event *nv_wheel_add_slowly(nv_wheel *wheel, int64_t at_ps);

/* Room for an event at `at_ps`, for the caller to fill in. One in the past comes out next. */
static inline nv_event *nv_wheel_add(nv_wheel *wheel, int64_t at_ps)
{
    int64_t slot = at_ps >> NV_WHEEL_BITS;
    nv_event **end = &wheel->levels[0].end[slot & (NV_WHEEL_SLOTS - 1)];
    bool in_level_0 = (uint64_t)(slot - wheel->slot) < NV_WHEEL_SLOTS;
    if (__builtin_expect(!in_level_0 || nv_chunk_is_full(*end), 0))
        return nv_wheel_add_slowly(wheel, at_ps);
    return (*end)++;
}

/* Makes `next` to `end` some of the earliest events, which stay in place until the next call. False if there
 * is none in a slot that ends by `until_ps`. The caller moves `next` past those it has handled. */
bool nv_wheel_advance(nv_wheel *wheel, int64_t until_ps);

bool nv_wheel_is_empty(const nv_wheel *wheel);

#endif
