/* Adds a copy to a repeat or stores it, and checks that the links to a repeat's copies are alike. */
#include "topology/load/copies.h"

#include "base/limits.h"

nv_load_mark nv_load_mark_now(const nv_loader *loader)
{
    return (nv_load_mark){loader->topology->device_count, loader->topology->link_count,
                          loader->targeted.count};
}

/* ---- Making a copy ---- */

static void begin_repeat(nv_loader *loader, nv_file_copy *copy)
{
    const nv_topology *topology = loader->topology;
    const nv_parts *parts = &topology->parts;
    const nv_names *names = &loader->settings->names;
    copy->repeat = (nv_repeat){.devices = {copy->begin.device, copy->end.device - copy->begin.device,
                                           topology->device_count - parts->devices.count},
                               .links = {copy->begin.link, copy->end.link - copy->begin.link,
                                         topology->link_count - parts->links.count},
                               .copies = 1};
    for (uint32_t i = parts->devices.count - copy->repeat.devices.count; i < parts->devices.count; i++) {
        uint32_t label = loader->device_drafts.items[i].label;
        parts->devices.items[i].suffix_step =
            names->labels.items[label].next_number - nv_names_base(names, label, copy->begin.device);
        copy->repeat.kind_counts[parts->devices.items[i].kind]++;
    }
}

static uint32_t first_stored(nv_repeated span)
{
    return span.first - span.left_out;
}

/* The next copy's like of the device at `position` in the first. */
static nv_device next_like(const nv_loader *loader, const nv_file_copy *copy, uint32_t position,
                           uint32_t first_node)
{
    nv_device first = loader->topology->parts.devices.items[first_stored(copy->repeat.devices) + position];
    nv_device next = nv_device_in_copy(&copy->repeat, copy->repeat.copies, first);
    next.node = first.node == NV_NONE ? NV_NONE : first.node + first_node - copy->first_node;
    next.repeat = NULL;
    next.copy = 0;
    return next;
}

static bool fits_limits(const nv_loader *loader, const nv_file_copy *copy, uint32_t first_node)
{
    const nv_repeat *repeat = &copy->repeat;
    if (loader->topology->device_count + repeat->devices.count > NV_MAX_DEVICES ||
        loader->topology->link_count + repeat->links.count > NV_MAX_LINKS ||
        loader->kind_counts[NV_DEVICE_GPU] + repeat->kind_counts[NV_DEVICE_GPU] > NV_MAX_GPUS)
        return false;
    for (uint32_t position = 0; position < repeat->devices.count; position++) {
        nv_device next = next_like(loader, copy, position, first_node);
        if ((next.node != NV_NONE && next.node >= NV_MAX_DEVICES) || next.suffix > NV_MAX_NAME_NUMBER)
            return false;
    }
    return true;
}

static bool holds_exception(const nv_loader *loader, uint32_t first, uint32_t count)
{
    const nv_indices *known = &loader->known.devices;
    return loader->known.all || nv_indices_before(known, first + count) > nv_indices_before(known, first);
}

/* A file's own targeted settings could reach links that other files bring, so its copies are stored. */
static bool may_leave_out(const nv_loader *loader, const nv_file_copy *copy, uint32_t first_node)
{
    const nv_repeat *repeat = &copy->repeat;
    return !copy->nested && copy->begin.targeted == copy->end.targeted && repeat->devices.count > 0 &&
           !holds_exception(loader, repeat->devices.first, (repeat->copies + 1) * repeat->devices.count) &&
           (repeat->copies == 1 || first_node == copy->first_node + repeat->copies * repeat->node_step);
}

static void leave_out(nv_loader *loader, nv_file_copy *copy, uint32_t first_node)
{
    nv_topology *topology = loader->topology;
    nv_parts *parts = &topology->parts;
    nv_repeat *repeat = &copy->repeat;
    for (uint32_t position = 0; position < repeat->devices.count; position++) {
        nv_device next = next_like(loader, copy, position, first_node);
        uint32_t label = loader->device_drafts.items[first_stored(repeat->devices) + position].label;
        nv_names_reserve(&loader->settings->names, label, next.suffix);
        nv_loader_count_device(loader, next);
    }
    topology->device_count += repeat->devices.count;
    topology->link_count += repeat->links.count;
    if (repeat->copies++ == 1) {
        repeat->node_step = first_node - copy->first_node;
        NV_PUSH(parts->repeats, *repeat);
    }
    parts->repeats.items[parts->repeats.count - 1].copies = repeat->copies;
    const nv_repeat *first = parts->repeats.items;
    parts->device_range =
        (nv_repeat_range){first->devices.first, topology->device_count - first->devices.first,
                          topology->device_count - parts->devices.count};
    parts->link_range = (nv_repeat_range){first->links.first, topology->link_count - first->links.first,
                                          topology->link_count - parts->links.count};
}

static void store(nv_loader *loader, nv_file_copy *copy, uint32_t first_node)
{
    const nv_repeat *repeat = &copy->repeat;
    nv_load_mark begin = nv_load_mark_now(loader);
    uint32_t shift = begin.device - copy->begin.device;
    for (uint32_t position = 0; position < repeat->devices.count; position++) {
        nv_device next = next_like(loader, copy, position, first_node);
        nv_draft draft = loader->device_drafts.items[first_stored(repeat->devices) + position];
        nv_names_add(&loader->settings->names, draft.label, next.suffix, next.index);
        nv_loader_add_device(loader, next, draft);
    }
    for (uint32_t position = 0; position < repeat->links.count; position++) {
        nv_link link = loader->topology->parts.links.items[first_stored(repeat->links) + position];
        link.ends[0] += shift;
        link.ends[1] += shift;
        nv_loader_add_link(loader, link, loader->link_drafts.items[first_stored(repeat->links) + position]);
    }
    for (uint32_t i = copy->begin.targeted; i < copy->end.targeted; i++) {
        nv_targeted_setting like = loader->targeted.items[i];
        NV_PUSH(loader->targeted,
                (nv_targeted_setting){like.setting, like.first_device + shift, like.end_device + shift});
    }
    loader->work += copy->end.targeted - copy->begin.targeted;
    *copy = (nv_file_copy){begin, nv_load_mark_now(loader), first_node, .nested = copy->nested};
}

bool nv_repeat_copy(nv_loader *loader, nv_file_copy *copy, uint32_t first_node)
{
    if (copy->repeat.copies == 0)
        begin_repeat(loader, copy);
    if (!fits_limits(loader, copy, first_node))
        return false;
    if (may_leave_out(loader, copy, first_node))
        leave_out(loader, copy, first_node);
    else
        store(loader, copy, first_node);
    return true;
}

/* ---- Exceptions ---- */

void nv_set_apart(nv_loader *loader, uint32_t device)
{
    if (nv_locate_device(&loader->topology->parts, device).repeat)
        NV_PUSH(loader->found.devices, device);
}

void nv_set_all_apart(nv_loader *loader)
{
    loader->found.all |= loader->topology->parts.repeats.count > 0;
}

/* ---- Links from outside ---- */

static uint32_t first_device_of(const nv_repeat *repeat, uint32_t copy)
{
    return repeat->devices.first + copy * repeat->devices.count;
}

/* The position in the copy of the device at one end of a link, or NV_NONE if that is outside it. */
static uint32_t position_in(const nv_repeat *repeat, uint32_t copy, uint32_t device)
{
    uint32_t position = device - first_device_of(repeat, copy);
    return position < repeat->devices.count ? position : NV_NONE;
}

/* Whether the links would give their devices the same ports and the same models. */
static bool is_like_last(const nv_loader *loader, const nv_repeat *repeat, uint32_t copy, uint32_t link,
                         uint32_t last_link)
{
    const nv_parts *parts = &loader->topology->parts;
    uint32_t stored[] = {nv_locate_link(parts, link).stored, nv_locate_link(parts, last_link).stored};
    const nv_link *own = &parts->links.items[stored[0]], *last = &parts->links.items[stored[1]];
    const nv_draft *drafts = loader->link_drafts.items;
    bool alike = own->spec == last->spec && drafts[stored[0]].chain == drafts[stored[1]].chain &&
                 drafts[stored[0]].label == drafts[stored[1]].label;
    for (int end = 0; end < 2; end++) {
        uint32_t position = position_in(repeat, copy, own->ends[end]);
        alike = alike && position == position_in(repeat, copy - 1, last->ends[end]) &&
                (position == NV_NONE || own->ports[end] == last->ports[end]);
    }
    return alike;
}

/* `lists` has each copy's outer links. */
static void adopt_outer_links(nv_loader *loader, nv_repeat *repeat, const nv_indices *lists)
{
    nv_indices all = {0};
    for (uint32_t copy = 0; copy < repeat->copies; copy++) {
        bool alike = copy == 0 || lists[copy].count == lists[copy - 1].count;
        for (uint32_t i = 0; i < lists[copy].count; i++) {
            alike = alike && (copy == 0 || is_like_last(loader, repeat, copy, lists[copy].items[i],
                                                        lists[copy - 1].items[i]));
            NV_PUSH(all, lists[copy].items[i]);
        }
        if (!alike)
            nv_set_apart(loader, first_device_of(repeat, copy));
    }
    repeat->outer_links = all.items;
    repeat->outer_count = lists[0].count;
}

void nv_list_outer_links(nv_loader *loader)
{
    nv_parts *parts = &loader->topology->parts;
    uint32_t *first_list = NV_NEW(uint32_t, parts->repeats.count + 1); /* by repeat */
    for (uint32_t i = 0; i < parts->repeats.count; i++)
        first_list[i + 1] = first_list[i] + parts->repeats.items[i].copies;
    nv_indices *lists = NV_NEW(nv_indices, first_list[parts->repeats.count]);
    for (uint32_t slot = 0; slot < 2 * parts->links.count; slot++) {
        uint32_t link = loader->link_drafts.items[slot / 2].link;
        nv_whereabouts end = nv_locate_device(parts, parts->links.items[slot / 2].ends[slot % 2]);
        if (!end.repeat || nv_locate_link(parts, link).repeat)
            continue;
        nv_indices *list = &lists[first_list[end.repeat - parts->repeats.items] + end.copy];
        if (list->count == 0 || list->items[list->count - 1] != link)
            NV_PUSH(*list, link);
    }
    for (uint32_t i = 0; i < parts->repeats.count; i++)
        adopt_outer_links(loader, &parts->repeats.items[i], &lists[first_list[i]]);
    for (uint32_t i = 0; i < first_list[parts->repeats.count]; i++)
        free(lists[i].items);
    free(lists);
    free(first_list);
}

void nv_repeat_ports(nv_loader *loader)
{
    nv_parts *parts = &loader->topology->parts;
    for (const nv_repeat *repeat = parts->repeats.items; repeat < parts->repeats.items + parts->repeats.count;
         repeat++) {
        for (uint32_t i = repeat->outer_count; i < repeat->copies * repeat->outer_count; i++) {
            nv_link *link = &parts->links.items[nv_locate_link(parts, repeat->outer_links[i]).stored];
            nv_link first = nv_link_at(loader->topology, repeat->outer_links[i % repeat->outer_count]);
            for (int end = 0; end < 2; end++)
                if (position_in(repeat, 0, first.ends[end]) != NV_NONE)
                    link->ports[end] = first.ports[end];
        }
    }
}
