/* A hash map from 64-bit keys to indices, empty when zeroed. */
#ifndef NV_BASE_MAP_H
#define NV_BASE_MAP_H

#include "base/memory.h"

/* Packed, so that a look-up in a large map misses the cache once. */
typedef struct __attribute__((packed, aligned(4))) {
    uint64_t key;
    uint32_t value; /* NV_NONE in a vacant slot */
} nv_map_slot;

typedef struct {
    nv_map_slot *slots;
    uint32_t count;
    uint32_t capacity;
} nv_map;

/* NV_NONE if the key is absent. */
uint32_t nv_map_get(const nv_map *map, uint64_t key);
/* Adds or replaces. `value` may not be NV_NONE. */
void nv_map_put(nv_map *map, uint64_t key, uint32_t value);
/* Leaves the map empty and usable. */
void nv_map_free(nv_map *map);

#endif
