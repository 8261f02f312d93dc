/* Works out the chances of FEC outcomes, for independent errors and for short and long bursts. */
#include "network/errors/error_model.h"

#include <math.h>

/* With fewer failures than this in a burst, failures are as good as independent. */
static const double CORRELATED_FAILURES = 0.1;

static double burst_share(const nv_burst *burst)
{
    return burst->length_bits / (burst->length_bits + burst->gap_bits);
}

double nv_burst_chance(const nv_burst *burst, bool in_burst, double later_bits)
{
    double mixed = -expm1(-later_bits * (1 / burst->length_bits + 1 / burst->gap_bits));
    return in_burst ? 1 - (1 - burst_share(burst)) * mixed : burst_share(burst) * mixed;
}

/* Adds to the histogram the codewords that survive independent errors, and returns the chance of failure. */
static double add_independent(nv_error_model *model, double ber, double weight)
{
    nv_fec fec = model->spec->fec;
    if (fec.n == 0)
        return ber;
    for (uint32_t symbols = 0; symbols <= nv_fec_strength(fec); symbols++)
        model->corrected[NV_MIN(symbols, NV_FEC_BINS - 1)] +=
            weight * nv_fec_symbol_errors(fec, ber, symbols);
    return nv_fec_failure(fec, ber);
}

/* As add_independent, for bursts shorter than a codeword: walks the two-state chain along its symbols.
 * Interleaving sets those further apart, so that one burst hits fewer of them. */
static double add_short_bursts(nv_error_model *model)
{
    nv_fec fec = model->spec->fec;
    uint32_t fatal = nv_fec_strength(fec) + 1;
    double stride_bits = (double)fec.symbol_bits * model->spec->fec_interleave;
    double to_burst[2] = {nv_burst_chance(&model->burst, false, stride_bits),
                          nv_burst_chance(&model->burst, true, stride_bits)};
    double wrong[2] = {-expm1(fec.symbol_bits * log1p(-model->ber)),
                       -expm1(fec.symbol_bits * log1p(-model->burst.ber))};

    double(*chance)[2] = nv_alloc(fatal + 1, sizeof *chance); /* by wrong symbols so far, and state */
    chance[0][1] = burst_share(&model->burst);
    chance[0][0] = 1 - chance[0][1];
    for (uint32_t symbol = 0; symbol < fec.n; symbol++) {
        for (uint32_t count = fatal; count-- > 0;) {
            double in_burst = chance[count][0] * to_burst[0] + chance[count][1] * to_burst[1];
            double moved[2] = {chance[count][0] + chance[count][1] - in_burst, in_burst};
            for (int state = 0; state < 2; state++) {
                chance[count + 1][state] += moved[state] * wrong[state];
                chance[count][state] = moved[state] * (1 - wrong[state]);
            }
        }
    }
    for (uint32_t count = 0; count < fatal; count++)
        model->corrected[NV_MIN(count, NV_FEC_BINS - 1)] += chance[count][0] + chance[count][1];
    double failure = chance[fatal][0] + chance[fatal][1];
    free(chance);
    return fmin(failure, 1);
}

static void add_long_bursts(nv_error_model *model)
{
    double share = burst_share(&model->burst);
    model->failure = add_independent(model, model->ber, 1 - share);
    model->burst_failure = add_independent(model, model->burst.ber, share);
    model->explicit_bursts =
        model->burst_failure * model->burst.length_bits / model->codeword_bits > CORRELATED_FAILURES;
    if (!model->explicit_bursts)
        model->failure = model->failure * (1 - share) + model->burst_failure * share;
}

double nv_codeword_error_rate(const nv_error_model *model)
{
    if (model->burst.ber <= 0)
        return model->failure;
    double share = burst_share(&model->burst);
    nv_error_model scratch = *model;
    return model->spec->fec.n > 0 ? add_short_bursts(&scratch)
                                  : (1 - share) * model->ber + share * model->burst.ber;
}

static nv_error_model compute_model(const nv_link_spec *spec, const nv_link_condition *condition)
{
    nv_fec fec = spec->fec;
    nv_error_model model = {.spec = spec,
                            .ber = condition->ber,
                            .burst = condition->burst,
                            .codeword_bits = fec.n > 0 ? (double)fec.k * fec.symbol_bits : 1};
    if (model.burst.ber <= 0)
        model.failure = add_independent(&model, model.ber, 1);
    else if (model.burst.length_bits < (double)fec.n * fec.symbol_bits * spec->fec_interleave)
        model.failure = add_short_bursts(&model);
    else
        add_long_bursts(&model);

    double decoded = 0;
    for (int bin = 0; bin < NV_FEC_BINS; bin++)
        decoded += model.corrected[bin];
    for (int bin = 0; bin < NV_FEC_BINS && decoded > 0; bin++)
        model.corrected[bin] /= decoded;
    return model;
}

const nv_error_model *nv_error_model_of(nv_error_models *cache, const nv_link_spec *spec,
                                        const nv_link_condition *condition)
{
    struct {
        const nv_link_spec *spec;
        double ber;
        nv_burst burst;
    } key = {spec, condition->ber, condition->burst};
    uint32_t number = nv_intern(&cache->keys, &key, sizeof key);
    if (number == cache->models.count) {
        nv_error_model model = compute_model(spec, condition);
        NV_PUSH(cache->models, nv_copy(&model, 1, sizeof model));
    }
    return cache->models.items[number];
}

void nv_error_models_free(nv_error_models *cache)
{
    for (uint32_t i = 0; i < cache->models.count; i++)
        free(cache->models.items[i]);
    free(cache->models.items);
    nv_interner_free(&cache->keys);
}
