/* Builds the documents of `nvsim info`: a machine's figures, its parameters, and the shipped machines. */
#include "study/info/machine.h"

#include "base/clock.h"
#include "hardware/shipped.h"
#include "report/fields.h"
#include "report/table.h"
#include "topology/analysis/analysis.h"
#include "topology/parameters.h"
#include "topology/paths/locality.h"
#include "topology/rings/rings.h"

enum {
    MATRIX_GPU_LIMIT = 16,
    MATRIX_NIC_LIMIT = 32,
    DECIMALS = 4
};

static const char *const tier_names[] = {"nvlink", "host", "network"};

static void add_counts(cJSON *machine, const nv_topology *topology, const nv_analysis *analysis)
{
    static const char *const device_keys[NV_DEVICE_KIND_COUNT] = {"gpus",          "nvswitches",     "cpus",
                                                                  "host_memories", "pcie_switches",  "nics",
                                                                  "net_switches",  "storage_devices"};
    cJSON_AddStringToObject(machine, "gpu_model", nv_device_at(topology, topology->gpus[0]).spec->model);
    cJSON_AddNumberToObject(machine, "nodes", topology->node_count);
    for (nv_device_kind kind = 0; kind < NV_DEVICE_KIND_COUNT; kind++)
        cJSON_AddNumberToObject(machine, device_keys[kind], analysis->devices[kind]);
    cJSON_AddNumberToObject(machine, "nvlinks", analysis->links[NV_LINK_NVLINK]);
    cJSON_AddNumberToObject(machine, "cables", analysis->cables);
    cJSON_AddNumberToObject(machine, "nvlink_domains", analysis->nvlink_domains);
    cJSON_AddNumberToObject(machine, "largest_domain_gpus", analysis->largest_domain_gpus);
    nv_report_add_rounded(machine, "gpu_nvlink_gbs", analysis->gpu_nvlink_gbs, DECIMALS);
    nv_report_add_rounded(machine, "bisection_gbs", analysis->bisection.rate_gbs, DECIMALS);
    nv_report_add_rounded(machine, "bisection_through_cpus_gbs", analysis->bisection_through_cpus.rate_gbs,
                          DECIMALS);
    cJSON_AddBoolToObject(machine, "bisection_exact", analysis->bisection.exact);
    nv_report_add_rounded(machine, "memory_gb", analysis->gpu_memory_gb + analysis->coherent_memory_gb,
                          DECIMALS);
    nv_report_add_rounded(machine, "gpu_memory_gb", analysis->gpu_memory_gb, DECIMALS);
}

static bool add_rings(cJSON *machine, nv_paths *paths, nv_error *error)
{
    const nv_topology *topology = nv_paths_topology(paths);
    nv_rings rings;
    if (!nv_rings_find(paths, topology->gpus, topology->gpu_count, &rings, error))
        return false;
    cJSON_AddNumberToObject(machine, "rings", topology->gpu_count > 1 ? rings.weight : 0);
    nv_report_add_rounded(machine, "ring_gbs", rings.rate_gbs, DECIMALS);
    nv_rings_free(&rings);
    return true;
}

static void add_tiers(cJSON *rows, const nv_analysis *analysis)
{
    const nv_tier_rate *first = analysis->tiers.items;
    for (uint32_t i = 0; i < analysis->tiers.count; i++) {
        const nv_tier_rate *tier = &analysis->tiers.items[i];
        cJSON *row = nv_add_row(rows);
        char *name = nv_format("%s%s", nv_link_kind_name(tier->kind), tier->uplink ? "_uplinks" : "");
        cJSON_AddStringToObject(row, "tier", name);
        nv_report_add_rounded(row, "gpu_gbs", tier->gpu_gbs, DECIMALS);
        nv_report_add_rounded(row, "node_gbs", tier->node_gbs, DECIMALS);
        nv_report_add_rounded(row, "ratio", tier->gpu_gbs / first->gpu_gbs, 2 * DECIMALS);
        free(name);
    }
}

static void add_links(cJSON *rows, const nv_analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->link_classes.count; i++) {
        const nv_link_class *class = &analysis->link_classes.items[i];
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "kind", nv_link_kind_name(class->spec->kind));
        cJSON_AddStringToObject(row, "generation", class->spec->generation);
        cJSON_AddStringToObject(row, "from", nv_device_kind_name(class->ends[0]));
        cJSON_AddStringToObject(row, "to", nv_device_kind_name(class->ends[1]));
        cJSON_AddNumberToObject(row, "count", class->count);
        cJSON_AddNumberToObject(row, "lanes", class->spec->lanes);
        nv_report_add_rounded(row, "link_gbs", nv_link_gbs(class->spec, class->spec->lanes), DECIMALS);
        cJSON_AddStringToObject(row, "medium", nv_medium_names[class->spec->medium]);
        cJSON_AddNumberToObject(row, "cables", class->cables);
    }
}

static void add_paths(cJSON *rows, const nv_topology *topology, const nv_analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->pair_classes.count; i++) {
        const nv_pair_class *pairs = &analysis->pair_classes.items[i];
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "tier", tier_names[pairs->tier]);
        cJSON_AddNumberToObject(row, "hops", pairs->hops);
        cJSON_AddNumberToObject(row, "switch_hops", pairs->switches);
        cJSON_AddNumberToObject(row, "relays", pairs->relays);
        nv_report_add_rounded(row, "pairs_pct", 100 * pairs->share, DECIMALS);
        nv_report_add_rounded(row, "rate_gbs", pairs->rate_gbs, DECIMALS);
        nv_report_add_rounded(row, "latency_us", (double)pairs->latency_ps / NV_US, DECIMALS);
        cJSON_AddStringToObject(row, "from", nv_device_name(topology, pairs->example[0]).text);
        cJSON_AddStringToObject(row, "to", nv_device_name(topology, pairs->example[1]).text);
    }
}

/* Appends the devices of a kind in the first GPU's node, those on a rail first. Adds none beyond `limit`. */
static void list_devices(nv_paths *paths, nv_device_kind kind, uint32_t limit, nv_indices *devices)
{
    const nv_topology *topology = nv_paths_topology(paths);
    uint32_t node = nv_device_at(topology, topology->gpus[0]).node;
    uint32_t before = devices->count;
    for (int on_rail = 1; on_rail >= 0; on_rail--) {
        for (uint32_t index = 0; index < topology->device_count; index++) {
            nv_device device = nv_device_at(topology, index);
            if (device.kind == kind && device.node == node &&
                (nv_locality_of(paths, index).rail != NV_NONE) == on_rail)
                NV_PUSH(*devices, index);
        }
    }
    if (devices->count - before > limit)
        devices->count = before;
}

/* nvidia-smi sees one node, so a cluster shows its first. */
static void add_matrix(cJSON *machine, nv_paths *paths)
{
    const nv_topology *topology = nv_paths_topology(paths);
    nv_indices devices = {0};
    list_devices(paths, NV_DEVICE_GPU, MATRIX_GPU_LIMIT, &devices);
    uint32_t gpu_count = devices.count;
    list_devices(paths, NV_DEVICE_NIC, MATRIX_NIC_LIMIT, &devices);
    cJSON *rows = cJSON_AddArrayToObject(machine, "matrix");
    for (uint32_t i = 0; i < devices.count && gpu_count > 0; i++) {
        cJSON *row = nv_add_row(rows);
        char *label = i < gpu_count ? nv_format("GPU%u", i) : nv_format("NIC%u", i - gpu_count);
        cJSON_AddStringToObject(row, "label", label);
        cJSON_AddStringToObject(row, "device", nv_device_name(topology, devices.items[i]).text);
        cJSON *cells = cJSON_AddArrayToObject(row, "connections");
        for (uint32_t j = 0; j < devices.count; j++)
            cJSON_AddItemToArray(
                cells,
                cJSON_CreateString(nv_label_connection(paths, devices.items[i], devices.items[j]).text));
        free(label);
    }
    free(devices.items);
}

static void add_names(cJSON *object, const char *name, const nv_topology *topology)
{
    cJSON_AddStringToObject(object, "name", name);
    cJSON_AddStringToObject(object, "description", topology->description ? topology->description : "");
}

cJSON *nv_machine_json(const nv_topology *topology, nv_error *error)
{
    nv_paths *paths = nv_paths_create(topology);
    cJSON *machine = nv_report_create("nvsim-info");
    nv_analysis analysis;
    bool ok = nv_analyse(paths, &analysis, error);
    if (ok) {
        add_names(machine, topology->name, topology);
        add_counts(machine, topology, &analysis);
        ok = add_rings(machine, paths, error);
    }
    if (ok) {
        add_tiers(cJSON_AddArrayToObject(machine, "tiers"), &analysis);
        add_links(cJSON_AddArrayToObject(machine, "links"), &analysis);
        add_paths(cJSON_AddArrayToObject(machine, "paths"), topology, &analysis);
        cJSON_AddNumberToObject(machine, "path_senders", analysis.senders);
        add_matrix(machine, paths);
    } else {
        cJSON_Delete(machine);
    }
    nv_analysis_free(&analysis);
    nv_paths_free(paths);
    return ok ? machine : NULL;
}

cJSON *nv_parameters_json(const nv_topology *topology)
{
    cJSON *document = nv_report_create("nvsim-parameters");
    cJSON_AddStringToObject(document, "name", topology->name);
    cJSON *rows = cJSON_AddArrayToObject(document, "parameters");
    nv_parameters parameters = {0};
    nv_topology_parameters(topology, &parameters);
    for (uint32_t i = 0; i < parameters.count; i++) {
        const nv_parameter *parameter = &parameters.items[i];
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "path", parameter->path);
        cJSON_AddStringToObject(row, "value", parameter->value);
        cJSON_AddStringToObject(row, "origin", parameter->origin);
        cJSON_AddStringToObject(row, "source", parameter->source ? parameter->source : "");
        cJSON_AddStringToObject(row, "help", parameter->help ? parameter->help : "");
    }
    nv_parameters_free(&parameters);
    return document;
}

cJSON *nv_shipped_json(nv_error *error)
{
    cJSON *document = nv_report_create("nvsim-machines");
    cJSON *rows = cJSON_AddArrayToObject(document, "machines");
    nv_strings names = {0};
    nv_shipped_machines(&names);
    for (uint32_t i = 0; i < names.count; i++) {
        nv_topology *topology = nv_topology_load(names.items[i], NULL, error);
        if (!topology) {
            cJSON_Delete(document);
            document = NULL;
            break;
        }
        cJSON *row = nv_add_row(rows);
        add_names(row, names.items[i], topology);
        cJSON_AddNumberToObject(row, "gpus", topology->gpu_count);
        cJSON_AddNumberToObject(row, "nodes", topology->node_count);
        nv_topology_free(topology);
    }
    nv_strings_free(&names);
    return document;
}
