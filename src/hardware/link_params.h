/* The parameters of a link, and the rules for those that follow from others. */
#ifndef NV_HARDWARE_LINK_PARAMS_H
#define NV_HARDWARE_LINK_PARAMS_H

#include "hardware/link.h"
#include "hardware/param.h"

/* A link's spec, with the figures that its defaults are worked out from. */
typedef struct {
    nv_link_spec spec;
    bool enabled;
    int64_t electronics_ps;
    int64_t dsp_ps;
    int64_t metre_ps;
    int64_t decode_ps; /* for each symbol that the code can correct */
    double coded_ber, uncoded_ber;
} nv_link_recipe;

extern const nv_param_table nv_link_params;

/* Works out each parameter that has a rule, unless `given` (one entry a parameter) says it has a value, then
 * checks that they fit together. `switch_ps` is the latency of the slower switch at the link's ends. */
bool nv_link_complete(nv_link_recipe *recipe, const bool *given, int64_t switch_ps, nv_error *error);

/* How a parameter is worked out, in words, or NULL if it has no rule. */
const char *nv_link_rule(const nv_param *param);

#endif
