#include "network/errors/error_process.h"

#include <math.h>

static double draw_survivors(nv_noise *noise, double failure)
{
    if (failure <= 0)
        return INFINITY;
    return failure >= 1 ? 0 : floor(nv_random_exponential(&noise->random, -1 / log1p(-failure)));
}

static void draw_next_failure(nv_noise *noise)
{
    const nv_odds *odds = noise->odds;
    noise->sent_bits = 0;
    if (!odds->in_runs) {
        noise->clean_bits = draw_survivors(noise, odds->failure) * odds->codeword_bits;
        return;
    }
    for (double passed_bits = 0;; noise->in_burst = !noise->in_burst) {
        double mean_bits = noise->in_burst ? odds->burst.length_bits : odds->burst.gap_bits;
        double stay_bits = nv_random_exponential(&noise->random, mean_bits);
        double survivors = draw_survivors(noise, noise->in_burst ? odds->burst_failure : odds->failure);
        if (survivors * odds->codeword_bits < stay_bits) {
            noise->clean_bits = (floor(passed_bits / odds->codeword_bits) + survivors) * odds->codeword_bits;
            return;
        }
        passed_bits += stay_bits;
    }
}

static void let_pass(nv_noise *noise, double pause_bits)
{
    const nv_odds *odds = noise->odds;
    noise->in_burst = odds->in_runs && nv_random_uniform(&noise->random) <
                                           nv_burst_chance(&odds->burst, noise->in_burst, pause_bits);
}

nv_noise nv_noise_start(const nv_odds *odds, uint64_t seed, uint64_t element)
{
    nv_noise noise = {.odds = odds,
                      .random = nv_random_stream(seed, "errors", element),
                      .counting = nv_random_stream(seed, "corrections", element)};
    let_pass(&noise, INFINITY);
    draw_next_failure(&noise);
    return noise;
}

void nv_noise_change(nv_noise *noise, const nv_odds *odds, nv_link_counters *counters)
{
    nv_noise_count(noise, counters);
    noise->odds = odds;
    let_pass(noise, INFINITY);
    draw_next_failure(noise);
}

void nv_noise_fail(nv_noise *noise, double pause_bits)
{
    noise->survivors += noise->clean_bits / noise->odds->codeword_bits;
    noise->failures++;
    let_pass(noise, pause_bits);
    draw_next_failure(noise);
}

void nv_noise_fail_many(nv_noise *noise, double failures)
{
    double failure = noise->odds->failure;
    double mean = failures * (1 - failure) / failure; /* negative binomial */
    noise->survivors += fmax(0, round(mean + sqrt(mean / failure) * nv_random_normal(&noise->counting)));
    noise->failures += failures;
}

uint64_t nv_noise_discard(nv_noise *noise, uint64_t packets, double packet_bits)
{
    const nv_odds *odds = noise->odds;
    double per_packet = packet_bits / odds->codeword_bits;
    double codewords = floor((double)packets * per_packet + nv_random_uniform(&noise->counting));
    double failures = (double)nv_random_binomial(&noise->counting, (uint64_t)codewords, odds->failure);
    noise->survivors += codewords - failures;
    noise->failures += failures;
    if (per_packet <= 1)
        return (uint64_t)fmin(failures, (double)packets);
    return nv_random_binomial(&noise->counting, packets, -expm1(per_packet * log1p(-odds->failure)));
}

void nv_noise_count(nv_noise *noise, nv_link_counters *counters)
{
    const nv_odds *odds = noise->odds;
    double whole = floor(noise->sent_bits / odds->codeword_bits);
    noise->sent_bits -= whole * odds->codeword_bits;
    noise->clean_bits -= whole * odds->codeword_bits;
    uint64_t survivors = (uint64_t)(noise->survivors + whole);
    uint64_t failures = (uint64_t)noise->failures;
    noise->survivors = noise->failures = 0;
    if (odds->spec->fec.n == 0)
        return;

    counters->fec_codewords += survivors + failures;
    counters->fec_uncorrectable += failures;
    /* A multinomial draw, rarest bin first, so that the small shares keep their precision. */
    double share_left = 1;
    for (int bin = NV_FEC_BINS - 1; bin > 0 && survivors > 0 && share_left > 0; bin--) {
        double chance = fmin(odds->corrected[bin] / share_left, 1);
        uint64_t drawn = nv_random_binomial(&noise->counting, survivors, chance);
        counters->fec_histogram[bin] += drawn;
        counters->fec_corrected += drawn;
        survivors -= drawn;
        share_left -= odds->corrected[bin];
    }
    counters->fec_histogram[0] += survivors;
}
