/* A machine in other tools' formats. */
#ifndef NV_STUDY_EXPORT_EXPORT_H
#define NV_STUDY_EXPORT_EXPORT_H

#include "topology/topology.h"

/* A SimGrid platform with a host for each GPU. SimGrid gives a pair of hosts one route, so parallel links
 * and the switches that share traffic are merged into one, with their line rates added. */
void nv_export_simgrid(nv_text *out, const nv_topology *topology);

/* A Graphviz graph of every device, with a box for each node and an edge for each set of parallel links. */
void nv_export_dot(nv_text *out, const nv_topology *topology);

#endif
