/* What the group "nccl" has beyond plain presets: figures that follow the release, the transport and
 * nccl.ideal, and the names that are retired. */
#ifndef NV_HARDWARE_NCCL_PRESETS_H
#define NV_HARDWARE_NCCL_PRESETS_H

#include "hardware/catalog.h"

/* The figure for a parameter. `usual` is that of the GPU's generation, or NULL. `spec` has its version,
 * transport and `ideal`, which the table lists first. */
const nv_json *nv_nccl_figure(const nv_catalog *catalog, const nv_nccl_spec *spec, const nv_param *param,
                              const nv_json *usual);

/* Replaces a version that is not modelled by the nearest that is, with a warning. Also warns of variables
 * that the version could not read. */
void nv_nccl_settle_version(nv_nccl_spec *spec, nv_strings *warnings);

/* For a path such as "nccl.chain_slice" that earlier releases of nvsim had, a warning for the caller to free.
 * Otherwise NULL. */
char *nv_retired_warning(const char *path);

#endif
