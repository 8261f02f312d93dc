/* A machine with its symmetry folded away. Switches that adaptive routing loads alike form one cluster, and
 * the links in the same state between two clusters form one bundle. A link that differs, or may change, is a
 * bundle of its own, and splits the clusters at its ends. */
#ifndef NV_NETWORK_BUNDLE_H
#define NV_NETWORK_BUNDLE_H

#include "network/network.h"

typedef struct {
    uint32_t link;  /* the first member, which gives the bundle its spec, ends and directions */
    uint32_t width; /* members */
} nv_bundle;

/* A link's place in its bundle. */
typedef struct {
    uint32_t bundle;
    uint32_t member;
    bool reversed; /* its direction 0 is the bundle's direction 1 */
} nv_membership;

typedef struct nv_bundling {
    NV_ARRAY(nv_bundle) bundles;
    nv_membership *of_link;
    uint32_t *cluster; /* by device: the first device of its cluster, which stands for all */
} nv_bundling;

/* With `fold` off, every device and link stands alone. */
nv_bundling nv_bundle_links(const nv_link_conditions *conditions, bool fold);
void nv_bundling_free(nv_bundling *bundling);

static inline uint32_t nv_greatest_divisor(uint32_t a, uint32_t b)
{
    while (b > 0) {
        uint32_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

#endif
