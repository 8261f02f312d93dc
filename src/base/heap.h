/* A priority queue of values of any type: a binary heap, least key first. Values with equal keys come out in
 * the order in which they went in, so a simulation that keys on time is repeatable. */
#ifndef NV_BASE_HEAP_H
#define NV_BASE_HEAP_H

#include "base/memory.h"

typedef struct {
    int64_t key;
    uint64_t arrival;
} nv_heap_rank;

/* Empty when zeroed. Release with free(heap.items). The least is items[0].value, and its key is
 * NV_HEAP_LEAST_KEY(heap). */
#define NV_HEAP(type)                                                                                        \
    struct {                                                                                                 \
        struct {                                                                                             \
            nv_heap_rank rank;                                                                               \
            type value;                                                                                      \
        } * items;                                                                                           \
        uint32_t count, capacity;                                                                            \
        uint64_t arrivals;                                                                                   \
    }

/* Adds a value. Neither it nor the key may refer to the heap's own items. */
#define NV_HEAP_PUSH(heap, key, ...)                                                                         \
    (NV_PUSH(heap, (__typeof__(*(heap).items)){{key, (heap).arrivals++}, __VA_ARGS__}),                      \
     nv_heap_raise_last((heap).items, (heap).count, sizeof *(heap).items))

/* Removes the least value of a heap that is not empty, and yields it. */
#define NV_HEAP_POP(heap)                                                                                    \
    (nv_heap_move_least_last((heap).items, (heap).count, sizeof *(heap).items),                              \
     (heap).items[--(heap).count].value)

/* INT64_MAX if the heap is empty. */
#define NV_HEAP_LEAST_KEY(heap) ((heap).count > 0 ? (heap).items[0].rank.key : INT64_MAX)

/* A key that sorts as `number` does, which must be 0 or more. */
int64_t nv_heap_key_of(double number);

/* For the macros. Each item starts with its nv_heap_rank. */
void nv_heap_raise_last(void *items, uint32_t count, size_t size_bytes);
void nv_heap_move_least_last(void *items, uint32_t count, size_t size_bytes);

#endif
