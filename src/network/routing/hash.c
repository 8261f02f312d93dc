/* Striping by address: every shortest path stays in the route, and each link takes an equal share of the
 * packets, however slow or busy it is. That is what a good hash does with consecutive addresses. */
#include "network/routing/rule.h"

const nv_routing_rule nv_routing_hash = {.stripes = true, .mesh = NV_MESH_IF_GPUS_FORWARD};
