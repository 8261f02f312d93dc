/* Which NICs a job may use. */
#ifndef NV_TOPOLOGY_LOAD_NICS_H
#define NV_TOPOLOGY_LOAD_NICS_H

#include "topology/load/loader.h"

/* Sets `unlisted` on the NICs that NCCL_IB_HCA leaves out, with a warning if it names others. */
void nv_list_nics(nv_loader *loader);

#endif
