/* Keeps the wheel's slots as lists of chunks, and cascades its coarse levels into the fine ones. */
#include "network/packet/wheel.h"

#include <assert.h>
#include <sys/mman.h>

enum {
    SMALL_BLOCKS = 16,
    SMALL_BLOCK_BYTES = 64 << 10,
    HUGE_PAGE_BYTES = 2 << 20,
    SLOT_MASK = NV_WHEEL_SLOTS - 1
};

_Static_assert(sizeof(nv_chunk) == NV_CHUNK_BYTES, "events fill a chunk exactly");

void nv_wheel_free(nv_wheel *wheel)
{
    for (uint32_t i = 0; i < wheel->blocks.count; i++)
        free(wheel->blocks.items[i]);
    free(wheel->blocks.items);
}

static void free_chunk(nv_wheel *wheel, nv_chunk *chunk)
{
    chunk->next = wheel->free_chunks;
    wheel->free_chunks = chunk;
}

/* A large machine has tens of megabytes of events in flight, more than the TLB covers in small pages. */
static void add_block(nv_wheel *wheel)
{
    bool huge = wheel->blocks.count >= SMALL_BLOCKS;
    size_t size_bytes = huge ? HUGE_PAGE_BYTES : SMALL_BLOCK_BYTES;
    nv_chunk *block = aligned_alloc(huge ? HUGE_PAGE_BYTES : NV_CHUNK_BYTES, size_bytes);
    if (!block)
        nv_out_of_memory();
#ifdef MADV_HUGEPAGE
    if (huge)
        (void)madvise(block, size_bytes, MADV_HUGEPAGE);
#endif
    NV_PUSH(wheel->blocks, block);
    for (size_t i = size_bytes / NV_CHUNK_BYTES; i-- > 0;)
        free_chunk(wheel, &block[i]);
}

static nv_chunk *take_chunk(nv_wheel *wheel)
{
    if (!wheel->free_chunks)
        add_block(wheel);
    nv_chunk *chunk = wheel->free_chunks;
    wheel->free_chunks = chunk->next;
    chunk->next = NULL;
    return chunk;
}

nv_event *nv_wheel_add_slowly(nv_wheel *wheel, int64_t at_ps)
{
    assert(at_ps < NV_WHEEL_LIMIT_PS);
    int64_t slot = NV_MAX(at_ps >> NV_WHEEL_BITS, wheel->slot);
    int shift = 0;
    nv_wheel_level *level = wheel->levels;
    while ((slot >> shift) - (wheel->slot >> shift) >= NV_WHEEL_SLOTS) {
        shift += NV_WHEEL_BITS;
        level++;
    }
    if (shift > 0)
        wheel->cascade_slot = NV_MIN(wheel->cascade_slot, slot >> shift << shift);

    size_t index = (size_t)(slot >> shift) & SLOT_MASK;
    nv_event **end = &level->end[index];
    if (nv_chunk_is_full(*end)) {
        nv_chunk *chunk = take_chunk(wheel);
        if (*end) {
            ((nv_chunk *)(void *)*end - 1)->next = chunk;
        } else {
            level->first[index] = chunk;
            level->filled[index / 64] |= UINT64_C(1) << index % 64;
            level->filled_words |= UINT64_C(1) << index / 64;
        }
        *end = chunk->events;
    }
    return (*end)++;
}

/* The first filled slot of a level from `now` on, in that level's slots; INT64_MAX if it is empty. */
static int64_t next_filled(const nv_wheel_level *level, int64_t now)
{
    if (level->filled_words == 0)
        return INT64_MAX;
    int index = (int)(now & SLOT_MASK);
    uint64_t bits = level->filled[index / 64] >> index % 64;
    if (bits != 0)
        return now + __builtin_ctzll(bits);
    uint64_t later_words = level->filled_words & ~UINT64_C(1) << index / 64;
    int word = __builtin_ctzll(later_words != 0 ? later_words : level->filled_words);
    return now + ((word * 64 + __builtin_ctzll(level->filled[word]) - index) & SLOT_MASK);
}

static nv_chunk *empty_slot(nv_wheel_level *level, int64_t slot, nv_event **end)
{
    size_t index = (size_t)slot & SLOT_MASK;
    *end = level->end[index];
    if (!*end)
        return NULL;
    level->end[index] = NULL;
    level->filled[index / 64] &= ~(UINT64_C(1) << index % 64);
    if (level->filled[index / 64] == 0)
        level->filled_words &= ~(UINT64_C(1) << index / 64);
    return level->first[index];
}

/* Spreads the coarse slots that hold the present over the finer levels. */
static void cascade(nv_wheel *wheel)
{
    for (int level = NV_WHEEL_LEVELS - 1; level > 0; level--) {
        nv_event *end = NULL;
        nv_chunk *chunk = empty_slot(&wheel->levels[level], wheel->slot >> (level * NV_WHEEL_BITS), &end);
        while (chunk) {
            for (const nv_event *event = chunk->events; event != nv_chunk_end(chunk, end); event++)
                *nv_wheel_add(wheel, event->at_ps) = *event;
            nv_chunk *next = chunk->next;
            free_chunk(wheel, chunk);
            chunk = next;
        }
    }
    wheel->cascade_slot = INT64_MAX;
    for (int level = 1; level < NV_WHEEL_LEVELS; level++) {
        int shift = level * NV_WHEEL_BITS;
        int64_t slot = next_filled(&wheel->levels[level], wheel->slot >> shift);
        if (slot != INT64_MAX)
            wheel->cascade_slot = NV_MIN(wheel->cascade_slot, slot << shift);
    }
}

bool nv_wheel_advance(nv_wheel *wheel, int64_t until_ps)
{
    if (wheel->next != wheel->end)
        return true;
    if (wheel->reading) {
        nv_chunk *done = wheel->reading;
        wheel->reading = done->next;
        free_chunk(wheel, done);
    }
    while (!wheel->reading) {
        int64_t slot = NV_MIN(next_filled(&wheel->levels[0], wheel->slot), wheel->cascade_slot);
        if (slot >= until_ps >> NV_WHEEL_BITS)
            return false;
        wheel->slot = slot;
        if (slot == wheel->cascade_slot)
            cascade(wheel);
        wheel->reading = empty_slot(&wheel->levels[0], slot, &wheel->reading_end);
    }
    wheel->next = wheel->reading->events;
    wheel->end = nv_chunk_end(wheel->reading, wheel->reading_end);
    return true;
}

bool nv_wheel_is_empty(const nv_wheel *wheel)
{
    for (int level = 0; level < NV_WHEEL_LEVELS; level++)
        if (wheel->levels[level].filled_words != 0)
            return false;
    return wheel->next == wheel->end && !(wheel->reading && wheel->reading->next);
}
