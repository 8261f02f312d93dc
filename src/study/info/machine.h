/* What `nvsim info` says of a machine, of its parameters, and of the shipped machines. */
#ifndef NV_STUDY_INFO_MACHINE_H
#define NV_STUDY_INFO_MACHINE_H

#include "topology/topology.h"

#include <cjson/cJSON.h>

/* An "nvsim-info" document. NULL if some pair of GPUs has no path. */
cJSON *nv_machine_json(const nv_topology *topology, nv_error *error);
/* Adds an "nvsim-info" document as text for a terminal. */
void nv_machine_text(nv_text *out, const cJSON *machine);

/* An "nvsim-parameters" document, whose rows are under "parameters". */
cJSON *nv_parameters_json(const nv_topology *topology);
void nv_parameters_text(nv_text *out, const cJSON *document);

/* An "nvsim-machines" document, whose rows are under "machines". */
cJSON *nv_shipped_json(nv_error *error);
void nv_shipped_text(nv_text *out, const cJSON *document);

#endif
