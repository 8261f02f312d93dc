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
