#include "network/flow/notices.h"

static bool is_before(const nv_due_notice *a, const nv_due_notice *b)
{
    return a->at_ps != b->at_ps ? a->at_ps < b->at_ps : a->order < b->order;
}

void nv_notices_add(nv_notices *notices, int64_t at_ps, nv_notice notice, uint64_t tag)
{
    nv_due_notice added = {at_ps, notices->added++, tag, notice};
    uint32_t hole = notices->heap.count;
    NV_PUSH(notices->heap, added);
    nv_due_notice *items = notices->heap.items;
    for (; hole > 0 && is_before(&added, &items[(hole - 1) / 2]); hole = (hole - 1) / 2)
        items[hole] = items[(hole - 1) / 2];
    items[hole] = added;
}

nv_due_notice nv_notices_take(nv_notices *notices)
{
    nv_due_notice *items = notices->heap.items;
    nv_due_notice first = items[0];
    uint32_t count = --notices->heap.count;
    uint32_t hole = 0;
    for (uint32_t child = 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && is_before(&items[child + 1], &items[child]);
        if (!is_before(&items[child], &items[count]))
            break;
        items[hole] = items[child];
        hole = child;
    }
    items[hole] = items[count];
    return first;
}
