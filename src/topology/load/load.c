/* Runs the stages of a load, and again if they find that some copies cannot be left out. */
#include "hardware/nccl_presets.h"
#include "topology/load/copies.h"
#include "topology/load/nics.h"

#include <string.h>

static bool list_gpus(const nv_loader *loader, nv_error *error)
{
    nv_topology *topology = loader->topology;
    topology->gpus = NV_NEW(uint32_t, loader->kind_counts[NV_DEVICE_GPU]);
    for (uint32_t i = 0; i < topology->device_count; i++)
        if (nv_device_at(topology, i).kind == NV_DEVICE_GPU)
            topology->gpus[topology->gpu_count++] = i;
    return topology->gpu_count > 0 ||
           nv_json_fail(
               loader->root, error,
               "the machine has no GPU; add {\"kind\": \"gpu\", \"count\": 8} to \"devices\", or begin "
               "with \"extends\": \"dgx_h100\"");
}

/* Nodes keep their order, but one that no device is in is not counted. */
static void number_nodes(nv_loader *loader)
{
    nv_topology *topology = loader->topology;
    uint32_t *numbers = NV_NEW(uint32_t, topology->node_count);
    for (uint32_t i = 0; i < topology->device_count; i++) {
        uint32_t node = nv_device_at(topology, i).node;
        if (node != NV_NONE)
            numbers[node] = 1;
    }
    uint32_t count = 0;
    for (uint32_t node = 0; node < topology->node_count; node++)
        numbers[node] = numbers[node] ? count++ : NV_NONE;
    if (count < topology->node_count)
        nv_set_all_apart(loader);
    for (uint32_t i = 0; nv_repeats_hold(loader) && i < topology->parts.devices.count; i++) {
        uint32_t *node = &topology->parts.devices.items[i].node;
        *node = *node == NV_NONE ? NV_NONE : numbers[*node];
    }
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

static bool run_stages(nv_loader *loader, const nv_strings *settings, nv_error *error)
{
    nv_topology *topology = loader->topology;
    loader->settings = &topology->details->settings;
    loader->settings->names.parts = &topology->parts;
    loader->settings->catalog = nv_catalog_load(error);
    nv_env env = {0};
    nv_strings parameters = {0};
    bool loaded = loader->settings->catalog &&
                  nv_env_read(&env, settings, &parameters, &topology->warnings, error) &&
                  nv_expand(loader, &parameters, error) && nv_settings_check(loader->settings, error) &&
                  list_gpus(loader, error) && nv_assign_ports(loader, error) &&
                  nv_assign_specs(loader, error) && nv_check_wiring(loader, error);
    topology->nccl.env = env;
    nv_strings_free(&parameters);
    if (loaded)
        number_nodes(loader);
    if (!loaded || !nv_repeats_hold(loader))
        return false;
    nv_nccl_settle_version(&topology->nccl, &topology->warnings);
    topology->gpudirect.rdma &= topology->nccl.net_gpudirect;
    nv_list_nics(loader);
    warn_of_idle_settings(topology);
    return nv_repeats_hold(loader);
}

/* Takes over `sources`. `root` is NULL if its file could not be read. The wiring and then the settings may
 * each set copies apart, and each pass that ends so leaves fewer out. */
static nv_topology *load(nv_sources *sources, const nv_json *root, const nv_strings *settings,
                         nv_error *error)
{
    nv_topology *topology = NULL;
    nv_exceptions known = {0};
    for (bool again = root != NULL; again;) {
        topology = NV_NEW(nv_topology, 1);
        topology->details = NV_NEW(struct nv_details, 1);
        nv_loader loader = {topology, .sources = sources, .root = root, .known = known};
        if (!run_stages(&loader, settings, error)) {
            nv_topology_free(topology);
            topology = NULL;
        }
        again = !nv_repeats_hold(&loader);
        known.all |= loader.found.all;
        for (uint32_t i = 0; i < loader.found.devices.count; i++)
            NV_PUSH(known.devices, loader.found.devices.items[i]);
        nv_indices_sort_unique(&known.devices);
        free(loader.found.devices.items);
        free(loader.device_drafts.items);
        free(loader.link_drafts.items);
        free(loader.targeted.items);
        nv_text_free(&loader.scratch);
    }
    free(known.devices.items);
    nv_sources_free(sources);
    return topology;
}

nv_topology *nv_topology_load(const char *source, const nv_strings *settings, nv_error *error)
{
    nv_sources sources = {0};
    return load(&sources, nv_sources_open(&sources, source, error), settings, error);
}

nv_topology *nv_topology_parse(const char *text, const char *path, const nv_strings *settings,
                               nv_error *error)
{
    nv_sources sources = {0};
    return load(&sources, nv_sources_parse(&sources, text, path, error), settings, error);
}
