#include "network/errors/error_model.h"

#include <math.h>

/* With fewer failures than this in a burst, failures are as good as independent. */
static const double FAILURES_OF_A_RUN = 0.1;

static double burst_share(const nv_burst *burst)
{
    return burst->length_bits / (burst->length_bits + burst->gap_bits);
}

double nv_burst_chance(const nv_burst *burst, bool in_burst, double later_bits)
{
    double mixed = -expm1(-later_bits * (1 / burst->length_bits + 1 / burst->gap_bits));
    return in_burst ? 1 - (1 - burst_share(burst)) * mixed : burst_share(burst) * mixed;
}

/* Adds to the histogram the codewords that survive independent errors, and returns the rest. */
static double add_independent(nv_odds *odds, double ber, double weight)
{
    nv_fec fec = odds->spec->fec;
    if (fec.n == 0)
        return ber;
    for (uint32_t symbols = 0; symbols <= nv_fec_strength(fec); symbols++)
        odds->corrected[NV_MIN(symbols, NV_FEC_BINS - 1)] += weight * nv_fec_symbol_errors(fec, ber, symbols);
    return nv_fec_failure(fec, ber);
}

/* The same for bursts shorter than a codeword, by walking the two-state chain along its symbols.
 * Interleaving sets those further apart, so that one burst hits fewer of them. */
static double add_short_bursts(nv_odds *odds)
{
    nv_fec fec = odds->spec->fec;
    uint32_t fatal = nv_fec_strength(fec) + 1;
    double stride_bits = (double)fec.symbol_bits * odds->spec->fec_interleave;
    double to_burst[2] = {nv_burst_chance(&odds->burst, false, stride_bits),
                          nv_burst_chance(&odds->burst, true, stride_bits)};
    double wrong[2] = {-expm1(fec.symbol_bits * log1p(-odds->ber)),
                       -expm1(fec.symbol_bits * log1p(-odds->burst.ber))};

    double(*chance)[2] = nv_alloc(fatal + 1, sizeof *chance); /* by wrong symbols so far, and state */
    chance[0][1] = burst_share(&odds->burst);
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
        odds->corrected[NV_MIN(count, NV_FEC_BINS - 1)] += chance[count][0] + chance[count][1];
    double failure = chance[fatal][0] + chance[fatal][1];
    free(chance);
    return fmin(failure, 1);
}

static void add_long_bursts(nv_odds *odds)
{
    double share = burst_share(&odds->burst);
    odds->failure = add_independent(odds, odds->ber, 1 - share);
    odds->burst_failure = add_independent(odds, odds->burst.ber, share);
    odds->in_runs = odds->burst_failure * odds->burst.length_bits / odds->codeword_bits > FAILURES_OF_A_RUN;
    if (!odds->in_runs)
        odds->failure = odds->failure * (1 - share) + odds->burst_failure * share;
}

nv_odds nv_odds_of(const nv_link_spec *spec, const nv_link_condition *condition)
{
    nv_fec fec = spec->fec;
    nv_odds odds = {.spec = spec,
                    .ber = condition->ber,
                    .burst = condition->burst,
                    .codeword_bits = fec.n > 0 ? (double)fec.k * fec.symbol_bits : 1};
    if (odds.burst.ber <= 0)
        odds.failure = add_independent(&odds, odds.ber, 1);
    else if (odds.burst.length_bits < (double)fec.n * fec.symbol_bits * spec->fec_interleave)
        odds.failure = add_short_bursts(&odds);
    else
        add_long_bursts(&odds);

    double survivors = 0;
    for (int bin = 0; bin < NV_FEC_BINS; bin++)
        survivors += odds.corrected[bin];
    for (int bin = 0; bin < NV_FEC_BINS && survivors > 0; bin++)
        odds.corrected[bin] /= survivors;
    return odds;
}

bool nv_odds_apply(const nv_odds *odds, const nv_link_spec *spec, const nv_link_condition *condition)
{
    return odds->spec == spec && odds->ber == condition->ber && odds->burst.ber == condition->burst.ber &&
           odds->burst.length_bits == condition->burst.length_bits &&
           odds->burst.gap_bits == condition->burst.gap_bits;
}
