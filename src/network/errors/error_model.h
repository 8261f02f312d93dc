/* A link's error model: the chances that its raw errors fail a codeword, or are corrected in one.
 * On a link with no FEC, a codeword is one bit. */
#ifndef NV_NETWORK_ERRORS_ERROR_MODEL_H
#define NV_NETWORK_ERRORS_ERROR_MODEL_H

#include "base/intern.h"
#include "network/network.h"

typedef struct {
    const nv_link_spec *spec;
    double ber;
    nv_burst burst;

    double codeword_bits; /* of data */
    /* True if bursts are long and harsh enough to fail several codewords each, and so are simulated one by
     * one. Otherwise they are averaged into `failure`, and codewords fail independently. */
    bool explicit_bursts;
    double failure;       /* the chance that a codeword fails; with `explicit_bursts`, between bursts */
    double burst_failure; /* with `explicit_bursts`, that chance inside a burst */
    /* Of the codewords that survive, the share with this many symbols corrected. */
    double corrected[NV_FEC_BINS];
} nv_error_model;

/* A cache, since a model takes a while to work out and most links share one. Empty when zeroed. */
typedef struct {
    nv_interner keys;
    NV_ARRAY(nv_error_model *) models;
} nv_error_models;

/* The same spec, error rate and bursts give the same pointer, which is valid until the cache is freed. */
const nv_error_model *nv_error_model_of(nv_error_models *cache, const nv_link_spec *spec,
                                        const nv_link_condition *condition);
void nv_error_models_free(nv_error_models *cache);

/* The chance that a codeword fails, in or out of a burst. It follows bursts symbol by symbol at any length,
 * where `failure` takes a long burst to cover whole codewords. */
double nv_codeword_error_rate(const nv_error_model *model);

/* The chance of being in a burst after `later_bits` more, given whether the link is `in_burst` now. */
double nv_burst_chance(const nv_burst *burst, bool in_burst, double later_bits);

#endif
