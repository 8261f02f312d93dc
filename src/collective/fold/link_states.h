/* Which links behave alike under the same load, and which go their own way. */
#ifndef NV_COLLECTIVE_FOLD_LINK_STATES_H
#define NV_COLLECTIVE_FOLD_LINK_STATES_H

#include "network/bundle.h"

typedef struct {
    const nv_topology *topology;
    const nv_link_conditions *conditions;
    bool *apart; /* by link: it may change, or errors may strike it, so no other stands for it */
    uint32_t apart_count;
    nv_indices changing; /* the links that may enter or leave the routes during the run */
} nv_link_states;

nv_link_states nv_link_states_find(const nv_network_config *network);
void nv_link_states_free(nv_link_states *states);

/* A hash that is the same for links that behave alike. */
uint64_t nv_link_state_colour(const nv_link_states *states, uint32_t link);

/* The machine's bundles, with each changing link in one of its own. */
nv_bundling nv_link_states_bundle(const nv_link_states *states);

/* Mixes a number's bits into a colour. */
uint64_t nv_colour_with_number(uint64_t colour, double number);

#endif
