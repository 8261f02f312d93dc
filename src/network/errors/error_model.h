/* What a link's errors do to its codewords. On a link with no FEC, a codeword is one bit. */
#ifndef NV_NETWORK_ERRORS_ERROR_MODEL_H
#define NV_NETWORK_ERRORS_ERROR_MODEL_H

#include "network/network.h"

typedef struct {
    const nv_link_spec *spec;
    double ber;
    nv_burst burst;

    double codeword_bits; /* of data */
    /* Bursts long and harsh enough to fail codewords in runs are followed one by one. Any others are part
     * of `failure`, and then each codeword fails independently. */
    bool in_runs;
    double failure;       /* of a codeword; with `in_runs`, between bursts */
    double burst_failure; /* with `in_runs`, inside one */
    /* Of the codewords that survive, the share with this many symbols corrected. */
    double corrected[NV_FEC_BINS];
} nv_odds;

nv_odds nv_odds_of(const nv_link_spec *spec, const nv_link_condition *condition);
bool nv_odds_apply(const nv_odds *odds, const nv_link_spec *spec, const nv_link_condition *condition);

/* The chance of being in a burst `later_bits` after being in one, or out of one. */
double nv_burst_chance(const nv_burst *burst, bool in_burst, double later_bits);

#endif
