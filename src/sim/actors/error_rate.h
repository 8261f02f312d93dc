/* The raw bit error rate that a link's counters reveal, as errors over bits. */
#ifndef NV_SIM_ACTORS_ERROR_RATE_H
#define NV_SIM_ACTORS_ERROR_RATE_H

#include "base/memory.h"
#include "hardware/fec.h"
#include "network/counters.h"

/* The bits that the counters cover. */
static inline double nv_counted_bits(const nv_link_counters *counters, nv_fec fec)
{
    if (fec.n == 0)
        return 8 * (double)counters->wire_bytes;
    return (double)counters->fec_codewords * fec.n * fec.symbol_bits;
}

/* A lower bound: it takes one bit for each wrong symbol or, without FEC, for each damaged packet. */
static inline double nv_counted_bit_errors(const nv_link_counters *counters, nv_fec fec)
{
    if (fec.n == 0)
        return (double)NV_MAX(counters->crc_errors, counters->plr_retries);
    double errors = (double)counters->fec_uncorrectable * (nv_fec_strength(fec) + 1);
    for (uint32_t symbols = 1; symbols < NV_FEC_BINS; symbols++)
        errors += (double)counters->fec_histogram[symbols] * symbols;
    return errors;
}

#endif
