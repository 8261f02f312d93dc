/* Makes a topology file from the output of `nvidia-smi topo -m`, or from NCCL's topology XML. */
#ifndef NV_TOPOLOGY_IMPORT_IMPORT_H
#define NV_TOPOLOGY_IMPORT_IMPORT_H

#include "base/text/text.h"

typedef struct {
    const char *gpu;     /* such as "h100", or NULL to tell from the file */
    const char *name;    /* of the machine, or NULL for that of the file */
    uint32_t nodes;      /* hosts of a cluster to make, or 0 for the host alone */
    const char *nics;    /* those to keep, as NCCL_IB_HCA lists them; or NULL */
    const char *network; /* one of nv_import_networks, or NULL to tell from the NICs */
} nv_import_options;

/* Generations of InfiniBand and Ethernet, ending with NULL. */
extern const char *const nv_import_networks[];

typedef struct {
    nv_text json; /* checked to load */
    nv_text summary;
    nv_strings assumptions; /* sentences; the JSON holds them too */
} nv_import;

/* Takes over `text`, which is NULL if reading it failed with `error`. `name` stands for it in messages. Free
 * the result whatever the outcome. */
bool nv_import_text(char *text, const char *name, const nv_import_options *options, nv_import *result,
                    nv_error *error);
void nv_import_free(nv_import *result);

#endif
