/* Draws failed codewords, and the FEC counters of the rest. */
#include "network/errors/error_process.h"

#include <math.h>

static double draw_good_codewords(nv_error_process *errors, double failure)
{
    if (failure <= 0)
        return INFINITY;
    return failure >= 1 ? 0 : floor(nv_random_exponential(&errors->random, -1 / log1p(-failure)));
}

static void draw_next_failure(nv_error_process *errors)
{
    const nv_error_model *model = errors->model;
    errors->sent_bits = 0;
    if (!model->explicit_bursts) {
        errors->clean_bits = draw_good_codewords(errors, model->failure) * model->codeword_bits;
        return;
    }
    for (double passed_bits = 0;; errors->in_burst = !errors->in_burst) {
        double mean_bits = errors->in_burst ? model->burst.length_bits : model->burst.gap_bits;
        double stay_bits = nv_random_exponential(&errors->random, mean_bits);
        double decoded =
            draw_good_codewords(errors, errors->in_burst ? model->burst_failure : model->failure);
        if (decoded * model->codeword_bits < stay_bits) {
            errors->clean_bits = (floor(passed_bits / model->codeword_bits) + decoded) * model->codeword_bits;
            return;
        }
        passed_bits += stay_bits;
    }
}

static void advance_burst_state(nv_error_process *errors, double pause_bits)
{
    const nv_error_model *model = errors->model;
    errors->in_burst =
        model->explicit_bursts &&
        nv_random_uniform(&errors->random) < nv_burst_chance(&model->burst, errors->in_burst, pause_bits);
}

nv_error_process nv_errors_start(const nv_error_model *model, uint64_t seed, uint64_t element)
{
    nv_error_process errors = {.model = model,
                               .random = nv_random_stream(seed, "errors", element),
                               .counting = nv_random_stream(seed, "corrections", element)};
    advance_burst_state(&errors, INFINITY);
    draw_next_failure(&errors);
    return errors;
}

void nv_errors_change(nv_error_process *errors, const nv_error_model *model, nv_link_counters *counters)
{
    nv_errors_count(errors, counters);
    errors->model = model;
    advance_burst_state(errors, INFINITY);
    draw_next_failure(errors);
}

void nv_errors_fail(nv_error_process *errors, double pause_bits)
{
    errors->decoded += errors->clean_bits / errors->model->codeword_bits;
    errors->failures++;
    advance_burst_state(errors, pause_bits);
    draw_next_failure(errors);
}

void nv_errors_fail_many(nv_error_process *errors, double failures)
{
    double failure = errors->model->failure;
    double mean = failures * (1 - failure) / failure; /* negative binomial */
    errors->decoded += fmax(0, round(mean + sqrt(mean / failure) * nv_random_normal(&errors->counting)));
    errors->failures += failures;
}

uint64_t nv_errors_discard(nv_error_process *errors, uint64_t packets, double packet_bits)
{
    const nv_error_model *model = errors->model;
    double per_packet = packet_bits / model->codeword_bits;
    double codewords = floor((double)packets * per_packet + nv_random_uniform(&errors->counting));
    double failures = (double)nv_random_binomial(&errors->counting, (uint64_t)codewords, model->failure);
    errors->decoded += codewords - failures;
    errors->failures += failures;
    if (per_packet <= 1)
        return (uint64_t)fmin(failures, (double)packets);
    return nv_random_binomial(&errors->counting, packets, -expm1(per_packet * log1p(-model->failure)));
}

void nv_errors_count(nv_error_process *errors, nv_link_counters *counters)
{
    const nv_error_model *model = errors->model;
    double whole = floor(errors->sent_bits / model->codeword_bits);
    errors->sent_bits -= whole * model->codeword_bits;
    errors->clean_bits -= whole * model->codeword_bits;
    uint64_t decoded = (uint64_t)(errors->decoded + whole);
    uint64_t failures = (uint64_t)errors->failures;
    errors->decoded = errors->failures = 0;
    if (model->spec->fec.n == 0)
        return;

    counters->fec_codewords += decoded + failures;
    counters->fec_uncorrectable += failures;
    /* A multinomial draw, rarest bin first, so that the small shares keep their precision. */
    double share_left = 1;
    for (int bin = NV_FEC_BINS - 1; bin > 0 && decoded > 0 && share_left > 0; bin--) {
        double chance = fmin(model->corrected[bin] / share_left, 1);
        uint64_t drawn = nv_random_binomial(&errors->counting, decoded, chance);
        counters->fec_histogram[bin] += drawn;
        counters->fec_corrected += drawn;
        decoded -= drawn;
        share_left -= model->corrected[bin];
    }
    counters->fec_histogram[0] += decoded;
}
