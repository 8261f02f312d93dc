/* Adaptive routing: every shortest path stays in the route, and each packet takes the next link that has
 * credit (packet/crossbar.c). */
#include "network/routing/rule.h"

const nv_routing_rule nv_routing_adaptive = {.mesh = NV_MESH_IF_GPUS_FORWARD};
