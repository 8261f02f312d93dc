/* The defaults that move when a setting is made, as a link's delay does with its code. */
#ifndef NV_TOPOLOGY_SIDE_EFFECTS_H
#define NV_TOPOLOGY_SIDE_EFFECTS_H

#include "topology/topology.h"

/* `topology` was loaded from `source` with `settings`. Adds "PATH: OLD to NEW" for each parameter that they
 * changed without naming it, by loading the machine once more without them. Choosing a preset is meant to
 * change that group's figures, so of those only a link's error rate, code and retry are listed. A machine
 * of over 4,096 GPUs, or one that does not load without its settings, gives nothing. */
void nv_find_side_effects(const nv_topology *topology, const char *source, const nv_strings *settings,
                          nv_strings *changes);

#endif
