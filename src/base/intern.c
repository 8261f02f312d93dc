/* Interning on top of nv_map. Keys whose hashes collide take the following hash values. */
#include "base/intern.h"

#include "base/random.h"

#include <string.h>

/* Returns the key's number, or NV_NONE. `hash` is left at the key's entry in the map, or at a vacant one. */
static uint32_t probe(const nv_interner *interner, const char *key, size_t size_bytes, uint64_t *hash)
{
    *hash = size_bytes;
    for (size_t at = 0; at < size_bytes; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, key + at, NV_MIN(sizeof word, size_bytes - at));
        *hash = nv_hash_more(*hash, word);
    }
    for (;; ++*hash) {
        uint32_t number = nv_map_get(&interner->by_hash, *hash);
        if (number == NV_NONE)
            return NV_NONE;
        uint32_t start = number > 0 ? interner->ends.items[number - 1] : 0;
        if (interner->ends.items[number] - start == size_bytes &&
            (size_bytes == 0 || memcmp(interner->bytes.items + start, key, size_bytes) == 0))
            return number;
    }
}

uint32_t nv_intern_find(const nv_interner *interner, const void *key, size_t size_bytes)
{
    uint64_t hash = 0;
    return probe(interner, key, size_bytes, &hash);
}

uint32_t nv_intern(nv_interner *interner, const void *key, size_t size_bytes)
{
    uint64_t hash = 0;
    uint32_t number = probe(interner, key, size_bytes, &hash);
    if (number != NV_NONE)
        return number;
    uint32_t start = interner->bytes.count;
    interner->bytes.count += (uint32_t)size_bytes;
    interner->bytes.items =
        nv_reserve(interner->bytes.items, interner->bytes.count, &interner->bytes.capacity, 1);
    if (size_bytes > 0)
        memcpy(interner->bytes.items + start, key, size_bytes);
    nv_map_put(&interner->by_hash, hash, interner->ends.count);
    NV_PUSH(interner->ends, interner->bytes.count);
    return interner->ends.count - 1;
}

void nv_interner_free(nv_interner *interner)
{
    nv_map_free(&interner->by_hash);
    free(interner->bytes.items);
    free(interner->ends.items);
    *interner = (nv_interner){0};
}
