/* Folds the chains of a pipelined plan onto each other. No two of their thread blocks are quite alike, since
 * each chain meets the root at another place in its ring. Yet chains that are alike outside the root's island
 * take the same hops, a few of them in another order, and so last equally long. */
#ifndef NV_COLLECTIVE_FOLD_CHAINS_H
#define NV_COLLECTIVE_FOLD_CHAINS_H

#include "collective/fold/classes.h"

/* For a job of one plan. Replaces its twins with the blocks and pipes of one chain of each kind, unless the
 * chains are short or hold each other up. */
void nv_fold_chains(const nv_whole_job *job, nv_twins *twins);

#endif
