/* The data check. Each byte of a rank's input stands for the product of two hashes, of the rank and of the
 * byte's position. Messages carry the sum of what they hold, so that a contribution that is lost, repeated or
 * misplaced leaves a rank's output with the wrong sum. */
#ifndef NV_COLLECTIVE_DATA_CHECK_H
#define NV_COLLECTIVE_DATA_CHECK_H

#include "collective/program.h"

typedef struct {
    uint64_t span;  /* the positions, summed */
    uint64_t ranks; /* the contributors, summed; it holds only if they are the same at every position */
    uint64_t value; /* contributor times position, summed */
} nv_checksum;

typedef struct {
    uint64_t *outputs;  /* by rank: the sum of the values stored */
    uint64_t misplaced; /* steps whose inputs held other bytes than they expected */
} nv_checker;

/* The checksum of a step that has read nothing yet. */
nv_checksum nv_checksum_open(const nv_step *step, uint32_t rank);
/* Adds one input to it, and counts that as misplaced unless it holds the bytes that the step expects. */
void nv_checker_read(nv_checker *checker, const nv_step *step, nv_checksum *checksum,
                     const nv_checksum *input);
/* Call after the last input. It adds what the step stores to the rank's output. */
void nv_checker_close(nv_checker *checker, const nv_step *step, uint32_t rank, nv_checksum *checksum);
/* The part of a step's checksum that goes to a receiver which takes only the shards `owned`. */
nv_checksum nv_checksum_split(const nv_step *step, const nv_checksum *checksum, nv_shards owned);

/* The steps that put data in the wrong place, plus the ranks whose output is wrong. `skipped_loops` of the
 * full loops were not run. */
uint64_t nv_checker_count_wrong(const nv_checker *checker, const nv_program *program, uint64_t skipped_loops);

#endif
