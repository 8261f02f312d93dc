/* The order in which a rank sends to the others. In round r every rank moves on by the same shift, so no two
 * send to one. Round 0 is a rank's own part.
 *
 * Across islands of one size, a shift is a number of islands and a number of places within an island, and the
 * shifts come in a scattered order, which mixes near and far peers as NCCL's does. Otherwise round r goes to
 * the rank r further on. */
#ifndef NV_COLLECTIVE_NCCL_ROUNDS_H
#define NV_COLLECTIVE_NCCL_ROUNDS_H

#include "collective/communicator.h"

typedef struct {
    uint32_t groups, group_size; /* the islands, or one group of all ranks */
    uint32_t *shifts;            /* by round: the rank that rank 0 sends to */
    uint32_t *of_shift;          /* the reverse */
} nv_rounds;

/* Without `by_islands`, the ranks are one group. */
nv_rounds nv_rounds_create(const nv_communicator *communicator, bool by_islands);
/* Leaves it zeroed. */
void nv_rounds_free(nv_rounds *rounds);

uint32_t nv_round_receiver(const nv_rounds *rounds, uint32_t sender, uint32_t round);
uint32_t nv_round_sender(const nv_rounds *rounds, uint32_t receiver, uint32_t round);
uint32_t nv_round_between(const nv_rounds *rounds, uint32_t sender, uint32_t receiver);

#endif
