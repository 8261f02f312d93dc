/* Adds, names and frees a machine's parts. */
#include "topology/load/loader.h"

#include <stdio.h>
#include <string.h>

uint32_t nv_topology_add_device(nv_topology *topology, nv_device device)
{
    device.index = topology->device_count++;
    NV_PUSH(topology->parts.devices, device);
    return device.index;
}

uint32_t nv_topology_add_link(nv_topology *topology, nv_link link)
{
    NV_PUSH(topology->parts.links, link);
    return topology->link_count++;
}

void nv_topology_free(nv_topology *topology)
{
    if (!topology)
        return;
    struct nv_details *details = topology->details;
    nv_env_free(&topology->nccl.env);
    nv_settings_free(&details->settings);
    nv_parameters_free(&details->variables);
    free(details->device_records);
    free(details->link_records);
    free(details->link_lists);
    free(details);
    nv_parts_free(&topology->parts);
    free(topology->gpus);
    free(topology->name);
    free(topology->description);
    nv_strings_free(&topology->warnings);
    free(topology);
}

nv_name nv_device_name(const nv_topology *topology, uint32_t device)
{
    nv_device named = nv_device_at(topology, device);
    nv_name name;
    snprintf(name.text, sizeof name.text, "%s%u", named.label, named.suffix);
    return name;
}

uint32_t nv_topology_find(const nv_topology *topology, const char *name)
{
    /* A topology that was put together by hand has no index of names, and is scanned. */
    uint32_t device = 0;
    if (topology->details)
        device = nv_names_find(&topology->details->settings.names, name, 0, topology->device_count);
    for (; device < topology->device_count; device++)
        if (strcmp(nv_device_name(topology, device).text, name) == 0)
            return device;
    return NV_NONE;
}

void nv_link_name(const nv_topology *topology, uint32_t link, nv_text *name)
{
    nv_link named = nv_link_at(topology, link);
    nv_device device = nv_device_at(topology, named.ends[0]);
    if (nv_device_at(topology, named.ends[1]).kind < device.kind)
        device = nv_device_at(topology, named.ends[1]);
    nv_link_kind kind = named.spec->kind;
    uint32_t number = 0;
    for (uint32_t i = 0; i < device.link_count && nv_device_link(device, i) != link; i++)
        number += nv_link_of(topology, device, i).spec->kind == kind;
    nv_text_add(name, "%s%u/%s%u", device.label, device.suffix,
                kind == NV_LINK_NVLINK ? "link" : nv_link_kind_name(kind), number);
}
