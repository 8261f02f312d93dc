/* The data check. Each byte of a rank's input stands for the product of two hashes, of the rank and of the
 * byte's position. Messages carry the sum of what they hold, so that a contribution that is lost, repeated or
 * misplaced leaves a rank's output with the wrong sum. */
#ifndef NV_COLLECTIVE_LEDGER_H
#define NV_COLLECTIVE_LEDGER_H

#include "collective/program.h"

typedef struct {
    uint64_t span;  /* the positions, summed */
    uint64_t ranks; /* the contributors, summed; it holds only if they are the same at every position */
    uint64_t value;
} nv_cargo;

typedef struct {
    uint64_t *outputs; /* by rank: the sum of the values stored */
    uint64_t misplaced;
} nv_ledger;

/* The cargo of a step that has read nothing yet. */
nv_cargo nv_ledger_open(const nv_step *step, uint32_t rank);
void nv_ledger_read(nv_ledger *ledger, const nv_step *step, nv_cargo *cargo, const nv_cargo *input);
/* After the last input. */
void nv_ledger_close(nv_ledger *ledger, const nv_step *step, uint32_t rank, nv_cargo *cargo);
/* What a step that splits its cargo sends to the owner of `share`. */
nv_cargo nv_ledger_split(const nv_step *step, const nv_cargo *cargo, nv_blocks share);

/* The steps that put data in the wrong place, plus the ranks whose output is wrong. `skipped_loops` of the
 * full loops were not run. */
uint64_t nv_ledger_count_wrong(const nv_ledger *ledger, const nv_program *program, uint64_t skipped_loops);

#endif
