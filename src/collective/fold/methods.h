/* The ways to fold, and what they share. Each returns false, having changed no plan, if it does not
 * apply. `links` says how each link behaves. */
#ifndef NV_COLLECTIVE_FOLD_METHODS_H
#define NV_COLLECTIVE_FOLD_METHODS_H

#include "collective/fold/fold.h"
#include "collective/fold/link_states.h"

#define NV_FOLD_CONNECTIONS (1U << 24) /* the most that are listed */

typedef bool nv_fold_method(const nv_fold_request *request, const nv_link_states *links, nv_fold *fold);

nv_fold_method nv_fold_by_sampling;
/* These take a single even All-to-All whose ranks all take the same steps, and leave `plan_twins` unset. */
nv_fold_method nv_fold_by_rotation, nv_fold_by_pairs;

/* Fills in `link_twins` from `way_twins`, which gives each direction of each of the fold's bundles, as
 * 2 * bundle + direction, one of the same width or NV_NONE. NULL makes each its own twin. */
void nv_fold_pair_links(nv_fold *fold, uint32_t link_count, const uint32_t *way_twins);

#endif
