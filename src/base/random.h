/* Seeded random streams (SplitMix64). Each element owns one, so a change to one never shifts another. */
#ifndef NV_BASE_RANDOM_H
#define NV_BASE_RANDOM_H

#include <stdint.h>

typedef struct {
    uint64_t state;
} nv_random;

/* Scrambles a value. Different inputs give different outputs. */
static inline uint64_t nv_hash(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* Folds `value` into a running hash. */
static inline uint64_t nv_hash_more(uint64_t hash, uint64_t value)
{
    return nv_hash(hash + UINT64_C(0x9e3779b97f4a7c15) + nv_hash(value));
}

/* The stream of element number `element` for one `purpose`, such as "lane". */
nv_random nv_random_stream(uint64_t seed, const char *purpose, uint64_t element);

uint64_t nv_random_bits(nv_random *random);
/* From 0 to limit - 1. */
uint32_t nv_random_below(nv_random *random, uint32_t limit);
/* Strictly between 0 and 1. */
double nv_random_uniform(nv_random *random);
double nv_random_exponential(nv_random *random, double mean);
/* Mean 0, deviation 1. */
double nv_random_normal(nv_random *random);
/* The successes among `trials`. Exact for small expected counts, by the normal law for large ones. */
uint64_t nv_random_binomial(nv_random *random, uint64_t trials, double probability);

#endif
