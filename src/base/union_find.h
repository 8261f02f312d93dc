/* Disjoint sets of the numbers below a count, kept as each one's parent. A set's root is its least member. */
#ifndef NV_BASE_UNION_FIND_H
#define NV_BASE_UNION_FIND_H

#include "base/memory.h"

/* Each number in a set of its own. Release with free(). */
static inline uint32_t *nv_sets_create(uint32_t count)
{
    uint32_t *parents = NV_NEW(uint32_t, count);
    for (uint32_t member = 0; member < count; member++)
        parents[member] = member;
    return parents;
}

static inline uint32_t nv_sets_root(uint32_t *parents, uint32_t member)
{
    while (parents[member] != member)
        member = parents[member] = parents[parents[member]];
    return member;
}

static inline void nv_sets_unite(uint32_t *parents, uint32_t member, uint32_t other)
{
    member = nv_sets_root(parents, member);
    other = nv_sets_root(parents, other);
    parents[NV_MAX(member, other)] = NV_MIN(member, other);
}

#endif
