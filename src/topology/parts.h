/* A machine's devices and links. A cluster includes one node thousands of times, so like copies that follow
 * one another are kept as a repeat: the first is stored, and any part of another is worked out when it is
 * asked for. Parts are numbered across the whole machine, stored or not. */
#ifndef NV_TOPOLOGY_PARTS_H
#define NV_TOPOLOGY_PARTS_H

#include "base/memory.h"
#include "hardware/device.h"
#include "hardware/link.h"

/* The devices of a repeat, or its links. */
typedef struct {
    uint32_t first, count; /* of the first copy */
    uint32_t left_out;     /* how many before `first` are not stored */
} nv_repeated;

typedef struct {
    nv_repeated devices, links;
    uint32_t copies;                            /* counting the first */
    uint32_t node_step;                         /* from one copy to the next */
    uint32_t kind_counts[NV_DEVICE_KIND_COUNT]; /* of one copy's devices */
    /* The links that other files bring to the copies: `outer_count` for each in turn, in ascending order.
     * Those at the same position in two copies take the same port of the same device. */
    uint32_t *outer_links;
    uint32_t outer_count;
} nv_repeat;

typedef struct {
    uint32_t index; /* in the machine */
    nv_device_kind kind;
    const nv_device_spec *spec;
    uint32_t number; /* among the devices of its kind */
    uint32_t node;   /* the host it sits in, or NV_NONE */
    uint32_t link_count;
    uint32_t nvlink_count;
    bool unlisted;     /* a NIC that NCCL_IB_HCA leaves out */
    const char *label; /* its name is this and `suffix` */
    uint32_t suffix;

    /* For the functions below, and those who make a machine. */
    uint32_t suffix_step; /* from one copy to the next */
    uint32_t *stored_links;
    const nv_repeat *repeat; /* NULL if the device is stored */
    uint32_t copy;
} nv_device;

/* One physical link, both directions. Direction d runs from ends[d] to ends[1 - d]. */
typedef struct {
    uint32_t ends[2];
    uint32_t ports[2];
    const nv_link_spec *spec; /* links that are alike share one */
} nv_link;

/* The devices, or the links, from the beginning of the first repeat to the end of the last. */
typedef struct {
    uint32_t first, count, left_out;
} nv_repeat_range;

typedef struct {
    NV_ARRAY(nv_device) devices; /* those that are stored, in order */
    NV_ARRAY(nv_link) links;
    NV_ARRAY(nv_repeat) repeats; /* in order */
    nv_repeat_range device_range, link_range;
} nv_parts;

/* Leaves each `stored_links` to its maker. */
void nv_parts_free(nv_parts *parts);

/* Where a part's values are. */
typedef struct {
    uint32_t stored;         /* in nv_parts.devices or .links: the part itself, or its like in copy 0 */
    uint32_t copy;           /* 0 if it is stored itself */
    const nv_repeat *repeat; /* that it is in, even as part of the first copy; or NULL */
} nv_whereabouts;

/* The slow halves of the next two. */
nv_whereabouts nv_locate_repeated_device(const nv_parts *parts, uint32_t device);
nv_whereabouts nv_locate_repeated_link(const nv_parts *parts, uint32_t link);

static inline nv_whereabouts nv_locate_outside(nv_repeat_range range, uint32_t index)
{
    return (nv_whereabouts){.stored = index < range.first ? index : index - range.left_out};
}

static inline nv_whereabouts nv_locate_device(const nv_parts *parts, uint32_t device)
{
    return device - parts->device_range.first < parts->device_range.count
               ? nv_locate_repeated_device(parts, device)
               : nv_locate_outside(parts->device_range, device);
}

static inline nv_whereabouts nv_locate_link(const nv_parts *parts, uint32_t link)
{
    return link - parts->link_range.first < parts->link_range.count
               ? nv_locate_repeated_link(parts, link)
               : nv_locate_outside(parts->link_range, link);
}

/* The likes, in another copy, of a device of the first and of one of its links. */
static inline nv_device nv_device_in_copy(const nv_repeat *repeat, uint32_t copy, nv_device device)
{
    device.index += copy * repeat->devices.count;
    device.number += copy * repeat->kind_counts[device.kind];
    device.node += device.node == NV_NONE ? 0 : copy * repeat->node_step;
    device.suffix += copy * device.suffix_step;
    device.repeat = repeat;
    device.copy = copy;
    return device;
}

uint32_t nv_link_in_copy(const nv_repeat *repeat, uint32_t copy, uint32_t link);

/* A device has its NVLinks first, in port order, so that position 3 is "link3"; then the others. */
static inline uint32_t nv_device_link(nv_device device, uint32_t position)
{
    uint32_t link = device.stored_links[position];
    return device.repeat ? nv_link_in_copy(device.repeat, device.copy, link) : link;
}

/* The device at the other end from `device`. */
static inline uint32_t nv_link_peer(nv_link link, uint32_t device)
{
    return link.ends[0] == device ? link.ends[1] : link.ends[0];
}

#endif
