/* Numbers distinct keys 0, 1, 2, ... in the order in which they are first seen. A key is any run of bytes,
 * and is compared in full, so a cache that is an array indexed by these numbers never mistakes one key for
 * another. */
#ifndef NV_BASE_INTERN_H
#define NV_BASE_INTERN_H

#include "base/map.h"

/* Empty when zeroed. */
typedef struct {
    nv_map by_hash;
    NV_ARRAY(char) bytes; /* the keys, end to end */
    nv_indices ends;      /* in `bytes`, by number; ends.count is the number of keys */
} nv_interner;

/* The key's number; a new key is copied, and gets the next. A struct used as a key must have no padding. */
uint32_t nv_intern(nv_interner *interner, const void *key, size_t size_bytes);

/* The key's number, or NV_NONE if it was never interned. */
uint32_t nv_intern_find(const nv_interner *interner, const void *key, size_t size_bytes);

/* Leaves the interner empty and usable. */
void nv_interner_free(nv_interner *interner);

#endif
