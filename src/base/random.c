/* Seeds random streams, and draws from the distributions that the simulation needs. */
#include "base/random.h"

#include <math.h>

nv_random nv_random_stream(uint64_t seed, const char *purpose, uint64_t element)
{
    uint64_t state = nv_hash_more(nv_hash(seed), element);
    for (const char *letter = purpose; *letter; letter++)
        state = nv_hash_more(state, (unsigned char)*letter);
    return (nv_random){state};
}

uint64_t nv_random_bits(nv_random *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    return nv_hash(random->state);
}

uint32_t nv_random_below(nv_random *random, uint32_t limit)
{
    return (uint32_t)(((nv_random_bits(random) >> 32) * limit) >> 32);
}

double nv_random_uniform(nv_random *random)
{
    return ((double)(nv_random_bits(random) >> 12) + 0.5) * 0x1p-52;
}

double nv_random_exponential(nv_random *random, double mean)
{
    return -mean * log(nv_random_uniform(random));
}

double nv_random_normal(nv_random *random)
{
    double radius = sqrt(-2 * log(nv_random_uniform(random)));
    return radius * cos(2 * M_PI * nv_random_uniform(random));
}

/* Walks from one success to the next, so the cost is the count and not the trials. */
static uint64_t rare_successes(nv_random *random, uint64_t trials, double probability)
{
    double mean = (double)trials * probability;
    if (mean > 50) {
        double count = round(mean + sqrt(mean * (1 - probability)) * nv_random_normal(random));
        return (uint64_t)fmin(fmax(count, 0), (double)trials);
    }
    if (mean <= 0)
        return 0;
    double mean_gap = -1 / log1p(-probability);
    double position = 0;
    for (uint64_t count = 0;; count++) {
        position += floor(nv_random_exponential(random, mean_gap)) + 1;
        if (position > (double)trials)
            return count;
    }
}

uint64_t nv_random_binomial(nv_random *random, uint64_t trials, double probability)
{
    if (probability > 0.5)
        return trials - rare_successes(random, trials, 1 - probability);
    return rare_successes(random, trials, probability);
}
