/* The hash map: open addressing with linear probing, at most three quarters full. */
#include "base/map.h"

#include "base/random.h"

#include <assert.h>
#include <string.h>

static uint32_t slot_of(const nv_map *map, uint64_t key)
{
    uint32_t slot = (uint32_t)nv_hash(key) & (map->capacity - 1);
    while (map->values[slot] != NV_NONE && map->keys[slot] != key)
        slot = (slot + 1) & (map->capacity - 1);
    return slot;
}

static void grow(nv_map *map)
{
    nv_map old = *map;
    map->capacity = NV_MAX(16, 2 * old.capacity);
    map->keys = NV_NEW(uint64_t, map->capacity);
    map->values = NV_NEW(uint32_t, map->capacity);
    memset(map->values, 0xff, map->capacity * sizeof *map->values);
    for (uint32_t i = 0; i < old.capacity; i++) {
        if (old.values[i] == NV_NONE)
            continue;
        uint32_t slot = slot_of(map, old.keys[i]);
        map->keys[slot] = old.keys[i];
        map->values[slot] = old.values[i];
    }
    nv_map_free(&old);
}

uint32_t nv_map_get(const nv_map *map, uint64_t key)
{
    return map->count > 0 ? map->values[slot_of(map, key)] : NV_NONE;
}

void nv_map_put(nv_map *map, uint64_t key, uint32_t value)
{
    assert(value != NV_NONE);
    if (map->count >= map->capacity / 4 * 3)
        grow(map);
    uint32_t slot = slot_of(map, key);
    map->count += map->values[slot] == NV_NONE;
    map->keys[slot] = key;
    map->values[slot] = value;
}

void nv_map_free(nv_map *map)
{
    free(map->keys);
    free(map->values);
    *map = (nv_map){0};
}
