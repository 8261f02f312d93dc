/* Allocation that aborts when memory runs out, and the growth of arrays. */
#include "base/memory.h"

#include <stdio.h>
#include <string.h>

_Noreturn void nv_out_of_memory(void)
{
    (void)fputs("nvsim: out of memory\n", stderr); /* from a worker, this reaches its caller as the cause */
    abort();
}

static void *or_abort(void *block)
{
    if (!block)
        nv_out_of_memory();
    return block;
}

void *nv_alloc(size_t count, size_t size_bytes)
{
    return or_abort(calloc(NV_MAX(count, 1), size_bytes));
}

void *nv_realloc(void *items, size_t count, size_t size_bytes)
{
    return or_abort(reallocarray(items, NV_MAX(count, 1), size_bytes));
}

void *nv_copy(const void *items, size_t count, size_t size_bytes)
{
    void *copy = nv_alloc(count, size_bytes);
    return count > 0 ? memcpy(copy, items, count * size_bytes) : copy;
}

char *nv_strdup(const char *text)
{
    return or_abort(strdup(text));
}

void *nv_reserve(void *items, uint32_t count, uint32_t *capacity, size_t size_bytes)
{
    if (items && count <= *capacity)
        return items;
    if (count > UINT32_MAX / 2)
        abort();
    *capacity = NV_MAX(NV_MAX(count, 4), 2 * *capacity);
    return nv_realloc(items, *capacity, size_bytes);
}

uint32_t nv_indices_before(const nv_indices *sorted, uint32_t index)
{
    uint32_t low = 0;
    for (uint32_t high = sorted->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (sorted->items[middle] < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool nv_indices_has(const nv_indices *indices, uint32_t index)
{
    for (uint32_t i = 0; i < indices->count; i++)
        if (indices->items[i] == index)
            return true;
    return false;
}

static int compare_indices(const void *left, const void *right)
{
    const uint32_t *a = left, *b = right;
    return NV_COMPARE(*a, *b);
}

void nv_indices_sort_unique(nv_indices *indices)
{
    if (indices->count > 1)
        qsort(indices->items, indices->count, sizeof *indices->items, compare_indices);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < indices->count; i++)
        if (kept == 0 || indices->items[kept - 1] != indices->items[i])
            indices->items[kept++] = indices->items[i];
    indices->count = kept;
}
