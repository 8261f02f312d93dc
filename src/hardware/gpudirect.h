/* When devices of a host reach a GPU's memory directly, and when their data passes through host memory. */
#ifndef NV_HARDWARE_GPUDIRECT_H
#define NV_HARDWARE_GPUDIRECT_H

#include "base/text/text.h"
#include "hardware/param.h"

/* How far apart two devices of a host are, nearest first, in the words of NCCL and nvidia-smi. */
typedef enum {
    NV_DISTANCE_LOC, /* the same device */
    NV_DISTANCE_NVL, /* NVLink */
    NV_DISTANCE_PIX, /* one PCIe switch */
    NV_DISTANCE_PXB, /* several PCIe switches; or C2C to the CPU that has the other device */
    NV_DISTANCE_PHB, /* one CPU */
    NV_DISTANCE_SYS, /* the link between CPUs */
} nv_distance;

typedef enum {
    NV_P2P_AUTO, /* by card and distance */
    NV_P2P_ON,   /* whatever the card and the distance */
    NV_P2P_OFF,  /* never, so that NVLink goes unused too */
} nv_p2p;

/* The help in gpudirect.c says what each field means. */
typedef struct {
    bool rdma, storage, shm;
    nv_p2p p2p;
    nv_distance p2p_level; /* NV_DISTANCE_LOC for NCCL's own choice */
    nv_distance rdma_level;
    double bounce_gbs;
} nv_gpudirect_spec;

/* The parameters of the group "gpudirect". */
extern const nv_param_table nv_gpudirect_params;

/* Whether a list in the form of NCCL_IB_HCA leaves this NIC in use. Its names are beginnings, or whole names
 * after a leading =, and may end in :PORT. A ^ before all that makes them the NICs to leave out. */
bool nv_hca_allows(const char *list, const char *nic);
/* The first name of such a list that stands for none of `nics`, for the caller to free; or NULL. */
char *nv_hca_unknown(const char *list, const nv_strings *nics);

#endif
