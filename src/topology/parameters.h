/* The values that a loaded machine ended up with, and where each came from. */
#ifndef NV_TOPOLOGY_PARAMETERS_H
#define NV_TOPOLOGY_PARAMETERS_H

#include "topology/topology.h"

typedef struct {
    char *path;         /* as --set takes it: "nodes", "nvlink.lane_gbps" */
    char *value;        /* as --set takes it, with its unit */
    double number;      /* in the unit of param's field (picoseconds for a time); NAN if it is a name */
    const char *origin; /* "published", "derived", "fitted", "assumed", or "set" by a file or a setting */
    char *source;       /* the citation or reason, or the place that set it */
    char *help;
    const nv_param *param; /* NULL for a variable, a generation or a model */
} nv_parameter;

typedef NV_ARRAY(nv_parameter) nv_parameters;

/* Appends the variables, then the parameters of every group that the machine has. A group's values are those
 * of its first member. */
void nv_topology_parameters(const nv_topology *topology, nv_parameters *parameters);
void nv_parameters_free(nv_parameters *parameters);

/* One parameter by its path, which may name a single part: "gpu0/link3.delay". Release it with
 * nv_parameter_free. */
bool nv_topology_parameter(const nv_topology *topology, const char *path, nv_parameter *parameter,
                           nv_error *error);
void nv_parameter_free(nv_parameter *parameter);

/* Adds a warning for each --set that changed only links and devices that carried nothing. `link_used` has an
 * entry for every link. */
void nv_topology_idle_settings(const nv_topology *topology, const bool *link_used, nv_strings *warnings);

/* Adds the machine as a topology file with every device and link written out. It loads as the same machine.
 */
void nv_topology_write_flat(const nv_topology *topology, nv_text *json);

/* Where a file or --set first gives a parameter whose name begins with `name_prefix`, for a message; or NULL.
 */
const char *nv_topology_setting_place(const nv_topology *topology, const char *name_prefix);
/* Where --set, and not a file, first gives a parameter of exactly this name; or NULL. */
const char *nv_topology_override_place(const nv_topology *topology, const char *name);

#endif
