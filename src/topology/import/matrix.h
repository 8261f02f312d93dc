/* The matrix that `nvidia-smi topo -m` prints. */
#ifndef NV_TOPOLOGY_IMPORT_MATRIX_H
#define NV_TOPOLOGY_IMPORT_MATRIX_H

#include "base/limits.h"
#include "topology/import/host.h"

/* How far apart two devices are over PCIe, nearest first. */
typedef enum {
    NV_SMI_SELF,
    NV_SMI_PIX,
    NV_SMI_PXB,
    NV_SMI_PHB,
    NV_SMI_NODE,
    NV_SMI_SYS,
    NV_SMI_UNKNOWN, /* NV# hides it, or its row was not pasted */
} nv_smi_distance;

typedef struct {
    nv_smi_distance distance;
    uint32_t nvlinks;
} nv_matrix_cell;

typedef struct {
    char label[40];
    char cpu_affinity[64]; /* empty if unsaid */
    uint32_t line;
} nv_matrix_device;

/* GPUs come first, then NICs. */
typedef struct {
    uint32_t size, gpu_count;
    nv_matrix_device *devices;
    nv_matrix_cell *cells; /* symmetric */
    char gpu_name[64];     /* if other output pasted with the matrix names it */
    bool has_more;         /* another matrix follows */
    bool has_link_rates;   /* output of `nvidia-smi nvlink -s` is pasted with it */
} nv_smi_matrix;

/* Free its devices and cells whatever the outcome. */
bool nv_smi_matrix_parse(const char *text, const char *name, nv_smi_matrix *matrix, nv_error *error);

static inline nv_matrix_cell *nv_smi_cell(const nv_smi_matrix *matrix, uint32_t row, uint32_t column)
{
    return &matrix->cells[(size_t)row * NV_MAX_IMPORT_COLUMNS + column];
}

#endif
