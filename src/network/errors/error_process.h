/* The errors of one stream of bits. It draws the distance to the next codeword that fails, so clean bits
 * cost nothing; corrected codewords delay no one, and are drawn only when the counters are read. */
#ifndef NV_NETWORK_ERRORS_ERROR_PROCESS_H
#define NV_NETWORK_ERRORS_ERROR_PROCESS_H

#include "base/random.h"
#include "network/errors/error_model.h"

typedef struct {
    double sent_bits;  /* since the last failure */
    double clean_bits; /* from the last failure to the next */
    const nv_odds *odds;
    bool in_burst;
    double survivors, failures; /* codewords before `sent_bits` that the counters have yet to see */
    nv_random random;
    nv_random counting; /* apart, so that reading the counters changes no timing */
} nv_noise;

/* `odds` outlives the noise, or lasts until the next change. */
nv_noise nv_noise_start(const nv_odds *odds, uint64_t seed, uint64_t element);
void nv_noise_change(nv_noise *noise, const nv_odds *odds, nv_link_counters *counters);

/* The stream has reached its bad codeword, and resumes on a new one `pause_bits` later. */
void nv_noise_fail(nv_noise *noise, double pause_bits);

/* Counts a long stretch with this many independent failures in it, without walking through it. */
void nv_noise_fail_many(nv_noise *noise, double failures);

/* Counts packets that the receiver discards whatever their state, and returns how many were damaged. */
uint64_t nv_noise_discard(nv_noise *noise, uint64_t packets, double packet_bits);

/* Brings the FEC counters up to date. */
void nv_noise_count(nv_noise *noise, nv_link_counters *counters);

#endif
