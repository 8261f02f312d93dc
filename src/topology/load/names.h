/* Device names. A name is a label and a number, and each label counts across the whole machine. An included
 * file counts from 0 again, so its "gpu0" is the first GPU from its first device on. */
#ifndef NV_TOPOLOGY_LOAD_NAMES_H
#define NV_TOPOLOGY_LOAD_NAMES_H

#include "base/intern.h"
#include "base/text/text.h"
#include "topology/parts.h"

/* The stem of some devices' names, or the "group" of some links. */
typedef struct {
    char *text;
    nv_indices devices; /* the stored ones that bear it */
    nv_indices floors;  /* for each of those: above the number of every earlier device */
    uint32_t next_number;
} nv_label;

typedef struct {
    NV_ARRAY(nv_label) labels;
    nv_interner label_texts; /* numbered as `labels` */
    nv_map device_by_name;   /* of those that are stored */
    const nv_parts *parts;
} nv_names;

void nv_names_free(nv_names *names);

/* The length of a name's label. `number` is NV_NONE if the name ends with none. */
size_t nv_split_name(const char *name, uint32_t *number);

/* The number of the label with this text, or NV_NONE. */
uint32_t nv_names_find_label(const nv_names *names, const char *text, size_t length);
/* The number of the label with this text, which is added if it is new. */
uint32_t nv_names_label(nv_names *names, const char *text, size_t length);

/* The number that a file whose devices begin at `first_device` calls 0. */
uint32_t nv_names_base(const nv_names *names, uint32_t label, uint32_t first_device);

/* False if the name is taken. Devices must come in ascending order. */
bool nv_names_add(nv_names *names, uint32_t label, uint32_t number, uint32_t device);

/* Notes the name of a device that is not stored. */
void nv_names_reserve(nv_names *names, uint32_t label, uint32_t number);

/* The device that a file with these devices calls `name`, or NV_NONE. A bare label will do for its only
 * member. */
uint32_t nv_names_find(const nv_names *names, const char *name, uint32_t first_device, uint32_t end_device);

#endif
