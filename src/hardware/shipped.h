/* The files of topologies/, built into the library so that they are found wherever it runs. */
#ifndef NV_HARDWARE_SHIPPED_H
#define NV_HARDWARE_SHIPPED_H

#include "base/text/text.h"

typedef struct {
    const char *path; /* under topologies/: "dgx_h100.json", "hardware/nvlink.json" */
    const char *text;
} nv_shipped_file;

/* In order of path. The last has a NULL path. */
extern const nv_shipped_file nv_shipped_files[];

/* NULL if no such file is shipped. */
const nv_shipped_file *nv_shipped_find(const char *path);

/* Appends the bare names of the shipped machines. */
void nv_shipped_machines(nv_strings *names);

#endif
