/* Allocation and growing arrays. Input sizes are bounded where they are read, and simulations run in
 * worker processes, so running out of memory aborts instead of being passed up. Release with free(). */
#ifndef NV_BASE_MEMORY_H
#define NV_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* "No such index". */
#define NV_NONE UINT32_MAX

#define NV_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NV_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NV_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define NV_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* An order with several keys: the first of its NV_COMPAREs that is not 0. */
#define NV_ORDER_BY(...) nv_first_nonzero((const int[]){__VA_ARGS__}, NV_COUNT(((const int[]){__VA_ARGS__})))

static inline int nv_first_nonzero(const int *numbers, size_t count)
{
    while (count-- > 1 && *numbers == 0)
        numbers++;
    return *numbers;
}

/* None returns NULL, even for a count of 0. nv_alloc zeroes what it returns. */
void *nv_alloc(size_t count, size_t size_bytes) __attribute__((returns_nonnull));
void *nv_realloc(void *items, size_t count, size_t size_bytes) __attribute__((returns_nonnull));
void *nv_copy(const void *items, size_t count, size_t size_bytes) __attribute__((returns_nonnull));
char *nv_strdup(const char *text) __attribute__((returns_nonnull));

#define NV_NEW(type, count) ((type *)nv_alloc(count, sizeof(type)))

/* A growing array, empty when zeroed. Release with free(array.items). */
#define NV_ARRAY(type)                                                                                       \
    struct {                                                                                                 \
        type *items;                                                                                         \
        uint32_t count;                                                                                      \
        uint32_t capacity;                                                                                   \
    }

/* Appends a value, which must not refer to the array's own items or count. */
#define NV_PUSH(array, ...)                                                                                  \
    ((array).items = nv_reserve((array).items, (array).count + 1, &(array).capacity, sizeof *(array).items), \
     (void)((array).items[(array).count++] = (__VA_ARGS__)))

/* Returns `items`, grown if need be to hold `count`. */
void *nv_reserve(void *items, uint32_t count, uint32_t *capacity, size_t size_bytes)
    __attribute__((returns_nonnull));

typedef NV_ARRAY(uint32_t) nv_indices;

bool nv_indices_has(const nv_indices *indices, uint32_t index);
/* How many of some indices in ascending order are below `index`. */
uint32_t nv_indices_before(const nv_indices *sorted, uint32_t index);
/* Sorts in ascending order, and drops repeats. */
void nv_indices_sort_unique(nv_indices *indices);

/* Reports that memory ran out, and aborts. Call it when another library fails to allocate. */
_Noreturn void nv_out_of_memory(void);

#endif
