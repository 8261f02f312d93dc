/* Notices that wait for their time: a binary heap, first come first served among equal times. */
#ifndef NV_NETWORK_FLOW_NOTICES_H
#define NV_NETWORK_FLOW_NOTICES_H

#include "network/network.h"

typedef struct {
    int64_t at_ps;
    uint64_t order;
    uint64_t tag;
    nv_notice notice;
} nv_due_notice;

/* Empty when zeroed. The earliest is heap.items[0]. Release with free(heap.items). */
typedef struct {
    NV_ARRAY(nv_due_notice) heap;
    uint64_t added;
} nv_notices;

void nv_notices_add(nv_notices *notices, int64_t at_ps, nv_notice notice, uint64_t tag);
nv_due_notice nv_notices_take(nv_notices *notices);

static inline int64_t nv_notices_next_ps(const nv_notices *notices)
{
    return notices->heap.count > 0 ? notices->heap.items[0].at_ps : INT64_MAX;
}

#endif
