/* Repeats what one use of an included file made, for a later use that would make the same. A cluster's file
 * includes its node thousands of times, and reading the node's entries again is most of the cost of a load.
 */
#include "topology/load/loader.h"

#include "base/limits.h"

nv_load_mark nv_load_mark_now(const nv_loader *loader)
{
    return (nv_load_mark){loader->topology->device_count, loader->topology->link_count,
                          loader->targeted.count, loader->kind_counts[NV_DEVICE_GPU]};
}

/* The device's number in its name, as the copy will have it. */
static uint32_t copied_number(const nv_loader *loader, const nv_file_copy *copy, uint32_t device,
                              uint32_t first)
{
    const nv_names *names = &loader->settings->names;
    uint32_t label = loader->device_drafts.items[device].label, number = 0;
    nv_split_name(loader->topology->devices[device].name, &number);
    return number - nv_names_base(names, label, copy->begin.device) + nv_names_base(names, label, first);
}

static bool fits_limits(const nv_loader *loader, const nv_file_copy *copy, uint32_t first_node)
{
    nv_load_mark now = nv_load_mark_now(loader);
    if (now.device + (copy->end.device - copy->begin.device) > NV_MAX_DEVICES ||
        now.link + (copy->end.link - copy->begin.link) > NV_MAX_LINKS ||
        now.gpu + (copy->end.gpu - copy->begin.gpu) > NV_MAX_GPUS)
        return false;
    for (uint32_t i = copy->begin.device; i < copy->end.device; i++) {
        uint32_t node = loader->topology->devices[i].node;
        if ((node != NV_NONE && node - copy->first_node + first_node >= NV_MAX_DEVICES) ||
            copied_number(loader, copy, i, now.device) > NV_MAX_NAME_NUMBER)
            return false;
    }
    return true;
}

bool nv_repeat_copy(nv_loader *loader, const nv_file_copy *copy, uint32_t first_node)
{
    nv_topology *topology = loader->topology;
    nv_names *names = &loader->settings->names;
    uint32_t first = topology->device_count, shift = first - copy->begin.device;
    if (!fits_limits(loader, copy, first_node))
        return false;
    for (uint32_t i = copy->begin.device; i < copy->end.device; i++) {
        nv_device device = topology->devices[i];
        nv_draft draft = loader->device_drafts.items[i];
        uint32_t number = copied_number(loader, copy, i, first);
        nv_names_add(names, draft.label, number, topology->device_count);
        device.name = nv_format("%s%u", names->labels.items[draft.label].text, number);
        device.number = loader->kind_counts[device.kind]++;
        if (device.node != NV_NONE)
            device.node += first_node - copy->first_node;
        nv_loader_add_device(loader, device, draft);
    }
    for (uint32_t i = copy->begin.link; i < copy->end.link; i++) {
        nv_link link = topology->links[i];
        link.ends[0] += shift;
        link.ends[1] += shift;
        nv_loader_add_link(loader, link, loader->link_drafts.items[i]);
    }
    for (uint32_t i = copy->begin.targeted; i < copy->end.targeted; i++) {
        nv_targeted_setting like = loader->targeted.items[i];
        NV_PUSH(loader->targeted,
                (nv_targeted_setting){like.setting, like.first_device + shift, like.end_device + shift});
    }
    loader->work += copy->end.targeted - copy->begin.targeted;
    return true;
}
