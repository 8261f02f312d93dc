/* The sifting behind NV_HEAP, on items of any size. */
#include "base/heap.h"

#include <assert.h>
#include <stdbool.h>
#include <string.h>

static bool is_before(const void *item, const void *other)
{
    const nv_heap_rank *a = item, *b = other;
    return a->key != b->key ? a->key < b->key : a->arrival < b->arrival;
}

/* An item's size is a multiple of 8 bytes, since it holds a rank. */
static void swap(char *a, char *b, size_t size_bytes)
{
    for (uint64_t word = 0, at = 0; at < size_bytes; at += sizeof word) {
        memcpy(&word, a + at, sizeof word);
        memcpy(a + at, b + at, sizeof word);
        memcpy(b + at, &word, sizeof word);
    }
}

void nv_heap_raise_last(void *items, uint32_t count, size_t size_bytes)
{
    for (size_t at = count - 1; at > 0; at = (at - 1) / 2) {
        char *child = (char *)items + at * size_bytes, *parent = (char *)items + (at - 1) / 2 * size_bytes;
        if (!is_before(child, parent))
            break;
        swap(child, parent, size_bytes);
    }
}

void nv_heap_move_least_last(void *items, uint32_t count, size_t size_bytes)
{
    assert(count > 0);
    char *bytes = items;
    size_t last = count - 1;
    if (last > 0)
        swap(bytes, bytes + last * size_bytes, size_bytes);
    for (size_t at = 0, child = 1; child < last; at = child, child = 2 * at + 1) {
        if (child + 1 < last && is_before(bytes + (child + 1) * size_bytes, bytes + child * size_bytes))
            child++;
        if (!is_before(bytes + child * size_bytes, bytes + at * size_bytes))
            break;
        swap(bytes + child * size_bytes, bytes + at * size_bytes, size_bytes);
    }
}

int64_t nv_heap_key_of(double number)
{
    assert(number >= 0);
    int64_t bits = 0; /* IEEE 754 orders positive numbers as their bits */
    memcpy(&bits, &number, sizeof bits);
    return bits & INT64_MAX;
}
