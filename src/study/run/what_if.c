/* Compares a run's settings with its machine and its bottlenecks, and warns where a result would mislead. */
#include "study/run/what_if.h"

#include "base/units.h"
#include "hardware/catalog.h"
#include "study/run/explain.h"

#include <string.h>

/* The last setting of "KIND.name", or NULL. */
static const char *setting_of(const nv_study *study, nv_link_kind kind, const char *name)
{
    char *prefix = nv_format("%s.%s=", nv_link_kind_name(kind), name);
    const char *found = NULL;
    for (uint32_t i = 0; i < study->settings.count; i++)
        if (nv_after(study->settings.items[i], prefix))
            found = study->settings.items[i];
    free(prefix);
    return found;
}

static void warn_of_idle_plr(nv_study *study)
{
    const nv_topology *topology = study->topology;
    NV_EACH_STORED_LINK (link, topology) {
        if (link->spec->plr && link->spec->fec.n == 0) {
            nv_study_warn(study,
                          "%s.plr has no effect without FEC, whose decoder is what finds a bad codeword; "
                          "errors wait for the link's time-out",
                          nv_link_kind_name(link->spec->kind));
            return;
        }
    }
}

/* Of the GPUs built for a generation of NVLink, the most links that one has; or 0. */
static uint32_t native_link_count(const char *generation)
{
    nv_catalog *catalog = nv_catalog_load(&(nv_error){0});
    double most = 0;
    NV_JSON_EACH (gpu, catalog ? nv_catalog_presets(catalog, "gpu") : NULL) {
        const nv_json *own = nv_preset_figure(gpu, "nvlink_generation"),
                      *ports = nv_preset_figure(gpu, "ports");
        if (own && ports && nv_json_get(own, "value")->number == (double)strtoul(generation, NULL, 10))
            most = NV_MAX(most, nv_json_get(ports, "value")->number);
    }
    nv_catalog_free(catalog);
    return (uint32_t)most;
}

static void warn_of_link_count(nv_study *study)
{
    const nv_topology *topology = study->topology;
    nv_device gpu = nv_device_at(topology, topology->gpus[0]);
    const char *setting = setting_of(study, NV_LINK_NVLINK, "generation");
    if (!setting || gpu.nvlink_count == 0)
        return;
    uint32_t native = native_link_count(nv_link_of(topology, gpu, 0).spec->generation);
    if (native > gpu.nvlink_count)
        nv_study_warn(study,
                      "--set %s changes each link but not their number: GPUs of that generation have %u, and "
                      "these keep %u",
                      setting, native, gpu.nvlink_count);
}

/* Warns if a setting changed the rate of links that are not the row's bottleneck. Latency is not warned of:
 * nobody expects faster links to help a small message. */
static void warn_of_cap(nv_study *study, const nv_run_row *row)
{
    static const char *const rates[] = {"generation", "lanes", "lane_gbps"};
    const char *bottleneck = nv_explain(study->topology, row).bottleneck;
    bool by_channels = strcmp(bottleneck, "channels") == 0;
    for (nv_link_kind kind = 0;
         kind < NV_LINK_KIND_COUNT && (by_channels || nv_is_among(bottleneck, nv_link_kind_names)); kind++) {
        const char *setting = NULL;
        for (size_t i = 0; i < NV_COUNT(rates) && !setting; i++)
            setting = setting_of(study, kind, rates[i]);
        if (setting && row->sim.kinds[kind].directions_used > 0 &&
            strcmp(bottleneck, nv_link_kind_name(kind)) != 0)
            nv_study_warn(study, "--set %s: %s of %s is capped by %s, not by %s%s", setting,
                          nv_collective_names[row->collective.kind], nv_show_size(row->size_bytes).text,
                          by_channels ? "the rate of NCCL's channels" : bottleneck, nv_link_kind_name(kind),
                          by_channels ? "; --set nccl.ideal=on shows what the fabric alone allows" : "");
    }
}

void nv_warn_of_what_ifs(nv_study *study, const nv_run *run)
{
    warn_of_idle_plr(study);
    warn_of_link_count(study);
    uint32_t size_count = run->config->sizes_bytes.count;
    for (uint32_t first = 0; first < run->rows.count; first += size_count) {
        const nv_run_row *largest = &run->rows.items[first];
        for (const nv_run_row *row = largest; row < run->rows.items + first + size_count; row++)
            largest = row->size_bytes > largest->size_bytes ? row : largest;
        warn_of_cap(study, largest);
    }
}
