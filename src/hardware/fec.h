/* Reed-Solomon forward error correction: a code, and what it does with bit errors. */
#ifndef NV_HARDWARE_FEC_H
#define NV_HARDWARE_FEC_H

#include <stdint.h>

/* RS(n, k). `n` is 0 for no code. */
typedef struct {
    uint32_t n;
    uint32_t k;
    uint32_t symbol_bits;
} nv_fec;

/* The share of the line that carries data: k/n, or 1 with no code. */
static inline double nv_fec_rate(nv_fec fec)
{
    return fec.n > 0 ? (double)fec.k / fec.n : 1;
}

/* The wrong symbols that one codeword survives. */
static inline uint32_t nv_fec_strength(nv_fec fec)
{
    return (fec.n - fec.k) / 2;
}

/* The chance that a codeword has exactly `symbols` wrong, with independent bit errors at rate `ber`. */
double nv_fec_symbol_errors(nv_fec fec, double ber, uint32_t symbols);

/* The chance that a codeword has more wrong symbols than the code corrects. */
double nv_fec_failure(nv_fec fec, double ber);

#endif
