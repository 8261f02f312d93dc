/* The hash map: open addressing with linear probing, at most three quarters full. */
#include "base/map.h"

#include "base/random.h"

#include <assert.h>
#include <string.h>

static nv_map_slot *slot_of(const nv_map *map, uint64_t key)
{
    uint32_t slot = (uint32_t)nv_hash(key) & (map->capacity - 1);
    while (map->slots[slot].value != NV_NONE && map->slots[slot].key != key)
        slot = (slot + 1) & (map->capacity - 1);
    return &map->slots[slot];
}

static void grow(nv_map *map)
{
    nv_map old = *map;
    map->capacity = NV_MAX(16, 2 * old.capacity);
    map->slots = nv_realloc(NULL, map->capacity, sizeof *map->slots);
    memset(map->slots, 0xff, map->capacity * sizeof *map->slots);
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value != NV_NONE)
            *slot_of(map, old.slots[i].key) = old.slots[i];
    nv_map_free(&old);
}

uint32_t nv_map_get(const nv_map *map, uint64_t key)
{
    return map->count > 0 ? slot_of(map, key)->value : NV_NONE;
}

void nv_map_put(nv_map *map, uint64_t key, uint32_t value)
{
    assert(value != NV_NONE);
    if (map->count >= map->capacity / 4 * 3)
        grow(map);
    nv_map_slot *slot = slot_of(map, key);
    map->count += slot->value == NV_NONE;
    *slot = (nv_map_slot){key, value};
}

void nv_map_free(nv_map *map)
{
    free(map->slots);
    *map = (nv_map){0};
}
