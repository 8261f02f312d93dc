/* The binomial distribution of symbol errors in a Reed-Solomon codeword. */
#include "hardware/fec.h"

#include <math.h>

double nv_fec_symbol_errors(nv_fec fec, double ber, uint32_t symbols)
{
    if (symbols > fec.n)
        return 0;
    if (ber <= 0)
        return symbols == 0;
    double log_right = fec.symbol_bits * log1p(-ber);
    double log_wrong = log(-expm1(log_right));
    double log_ways = lgamma(fec.n + 1.0) - lgamma(symbols + 1.0) - lgamma(fec.n - symbols + 1.0);
    return exp(log_ways + symbols * log_wrong + (fec.n - symbols) * log_right);
}

double nv_fec_failure(nv_fec fec, double ber)
{
    /* The tail is summed term by term, since 1 minus the sum of the others would round to 0. */
    double sum = 0;
    for (uint32_t symbols = nv_fec_strength(fec) + 1; symbols <= fec.n; symbols++) {
        double term = nv_fec_symbol_errors(fec, ber, symbols);
        if (term < sum * 1e-17)
            break;
        sum += term;
    }
    return fmin(sum, 1);
}
