/* What a machine's switch models and routing rules ask of a simulation. */
#ifndef NV_NETWORK_MODELS_H
#define NV_NETWORK_MODELS_H

#include "network/network.h"

/* The first of the machine's models that decides for each packet, in words, or NULL if it has none: input
 * queues, priorities or detours. With one, trains, flows, bundles and folding would all be wrong. */
const char *nv_needs_packets(const nv_topology *topology);

/* NV_BAD_INPUT if a routing rule does not fit the graph, or the fidelity cannot run a model. */
bool nv_models_check(const nv_topology *topology, nv_fidelity fidelity, nv_error *error);

/* Adds warnings on settings that the models ignore, and on routing that decides the result in a way that may
 * surprise. `links_used` has an entry for every link. */
void nv_models_warn(const nv_topology *topology, const bool *links_used, nv_strings *warnings);

#endif
