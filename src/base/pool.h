/* A growing array with a free list, for items that come and go and are known by their index. */
#ifndef NV_BASE_POOL_H
#define NV_BASE_POOL_H

#include "base/memory.h"

/* Empty when zeroed. `count` includes the released items. Release with NV_POOL_FREE. */
#define NV_POOL(type)                                                                                        \
    struct {                                                                                                 \
        type *items;                                                                                         \
        uint32_t count, capacity;                                                                            \
        nv_indices released;                                                                                 \
    }

/* Yields the index of an item to use: the one released last, as it was left, or else a new one that holds
 * the value given. This may move `items`, so take the index before indexing. */
#define NV_POOL_TAKE(pool, ...)                                                                              \
    ((pool).released.count > 0 ? (pool).released.items[--(pool).released.count]                              \
                               : (NV_PUSH(pool, __VA_ARGS__), (pool).count - 1))

/* Stores a value in a released item or a new one, and yields its index. */
#define NV_POOL_ADD(pool, ...)                                                                               \
    ((pool).released.count > 0                                                                               \
         ? ((pool).items[(pool).released.items[--(pool).released.count]] = (__VA_ARGS__),                    \
            (pool).released.items[(pool).released.count])                                                    \
         : (NV_PUSH(pool, __VA_ARGS__), (pool).count - 1))

/* The item keeps its contents until it is taken again. */
#define NV_POOL_RELEASE(pool, index) NV_PUSH((pool).released, index)

#define NV_POOL_IN_USE(pool) ((pool).count - (pool).released.count)
#define NV_POOL_FREE(pool) (free((pool).items), free((pool).released.items))

#endif
