/* Runs the stages of a load, and names and frees what they made. */
#include "hardware/nccl_presets.h"
#include "topology/load/loader.h"
#include "topology/load/nics.h"

#include <string.h>

static bool list_gpus(const nv_loader *loader, nv_error *error)
{
    nv_topology *topology = loader->topology;
    topology->gpus = NV_NEW(uint32_t, loader->kind_counts[NV_DEVICE_GPU]);
    for (uint32_t i = 0; i < topology->device_count; i++)
        if (topology->devices[i].kind == NV_DEVICE_GPU)
            topology->gpus[topology->gpu_count++] = i;
    return topology->gpu_count > 0 ||
           nv_json_fail(
               loader->root, error,
               "the machine has no GPU; add {\"kind\": \"gpu\", \"count\": 8} to \"devices\", or begin "
               "with \"extends\": \"dgx_h100\"");
}

/* Nodes keep their order, but one that no device is in is not counted. */
static void number_nodes(nv_topology *topology)
{
    uint32_t *numbers = NV_NEW(uint32_t, topology->node_count);
    for (uint32_t i = 0; i < topology->device_count; i++)
        if (topology->devices[i].node != NV_NONE)
            numbers[topology->devices[i].node] = 1;
    uint32_t count = 0;
    for (uint32_t node = 0; node < topology->node_count; node++)
        numbers[node] = numbers[node] ? count++ : NV_NONE;
    for (uint32_t i = 0; i < topology->device_count; i++)
        if (topology->devices[i].node != NV_NONE)
            topology->devices[i].node = numbers[topology->devices[i].node];
    topology->node_count = count;
    free(numbers);
}

/* A file may describe parts that its variables leave out, so only --set is expected to have an effect. */
static void warn_of_idle_settings(nv_topology *topology)
{
    const struct nv_details *details = topology->details;
    const nv_settings *settings = &details->settings;
    bool *effective = NV_NEW(bool, settings->items.count);
    bool *disables = NV_NEW(bool, settings->items.count);
    for (uint32_t i = 0; i < settings->records.count; i++) {
        const nv_record *record = settings->records.items[i];
        bool is_off = nv_group_is_link(record->group) && !record->values.link.enabled;
        nv_record_mark_settings(record, is_off ? disables : effective);
    }
    for (uint32_t i = 0; i < settings->items.count; i++) {
        const nv_setting *setting = &settings->items.items[i];
        if (effective[i] || (disables[i] && strcmp(setting->name, "enabled") == 0))
            continue;
        if (setting->retirement)
            nv_strings_add_once(&topology->warnings, setting->retirement);
        else if (!setting->matched && setting->depth == 0 && setting->reach == NV_REACH_GROUP)
            NV_PUSH(topology->warnings,
                    nv_format("%s changes nothing: this machine has no %s%s", setting->place,
                              setting->subject, nv_group_is_link(setting->group) ? " links" : ""));
        else if (!setting->matched && (setting->depth == 0 || setting->reach == NV_REACH_TARGET))
            NV_PUSH(topology->warnings,
                    nv_format("%s changes nothing: this machine has no %s with that parameter",
                              setting->place, setting->subject));
        else if (setting->depth == 0)
            NV_PUSH(topology->warnings, nv_format("%s changes nothing: %s", setting->place,
                                                  disables[i] ? "those links are not enabled"
                                                              : "a later or narrower setting overrides it"));
    }
    free(effective);
    free(disables);
}

/* Takes over the loader, whose `root` is NULL if its file could not be read. */
static nv_topology *load(nv_loader *loader, const nv_strings *settings, nv_error *error)
{
    nv_topology *topology = loader->topology = NV_NEW(nv_topology, 1);
    topology->details = NV_NEW(struct nv_details, 1);
    loader->settings = &topology->details->settings;
    loader->settings->catalog = loader->root ? nv_catalog_load(error) : NULL;
    nv_env env = {0};
    nv_strings parameters = {0};
    bool loaded = loader->settings->catalog &&
                  nv_env_read(&env, settings, &parameters, &topology->warnings, error) &&
                  nv_expand(loader, &parameters, error) && nv_settings_check(loader->settings, error) &&
                  list_gpus(loader, error) && nv_assign_ports(loader, error) &&
                  nv_assign_specs(loader, error) && nv_check_wiring(loader, error);
    topology->nccl.env = env;
    nv_strings_free(&parameters);
    nv_sources_free(&loader->sources);
    free(loader->device_drafts.items);
    free(loader->link_drafts.items);
    free(loader->targeted.items);
    nv_text_free(&loader->scratch);
    if (!loaded) {
        nv_topology_free(topology);
        return NULL;
    }
    number_nodes(topology);
    nv_nccl_settle_version(&topology->nccl, &topology->warnings);
    topology->gpudirect.rdma &= topology->nccl.net_gpudirect;
    nv_list_nics(topology);
    warn_of_idle_settings(topology);
    return topology;
}

nv_topology *nv_topology_load(const char *source, const nv_strings *settings, nv_error *error)
{
    nv_loader loader = {0};
    loader.root = nv_sources_open(&loader.sources, source, error);
    return load(&loader, settings, error);
}

nv_topology *nv_topology_parse(const char *text, const char *path, const nv_strings *settings,
                               nv_error *error)
{
    nv_loader loader = {0};
    loader.root = nv_sources_parse(&loader.sources, text, path, error);
    return load(&loader, settings, error);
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
    for (uint32_t i = 0; i < topology->device_count; i++)
        free(topology->devices[i].name);
    free(topology->devices);
    free(topology->links);
    free(topology->gpus);
    free(topology->name);
    free(topology->description);
    nv_strings_free(&topology->warnings);
    free(topology);
}

uint32_t nv_topology_find(const nv_topology *topology, const char *name)
{
    /* The index is only a hint, since a topology may be put together by hand. */
    uint32_t device = NV_NONE;
    if (topology->details)
        device = nv_names_find(&topology->details->settings.names, name, 0, topology->device_count);
    if (device != NV_NONE && strcmp(topology->devices[device].name, name) == 0)
        return device;
    for (device = 0; device < topology->device_count; device++)
        if (strcmp(topology->devices[device].name, name) == 0)
            return device;
    return NV_NONE;
}

void nv_link_name(const nv_topology *topology, uint32_t link, nv_text *name)
{
    const nv_link *named = &topology->links[link];
    const nv_device *device = &topology->devices[named->ends[0]];
    if (topology->devices[named->ends[1]].kind < device->kind)
        device = &topology->devices[named->ends[1]];
    nv_link_kind kind = named->spec->kind;
    uint32_t number = 0;
    for (uint32_t i = 0; i < device->link_count && device->links[i] != link; i++)
        number += topology->links[device->links[i]].spec->kind == kind;
    nv_text_add(name, "%s/%s%u", device->name, kind == NV_LINK_NVLINK ? "link" : nv_link_kind_name(kind),
                number);
}
