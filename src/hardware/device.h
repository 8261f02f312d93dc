/* What a GPU, switch or other device is. */
#ifndef NV_HARDWARE_DEVICE_H
#define NV_HARDWARE_DEVICE_H

#include "hardware/param.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    NV_DEVICE_GPU,
    NV_DEVICE_NVSWITCH,
    NV_DEVICE_CPU,
    NV_DEVICE_MEMORY, /* host memory, behind its CPU */
    NV_DEVICE_PCIE_SWITCH,
    NV_DEVICE_NIC,
    NV_DEVICE_NET_SWITCH, /* InfiniBand or Ethernet */
    NV_DEVICE_STORAGE,    /* an NVMe drive or a storage server */
    NV_DEVICE_KIND_COUNT,
} nv_device_kind;

/* Chooses a GPU's presets for NCCL and reliability. */
typedef enum {
    NV_PASCAL,
    NV_VOLTA,
    NV_AMPERE,
    NV_ADA,
    NV_HOPPER,
    NV_BLACKWELL,
    NV_RUBIN,
} nv_architecture;

/* Where a switch keeps the packets that must wait. */
typedef enum {
    NV_QUEUEING_OUTPUT,
    NV_QUEUEING_INPUT_FIFO,
    NV_QUEUEING_VOQ,
} nv_queueing;

/* How fast a GPU computes, for jobs that give no rate of their own. */
typedef struct {
    double peak_tflops, fp8_tflops; /* dense; the second is 0 without 8-bit arithmetic */
    double memory_gbs;
    double matrix_efficiency, attention_efficiency, activation_efficiency;
} nv_gpu_pace;

typedef enum {
    NV_VENDOR_INTEL,
    NV_VENDOR_AMD,
    NV_VENDOR_ARM,
} nv_vendor;

typedef struct {
    nv_device_kind kind;
    char model[32];     /* "h100", "3" */
    uint32_t ports;     /* NVLink ports of a GPU or NVSwitch, network ports of a NIC or network switch */
    int64_t latency_ps; /* to enter, leave or cross the device */
    double memory_gb;
    bool sharp;        /* reduces and multicasts (a switch), or can ask for that (a GPU) */
    double reduce_gbs; /* the operands that one switch chip adds in a second */
    nv_queueing queueing;
    double speedup; /* of an input-queued crossbar over its links */
    uint32_t islip_iterations;
    bool forwards; /* on a mesh, this GPU passes packets on over all equal paths */

    nv_architecture architecture; /* of a GPU */
    uint32_t nvlink_generation;   /* that of a GPU's links, unless the topology names one */
    nv_gpu_pace pace;
    bool slow_bridge; /* its NVLinks are those of the GA102 chip, which run below their generation's rate */
    bool gpudirect;   /* other PCIe devices can reach this GPU's memory, or this NIC a GPU's */
    int64_t copy_start_ps; /* of a GPU's copy engines */

    char hca[NV_PARAM_NAME_BYTES]; /* a NIC's name on its host, or "auto" */
    double speed_gbps;             /* of a NIC; 0 for that of its links */

    nv_vendor vendor;        /* of a CPU */
    double root_complex_gbs; /* between a CPU's devices and its memory, both ways together; 0 for no limit */
} nv_device_spec;

/* "gpu", "host_memory": also the group of the kind's parameters. */
const char *nv_device_kind_name(nv_device_kind kind);

/* Names in the enum's order, ending with NULL. */
extern const char *const nv_device_kind_names[];
extern const char *const nv_architecture_names[];

/* The parameters of all kinds, and whether one of them means anything for a kind. */
extern const nv_param_table nv_device_params;
bool nv_device_has_param(nv_device_kind kind, const nv_param *param);

#endif
