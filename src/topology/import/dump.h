/* NCCL's topology XML, flattened into a list of its CPUs and PCI devices. */
#ifndef NV_TOPOLOGY_IMPORT_DUMP_H
#define NV_TOPOLOGY_IMPORT_DUMP_H

#include "topology/import/host.h"

/* A part whose kind is NV_DEVICE_KIND_COUNT is of a class that does not matter, or has none. A parent comes
 * before its children. */
typedef struct {
    nv_host_part part; /* labelled with its bus id */
    uint32_t vendor_id, device_id;
    uint32_t sm;
    uint32_t order;     /* CUDA's number for a GPU, or NV_NONE without a <gpu> element */
    uint32_t rank;      /* of a GPU in the job that wrote the file, or NV_NONE */
    char odd_speed[24]; /* a link_speed that is of no PCIe generation from 3 to 6 */
} nv_dump_device;

typedef struct {
    uint32_t gpu; /* among the devices */
    char target[40];
    nv_device_kind target_kind;
    uint32_t count;
    uint32_t line;
} nv_dump_nvlink;

typedef struct {
    NV_ARRAY(nv_dump_device) devices;
    NV_ARRAY(nv_dump_nvlink) nvlinks;
    uint32_t host_count, last_numa;
    const char *socket;       /* the generation of link that goes with the first CPU, or NULL */
    char unknown_element[24]; /* the first whose meaning is not known */
    bool has_more;            /* another <system> follows */
} nv_dump;

/* `text` starts at the XML, which is on line `first_line` of the file. Free the dump's arrays whatever the
 * outcome. */
bool nv_dump_parse(const char *text, const char *name, uint32_t first_line, nv_dump *dump, nv_error *error);

#endif
