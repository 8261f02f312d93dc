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
} nv_link_values;

/* The parameters of all kinds, and whether one of them means anything for a kind. */
extern const nv_param_table nv_link_params;
bool nv_link_has_param(nv_link_kind kind, const nv_param *param);

/* How one parameter came by its value. */
typedef struct {
    bool given;        /* by a setting or a preset; otherwise its rule applies */
    const char *place; /* of the setting, for messages; NULL if none gave it */
} nv_link_input;

/* Works out each parameter that has a rule and was not given, then checks that they fit together. `inputs`
 * has an entry for each of nv_link_params. `switch_ps` is the latency of the slower switch at the link's
 * ends. */
bool nv_link_complete(nv_link_values *values, const nv_link_input *inputs, int64_t switch_ps,
                      nv_error *error);

/* How a parameter is worked out, in words, or NULL if it has no rule. */
const char *nv_link_rule(const nv_param *param);

#endif
