/* Gives every device and link, and the machine as a whole, its values. */
#include "topology/load/copies.h"

#include "base/limits.h"
#include "topology/paths/path.h"
#include "topology/target.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MATCH_WORK = 12,
    CHAIN_WORK = 25,
};

static const nv_record *record_of(const nv_loader *loader, uint32_t number)
{
    return loader->settings->records.items[number];
}

/* A target's first part goes by the numbering of the file that it stands in. */
static bool find_target_devices(nv_loader *loader, const nv_targeted_setting *targeted, nv_indices *devices,
                                nv_error *error)
{
    const nv_names *names = &loader->settings->names;
    const char *subject = loader->settings->items.items[targeted->setting].subject;
    char *pattern = nv_format("%.*s", (int)strcspn(subject, "/"), subject);
    uint32_t only = nv_names_find(names, pattern, targeted->first_device, targeted->end_device);
    if (only != NV_NONE)
        NV_PUSH(*devices, only);
    for (uint32_t i = targeted->first_device; only == NV_NONE && i < targeted->end_device; i++) {
        nv_device device = nv_device_at(loader->topology, i);
        uint32_t label =
            loader->device_drafts.items[nv_locate_device(&loader->topology->parts, i).stored].label;
        nv_name local;
        snprintf(local.text, sizeof local.text, "%s%u", device.label,
                 device.suffix - nv_names_base(names, label, targeted->first_device));
        loader->work += MATCH_WORK;
        if (nv_wildcard_match(pattern, strlen(pattern), local.text))
            NV_PUSH(*devices, i);
    }
    bool found =
        devices->count > 0 || nv_fail_no_device(loader->topology, targeted->first_device, pattern, error);
    free(pattern);
    return found;
}

/* The draft of a part that is to have values of its own. */
static nv_draft *own_draft(nv_loader *loader, bool is_link, uint32_t part)
{
    const nv_topology *topology = loader->topology;
    if (!is_link) {
        nv_set_apart(loader, part);
        return &loader->device_drafts.items[nv_locate_device(&topology->parts, part).stored];
    }
    for (int end = 0; end < 2; end++)
        nv_set_apart(loader, nv_link_at(topology, part).ends[end]);
    return &loader->link_drafts.items[nv_locate_link(&topology->parts, part).stored];
}

static bool apply_targeted(nv_loader *loader, const nv_targeted_setting *targeted, nv_error *error)
{
    const nv_setting *setting = &loader->settings->items.items[targeted->setting];
    nv_target target = {0};
    bool found = find_target_devices(loader, targeted, &target.devices, error) &&
                 nv_target_narrow(loader->topology, setting->subject, &target, error);
    if (found && target.level == NV_TARGET_LANES)
        found = nv_fail(error, NV_BAD_INPUT,
                        "a lane has no parameters; name its link, or give the lane a --fault");
    if (strcmp(setting->name, "enabled") == 0) /* which spares the pass that would find a link disabled */
        nv_set_all_apart(loader);
    bool of_links = target.level == NV_TARGET_LINKS;
    const nv_indices *parts = of_links ? &target.links : &target.devices;
    for (uint32_t i = 0; found && i < parts->count; i++) {
        nv_draft *draft = own_draft(loader, of_links, parts->items[i]);
        uint32_t chains = loader->settings->chains.count;
        draft->chain = nv_settings_chain(loader->settings, draft->chain, targeted->setting);
        loader->work += chains < loader->settings->chains.count ? CHAIN_WORK : 1;
    }
    for (uint32_t i = 0; of_links && i < target.devices.count; i++)
        loader->work +=
            (uint64_t)MATCH_WORK * nv_device_at(loader->topology, target.devices.items[i]).link_count;
    nv_target_free(&target);
    return (found || nv_fail_in(error, "%s", setting->place)) &&
           nv_spend(&loader->work, 0, loader->root, error);
}

static uint32_t resolve(nv_loader *loader, const nv_record_request *request, nv_error *error)
{
    uint32_t record = nv_settings_resolve(loader->settings, request, &loader->work, error);
    if (loader->settings->records.count > NV_MAX_RECORDS) {
        nv_json_fail(loader->root, error,
                     "the machine has more than the limit of %d differently configured devices and links",
                     NV_MAX_RECORDS);
        return NV_NONE;
    }
    return record != NV_NONE && nv_spend(&loader->work, 0, loader->root, error) ? record : NV_NONE;
}

static const nv_device_spec *first_gpu(const nv_topology *topology)
{
    return nv_device_at(topology, topology->gpus[0]).spec;
}

static const char *numeral(uint32_t number)
{
    static const char *const numerals[] = {"1", "1", "2", "3", "4", "5", "6"};
    return numerals[NV_MIN(number, NV_COUNT(numerals) - 1)];
}

static uint32_t resolve_link(nv_loader *loader, uint32_t stored, nv_error *error)
{
    const nv_topology *topology = loader->topology;
    const nv_link *link = &topology->parts.links.items[stored];
    const nv_draft *draft = &loader->link_drafts.items[stored];
    nv_record_request request = {
        .group = (nv_group)link->spec->kind, .chain = draft->chain, .label = draft->label};
    bool slow_bridge = false;
    uint32_t generation = NV_NONE;
    for (int end = 0; end < 2; end++) {
        const nv_device *device =
            &topology->parts.devices.items[nv_locate_device(&topology->parts, link->ends[end]).stored];
        if (device->kind == NV_DEVICE_GPU) {
            generation = NV_MIN(generation, device->spec->nvlink_generation);
            slow_bridge |= device->spec->slow_bridge;
        }
        if (device->spec && device->kind == NV_DEVICE_CPU && request.group == (nv_group)NV_LINK_MEMORY)
            request.limit_gbs = device->spec->root_complex_gbs;
        if (device->spec && device->spec->speed_gbps > 0 &&
            nv_link_tier((nv_link_kind)request.group) == NV_TIER_NETWORK)
            request.limit_gbs = fmin(device->spec->speed_gbps / 8,
                                     request.limit_gbs > 0 ? request.limit_gbs : (double)INFINITY);
        if (device->spec && nv_device_forwards(device->kind))
            request.switch_ps = NV_MAX(request.switch_ps, device->spec->latency_ps);
    }
    if (request.group == (nv_group)NV_LINK_NVLINK)
        request.preset = numeral(generation != NV_NONE ? generation : first_gpu(topology)->nvlink_generation);
    if (request.preset && slow_bridge)
        request.preset = "3_bridge";
    return resolve(loader, &request, error);
}

/* The stored link whose generation tells a device's model, or NV_NONE. */
static uint32_t telling_link(const nv_topology *topology, const nv_device *device)
{
    for (uint32_t i = 0; i < device->link_count; i++) {
        nv_link_kind kind = nv_link_at(topology, device->stored_links[i]).spec->kind;
        if (device->kind == NV_DEVICE_NET_SWITCH ||
            (device->kind == NV_DEVICE_CPU && (kind == NV_LINK_C2C || kind == NV_LINK_SOCKET)))
            return nv_locate_link(&topology->parts, device->stored_links[i]).stored;
    }
    return NV_NONE;
}

/* Unless a setting names its model, a switch or a CPU is the one that goes with the GPUs or its links. */
static bool resolve_device(nv_loader *loader, uint32_t stored, nv_error *error)
{
    nv_topology *topology = loader->topology;
    nv_device *device = &topology->parts.devices.items[stored];
    const nv_draft *draft = &loader->device_drafts.items[stored];
    nv_record_request request = {
        .group = nv_device_group(device->kind), .chain = draft->chain, .label = draft->label};
    if (device->kind == NV_DEVICE_NVSWITCH)
        request.preset = numeral(first_gpu(topology)->nvlink_generation - 1);
    uint32_t link = telling_link(topology, device);
    if (link != NV_NONE) {
        uint32_t link_record = resolve_link(loader, link, error);
        if (link_record == NV_NONE)
            return false;
        request.preset = record_of(loader, link_record)->preset;
    }
    uint32_t record = topology->details->device_records[stored] = resolve(loader, &request, error);
    if (record != NV_NONE)
        device->spec = &record_of(loader, record)->values.device;
    return record != NV_NONE;
}

/* The groups of the whole machine follow the first GPU: its model, its links and the files that made it. */
static bool resolve_machine(nv_loader *loader, nv_error *error)
{
    nv_topology *topology = loader->topology;
    uint32_t stored = nv_locate_device(&topology->parts, topology->gpus[0]).stored;
    const nv_device *gpu = &topology->parts.devices.items[stored];
    char generation[] = {*numeral(gpu->spec->nvlink_generation), '\0'};
    if (gpu->nvlink_count > 0)
        generation[0] = nv_link_at(topology, gpu->stored_links[0]).spec->generation[0];
    for (nv_group group = NV_GROUP_NCCL; group < NV_GROUP_COUNT; group++) {
        const char *preset =
            group == NV_GROUP_RECOVERY ? generation : nv_architecture_names[gpu->spec->architecture];
        nv_record_request request = {.group = group,
                                     .chain = loader->device_drafts.items[stored].chain,
                                     .label = NV_NONE,
                                     .preset = preset};
        uint32_t record = topology->details->machine_records[group - NV_GROUP_NCCL] =
            resolve(loader, &request, error);
        if (record == NV_NONE)
            return false;
        const nv_group_values *values = &record_of(loader, record)->values;
        if (group == NV_GROUP_NCCL) {
            topology->nccl = values->nccl;
        } else if (group == NV_GROUP_RECOVERY) {
            topology->recovery = values->recovery;
        } else if (group == NV_GROUP_RELIABILITY) {
            topology->reliability = values->reliability;
        } else {
            topology->gpudirect = values->gpudirect;
        }
    }
    return true;
}

bool nv_assign_specs(nv_loader *loader, nv_error *error)
{
    nv_topology *topology = loader->topology;
    struct nv_details *details = topology->details;
    const nv_parts *parts = &topology->parts;
    details->device_records = NV_NEW(uint32_t, parts->devices.count);
    details->link_records = NV_NEW(uint32_t, parts->links.count);
    for (uint32_t i = 0; i < loader->targeted.count; i++)
        if (!apply_targeted(loader, &loader->targeted.items[i], error))
            return false;
    if (!nv_repeats_hold(loader))
        return false;
    for (uint32_t i = 0; i < parts->devices.count; i++)
        if (parts->devices.items[i].kind == NV_DEVICE_GPU && !resolve_device(loader, i, error))
            return false;
    for (uint32_t i = 0; i < parts->devices.count; i++)
        if (parts->devices.items[i].kind != NV_DEVICE_GPU && !resolve_device(loader, i, error))
            return false;
    for (uint32_t i = 0; i < parts->links.count; i++) {
        details->link_records[i] = resolve_link(loader, i, error);
        if (details->link_records[i] == NV_NONE)
            return false;
        parts->links.items[i].spec = record_of(loader, details->link_records[i])->link_spec;
    }
    return resolve_machine(loader, error);
}
