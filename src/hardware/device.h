/* What a GPU, switch or other device is. */
#ifndef NV_HARDWARE_DEVICE_H
#define NV_HARDWARE_DEVICE_H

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

typedef struct {
    nv_device_kind kind;
    char model[32];     /* "h100", "3" */
    uint32_t ports;     /* NVLink ports of a GPU or NVSwitch, network ports of a NIC or network switch */
    int64_t latency_ps; /* to enter, leave or cross the device */
    double memory_gb;
    bool sharp;        /* reduces and multicasts (a switch), or can ask for that (a GPU) */
    double reduce_gbs; /* the operands that one switch chip adds in a second */
} nv_device_spec;

const char *nv_device_kind_name(nv_device_kind kind);

#endif
