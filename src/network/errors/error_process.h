/* The random errors in the bits that one port sends. It draws the distance to the next codeword that fails,
 * so clean bits cost nothing; corrected codewords delay no one, and are drawn only when the counters are
 * read. */
#ifndef NV_NETWORK_ERRORS_ERROR_PROCESS_H
#define NV_NETWORK_ERRORS_ERROR_PROCESS_H

#include "base/random.h"
#include "network/errors/error_model.h"

typedef struct {
    double sent_bits;  /* since the last failure */
    double clean_bits; /* from the last failure to the next */
    const nv_error_model *model;
    bool in_burst;
    double decoded, failures; /* codewords sent before `sent_bits`, and not yet counted */
    nv_random random;         /* for draws that decide timing */
    nv_random counting;       /* for the others, so that reading the counters changes no timing */
} nv_error_process;

/* `model` must stay valid while it is in use. `element` tells the ports of one seed apart. */
nv_error_process nv_errors_start(const nv_error_model *model, uint64_t seed, uint64_t element);
/* Counts what was sent under the old model, and draws the next failure under the new one. */
void nv_errors_change(nv_error_process *errors, const nv_error_model *model, nv_link_counters *counters);

/* The port has reached its failed codeword, and resumes on a new one `pause_bits` later. */
void nv_errors_fail(nv_error_process *errors, double pause_bits);

/* Counts a long stretch with this many independent failures in it, without walking through it. */
void nv_errors_fail_many(nv_error_process *errors, double failures);

/* Counts packets that the receiver discards whatever their state, and returns how many were damaged. */
uint64_t nv_errors_discard(nv_error_process *errors, uint64_t packets, double packet_bits);

/* Brings the FEC counters up to date. */
void nv_errors_count(nv_error_process *errors, nv_link_counters *counters);

#endif
