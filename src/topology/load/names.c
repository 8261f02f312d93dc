/* Keeps each label's devices, and translates between an included file's names and the machine's. */
#include "topology/load/names.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_DIGITS = 9
};

void nv_names_free(nv_names *names)
{
    for (uint32_t i = 0; i < names->labels.count; i++) {
        free(names->labels.items[i].text);
        free(names->labels.items[i].devices.items);
        free(names->labels.items[i].floors.items);
    }
    free(names->labels.items);
    nv_interner_free(&names->label_texts);
    nv_map_free(&names->device_by_name);
}

size_t nv_split_name(const char *name, uint32_t *number)
{
    size_t length = strlen(name);
    size_t first = length;
    while (first > 0 && length - first < MAX_DIGITS && isdigit((unsigned char)name[first - 1]))
        first--;
    while (first + 1 < length && name[first] == '0') /* "sw07" is number 7 of the label "sw0" */
        first++;
    *number = first < length ? (uint32_t)strtoul(name + first, NULL, 10) : NV_NONE;
    return first;
}

uint32_t nv_names_find_label(const nv_names *names, const char *text, size_t length)
{
    return nv_intern_find(&names->label_texts, text, length);
}

uint32_t nv_names_label(nv_names *names, const char *text, size_t length)
{
    uint32_t label = nv_intern(&names->label_texts, text, length);
    if (label == names->labels.count)
        NV_PUSH(names->labels, (nv_label){.text = nv_format("%.*s", (int)length, text)});
    return label;
}

uint32_t nv_names_base(const nv_names *names, uint32_t label, uint32_t first_device)
{
    const nv_label *counted = &names->labels.items[label];
    uint32_t first = nv_indices_before(&counted->devices, first_device);
    return first < counted->devices.count ? counted->floors.items[first] : counted->next_number;
}

static uint64_t name_key(uint32_t label, uint32_t number)
{
    return (uint64_t)label << 32 | number;
}

/* The name of a device that is not stored is taken back to the first copy of its repeat, which holds the last
 * stored device with a lower number. */
static uint32_t find_numbered(const nv_names *names, uint32_t label, uint32_t number)
{
    const nv_label *counted = &names->labels.items[label];
    uint32_t device = nv_map_get(&names->device_by_name, name_key(label, number));
    if (device != NV_NONE || number >= counted->next_number)
        return device;
    uint32_t last = counted->devices.items[nv_indices_before(&counted->floors, number + 1) - 1];
    nv_whereabouts at = nv_locate_device(names->parts, last);
    if (!at.repeat)
        return NV_NONE;
    uint32_t step = names->parts->devices.items[at.stored].suffix_step;
    uint32_t copy = (number - nv_names_base(names, label, at.repeat->devices.first)) / step;
    device = nv_map_get(&names->device_by_name, name_key(label, number - copy * step));
    return copy < at.repeat->copies && device - at.repeat->devices.first < at.repeat->devices.count
               ? device + copy * at.repeat->devices.count
               : NV_NONE;
}

void nv_names_reserve(nv_names *names, uint32_t label, uint32_t number)
{
    nv_label *counted = &names->labels.items[label];
    counted->next_number = NV_MAX(counted->next_number, number + 1);
}

bool nv_names_add(nv_names *names, uint32_t label, uint32_t number, uint32_t device)
{
    if (find_numbered(names, label, number) != NV_NONE)
        return false;
    nv_map_put(&names->device_by_name, name_key(label, number), device);
    nv_label *counted = &names->labels.items[label];
    NV_PUSH(counted->devices, device);
    NV_PUSH(counted->floors, counted->next_number);
    nv_names_reserve(names, label, number);
    return true;
}

static uint32_t only_bearer(const nv_names *names, uint32_t label, uint32_t first_device, uint32_t end_device)
{
    const nv_indices *devices = &names->labels.items[label].devices;
    uint32_t first = nv_indices_before(devices, first_device);
    if (nv_indices_before(devices, end_device) != first + 1)
        return NV_NONE;
    const nv_repeat *repeat = nv_locate_device(names->parts, devices->items[first]).repeat;
    return repeat && devices->items[first] + repeat->devices.count < end_device ? NV_NONE
                                                                                : devices->items[first];
}

uint32_t nv_names_find(const nv_names *names, const char *name, uint32_t first_device, uint32_t end_device)
{
    uint32_t number = 0;
    uint32_t label = nv_names_find_label(names, name, nv_split_name(name, &number));
    if (label == NV_NONE)
        return NV_NONE;
    if (number == NV_NONE)
        return only_bearer(names, label, first_device, end_device);
    uint32_t device = find_numbered(names, label, number + nv_names_base(names, label, first_device));
    return device >= first_device && device < end_device ? device : NV_NONE;
}
