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
        free(names->labels.items[i].members.items);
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

/* The position of the first member that is `device` or later. */
static uint32_t members_before(const nv_label *label, uint32_t device)
{
    uint32_t low = 0;
    for (uint32_t high = label->members.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (label->members.items[middle].device < device)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t nv_names_base(const nv_names *names, uint32_t label, uint32_t first_device)
{
    const nv_label *counted = &names->labels.items[label];
    uint32_t first = members_before(counted, first_device);
    return first < counted->members.count ? counted->members.items[first].floor : counted->next_number;
}

static uint64_t name_key(uint32_t label, uint32_t number)
{
    return (uint64_t)label << 32 | number;
}

bool nv_names_add(nv_names *names, uint32_t label, uint32_t number, uint32_t device)
{
    if (nv_map_get(&names->device_by_name, name_key(label, number)) != NV_NONE)
        return false;
    nv_map_put(&names->device_by_name, name_key(label, number), device);
    nv_label *counted = &names->labels.items[label];
    NV_PUSH(counted->members, (nv_label_member){device, number, counted->next_number});
    counted->next_number = NV_MAX(counted->next_number, number + 1);
    return true;
}

uint32_t nv_names_find(const nv_names *names, const char *name, uint32_t first_device, uint32_t end_device)
{
    uint32_t number = 0;
    uint32_t label = nv_names_find_label(names, name, nv_split_name(name, &number));
    if (label == NV_NONE)
        return NV_NONE;
    if (number == NV_NONE) {
        const nv_label *counted = &names->labels.items[label];
        uint32_t first = members_before(counted, first_device);
        return members_before(counted, end_device) == first + 1 ? counted->members.items[first].device
                                                                : NV_NONE;
    }
    number += nv_names_base(names, label, first_device);
    uint32_t device = nv_map_get(&names->device_by_name, name_key(label, number));
    return device >= first_device && device < end_device ? device : NV_NONE;
}
