/* Later uses of an included file that would make what an earlier one made. They are not read again and, while
 * nothing tells them apart, not stored either: see topology/parts.h. */
#ifndef NV_TOPOLOGY_LOAD_COPIES_H
#define NV_TOPOLOGY_LOAD_COPIES_H

#include "topology/load/loader.h"

/* How much of each kind a load had made at some moment. */
typedef struct {
    uint32_t device, link, targeted;
} nv_load_mark;

/* All that one use of an included file stored. */
typedef struct {
    nv_load_mark begin, end;
    uint32_t first_node;
    bool nested;      /* in a use of another file that may itself be copied */
    nv_repeat repeat; /* that it begins; empty until it is copied */
} nv_file_copy;

nv_load_mark nv_load_mark_now(const nv_loader *loader);

/* Makes the same again, from `first_node` on, straight after the last time. If that is stored, `copy` then
 * describes it. False, with nothing made, if it would pass a limit. */
bool nv_repeat_copy(nv_loader *loader, nv_file_copy *copy, uint32_t first_node);

/* Once all links are made: lists the outer links of each repeat, and sets apart a copy whose own differ. */
void nv_list_outer_links(nv_loader *loader);
/* Gives the outer links of later copies the ports that they have in the first. */
void nv_repeat_ports(nv_loader *loader);

/* Notes that `device` is unlike its counterparts in other copies, if it has any. */
void nv_set_apart(nv_loader *loader, uint32_t device);
/* Notes that every part has to be stored, if some are not. */
void nv_set_all_apart(nv_loader *loader);

/* Whether this pass of the load has found no exception, and so may go on. */
static inline bool nv_repeats_hold(const nv_loader *loader)
{
    return loader->found.devices.count == 0 && !loader->found.all;
}

#endif
