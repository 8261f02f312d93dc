/* Writes a host as a topology file, a line to an entry so that a person can edit it. */
#include "topology/import/host.h"

#include "base/json/json.h"

#include <stdio.h>
#include <string.h>

/* Defaults for what no file shows: hardware of the same years as the PCIe generation. */
typedef struct {
    const char *socket, *memory;
} host_presets;

static uint32_t usual_pcie_generation(const nv_host *host)
{
    uint32_t stated = host->parts.items[host->gpus.items[0]].pcie_generation;
    return stated > 0 ? stated : host->card->pcie_generation;
}

static host_presets presets_of(const nv_host *host)
{
    if (host->card->c2c)
        return (host_presets){"grace", "grace"};
    uint32_t generation = NV_MIN(usual_pcie_generation(host), host->card->pcie_generation);
    static const host_presets by_generation[] = {
        {"upi_10", "ddr4_2666"}, {"upi_22", "ddr4_3200"}, {"upi_40", "ddr5"}};
    host_presets presets = by_generation[NV_MIN(generation, 5) - 3];
    presets.socket = host->socket ? host->socket : presets.socket;
    return presets;
}

static const nv_host_part *cpu_above(const nv_host *host, const nv_host_part *part)
{
    while (part->kind != NV_DEVICE_CPU)
        part = &host->parts.items[part->parent];
    return part;
}

static bool has_c2c(const nv_host *host, const nv_host_part *part)
{
    return part->kind == NV_DEVICE_GPU && (host->card->c2c || part->c2c_gbs > 0);
}

/* Between a GPU and its CPU, C2C carries all the data. */
static bool has_pcie(const nv_host *host, const nv_host_part *part)
{
    return part->parent != NV_NONE &&
           !(has_c2c(host, part) && host->parts.items[part->parent].kind == NV_DEVICE_CPU);
}

/* Whether the file rules GPUDirect RDMA out for every NIC, or for a GPU, which nvsim does not set apart. */
static bool rdma_is_off(const nv_host *host)
{
    uint32_t nics = 0, gpus = 0;
    NV_EACH_PART (nic, host, NV_DEVICE_NIC)
        nics += nic->no_rdma;
    NV_EACH_PART (gpu, host, NV_DEVICE_GPU)
        gpus += gpu->no_rdma;
    return gpus > 0 || (nics > 0 && nics == nv_host_count(host, NV_DEVICE_NIC));
}

static bool has_socket_links(const nv_host *host)
{
    return nv_host_count(host, NV_DEVICE_CPU) > host->node_count;
}

void nv_host_assume_the_rest(nv_host *host)
{
    for (uint32_t i = 0; i < host->parts.count; i++) {
        nv_host_part *part = &host->parts.items[i];
        if (has_c2c(host, part) && part->c2c_gbs == 0)
            NV_ASSUME(host, "Each GPU is joined to its CPU by NVLink-C2C.");
        if (has_c2c(host, part) && !has_pcie(host, part) && part->pcie_lanes > 0)
            NV_ASSUME(host, "Unused: the PCIe link from a GPU to its CPU, since C2C carries the data.");
        if (part->kind == NV_DEVICE_NIC && part->no_rdma && !rdma_is_off(host))
            NV_ASSUME(host, "%s has no GPUDirect RDMA, as gdr=\"0\" says.", part->label);
        if (has_pcie(host, part) && (part->pcie_generation == 0 || part->pcie_lanes == 0))
            NV_ASSUME(host, "PCIe links whose speed the file does not give are generation %u, x16.",
                      usual_pcie_generation(host));
        if (part->kind == NV_DEVICE_GPU && part->pcie_generation > host->card->pcie_generation) {
            NV_ASSUME(host, "The GPUs run PCIe %u, the most that %s can, though the file says %u.",
                      host->card->pcie_generation, host->card->name, part->pcie_generation);
            part->pcie_generation = host->card->pcie_generation;
        }
    }
    if (rdma_is_off(host))
        NV_ASSUME(
            host,
            "GPUDirect RDMA is off, as gdr=\"0\" says; --set gpudirect.rdma=on shows what it would give.");
    host_presets presets = presets_of(host);
    NV_ASSUME(host, "Host memory is the preset %s.", presets.memory);
    if (has_socket_links(host))
        NV_ASSUME(host, "Every two CPUs of a host are joined by the socket link %s.", presets.socket);
    if (nv_host_count(host, NV_DEVICE_NIC) > 0 && host->cluster_nodes == 0)
        NV_ASSUME(host, "The NICs lead nowhere, since the file shows no network; --nodes makes a cluster.");
}

static void add_count(nv_text *text, uint32_t count, const char *one, const char *many)
{
    if (count > 0)
        nv_text_add(text, ", %u %s", count, count == 1 ? one : many);
}

void nv_host_summarise(const nv_host *host, nv_text *text)
{
    uint32_t nvlinks = 0;
    for (uint32_t i = 0; i < host->nvlinks.count; i++)
        nvlinks += host->nvlinks.items[i].count;
    if (host->cluster_nodes > 0)
        nv_text_add(text, "%u node%s on %s %s; ", host->cluster_nodes, host->cluster_nodes == 1 ? "" : "s",
                    host->network, host->network_kind);
    if (host->cluster_nodes > 0 && host->node_count == 1)
        nv_text_add(text, "in each, ");
    else if (host->node_count > 1)
        nv_text_add(text, "%s%u hosts of one NVLink domain: ", host->cluster_nodes > 0 ? "in every " : "",
                    host->node_count);
    nv_text_add(text, "%u x %s%s", host->gpus.count, host->card->name, nvlinks > 0 ? "" : ", no NVLink");
    add_count(text, nvlinks, "NVLink", "NVLinks");
    add_count(text, nv_host_count(host, NV_DEVICE_NVSWITCH), "NVSwitch", "NVSwitches");
    add_count(text, nv_host_count(host, NV_DEVICE_CPU), "CPU", "CPUs");
    add_count(text, nv_host_count(host, NV_DEVICE_PCIE_SWITCH), "PCIe switch", "PCIe switches");
    add_count(text, nv_host_count(host, NV_DEVICE_NIC), "NIC", "NICs");
}

typedef struct {
    char text[32];
} part_name;

static part_name name_of(const nv_host *host, uint32_t part)
{
    nv_device_kind kind = host->parts.items[part].kind;
    uint32_t number = 0;
    if (kind == NV_DEVICE_GPU)
        while (host->gpus.items[number] != part)
            number++;
    else
        NV_EACH_PART (other, host, kind)
            number += other->node != host->parts.items[part].node ? other->node < host->parts.items[part].node
                                                                  : other < &host->parts.items[part];
    part_name name;
    snprintf(name.text, sizeof name.text, "%s%u", nv_device_kind_name(kind), number);
    return name;
}

/* Starts a line of a list, with a comma after the one before. */
static void next_line(nv_text *json)
{
    nv_text_add(json, "%s\n    ", json->chars[json->length - 1] == '[' ? "" : ",");
}

static void write_devices(const nv_host *host, nv_text *json)
{
    static const nv_device_kind kinds[] = {NV_DEVICE_GPU,    NV_DEVICE_NVSWITCH,    NV_DEVICE_CPU,
                                           NV_DEVICE_MEMORY, NV_DEVICE_PCIE_SWITCH, NV_DEVICE_NIC};
    for (size_t i = 0; i < NV_COUNT(kinds); i++) {
        nv_device_kind kind = kinds[i] == NV_DEVICE_MEMORY ? NV_DEVICE_CPU : kinds[i];
        for (uint32_t node = 0; node <= host->node_count; node++) {
            bool in_none = node == host->node_count;
            uint32_t count = 0;
            NV_EACH_PART (part, host, kind)
                count += part->node == (in_none ? NV_NONE : node);
            if (count == 0)
                continue;
            next_line(json);
            nv_text_add(json, "{\"kind\": \"%s\", \"count\": %u", nv_device_kind_name(kinds[i]), count);
            if (host->node_count > 1)
                nv_text_add(json, ", \"node\": %s", in_none ? "null" : nv_show_number(node).text);
            nv_text_add(json, "}");
        }
    }
}

static bool is_alike_for_every_gpu(const nv_host *host, const nv_host_nvlinks *links)
{
    uint32_t alike = 0;
    for (const nv_host_nvlinks *other = host->nvlinks.items;
         other < host->nvlinks.items + host->nvlinks.count; other++)
        alike += host->parts.items[other->ends[0]].kind == NV_DEVICE_GPU &&
                 other->ends[1] == links->ends[1] && other->count == links->count;
    return alike == host->gpus.count && host->parts.items[links->ends[0]].kind == NV_DEVICE_GPU;
}

static void write_nvlinks(const nv_host *host, nv_text *json)
{
    for (uint32_t i = 0; i < host->nvlinks.count; i++) {
        const nv_host_nvlinks *links = &host->nvlinks.items[i];
        bool repeats = is_alike_for_every_gpu(host, links);
        if (repeats && links->ends[0] != host->gpus.items[0])
            continue;
        next_line(json);
        if (repeats)
            nv_text_add(json, "{\"for\": {\"g\": %u}, \"from\": \"gpu{g}\"", host->gpus.count);
        else
            nv_text_add(json, "{\"from\": \"%s\"", name_of(host, links->ends[0]).text);
        nv_text_add(json, ", \"to\": \"%s\", \"count\": %u}", name_of(host, links->ends[1]).text,
                    links->count);
    }
}

static void open_link(const nv_host *host, const nv_host_part *from, const nv_host_part *to, nv_text *json)
{
    next_line(json);
    nv_text_add(json, "{\"from\": \"%s\", \"to\": \"%s\"",
                name_of(host, (uint32_t)(from - host->parts.items)).text,
                name_of(host, (uint32_t)(to - host->parts.items)).text);
}

static void close_link(const nv_host_part *part, nv_text *json)
{
    if (*part->label) {
        nv_text_add(json, ", \"comment\": ");
        nv_json_add_string(json, part->label);
    }
    nv_text_add(json, "}");
}

static void write_uplinks(const nv_host *host, const nv_host_part *part, nv_text *json)
{
    if (has_pcie(host, part)) {
        open_link(host, part, &host->parts.items[part->parent], json);
        if (part->pcie_generation > 0 && part->pcie_generation != usual_pcie_generation(host))
            nv_text_add(json, ", \"generation\": %u", part->pcie_generation);
        if (part->pcie_lanes > 0 && part->pcie_lanes != 16)
            nv_text_add(json, ", \"lanes\": %u", part->pcie_lanes);
        close_link(part, json);
    }
    if (has_c2c(host, part)) {
        open_link(host, part, cpu_above(host, part), json);
        nv_text_add(json, ", \"kind\": \"c2c\"");
        if (part->c2c_gbs > 0)
            nv_text_add(json, ", \"lane_gbps\": \"%g GB/s\"", part->c2c_gbs);
        close_link(part, json);
    }
}

static void write_host_links(const nv_host *host, nv_text *json)
{
    for (uint32_t part = 0; part < host->parts.count; part++)
        write_uplinks(host, &host->parts.items[part], json);
    next_line(json);
    nv_text_add(json, "{\"for\": {\"c\": %u}, \"from\": \"cpu{c}\", \"to\": \"memory{c}\"}",
                nv_host_count(host, NV_DEVICE_CPU));
    NV_EACH_PART (cpu, host, NV_DEVICE_CPU) {
        NV_EACH_PART (other, host, NV_DEVICE_CPU) {
            if (other <= cpu || other->node != cpu->node)
                continue;
            open_link(host, cpu, other, json);
            nv_text_add(json, "}");
        }
    }
}

/* What the file says of each NIC. A matrix with no legend has only NIC0 and so on, which are no names. */
static void write_nic_settings(const nv_host *host, nv_text *json)
{
    NV_EACH_PART (nic, host, NV_DEVICE_NIC) {
        part_name name = name_of(host, (uint32_t)(nic - host->parts.items));
        if (nv_param_is_name(nic->label) && strncmp(nic->label, "NIC", 3) != 0)
            nv_text_add(json, "    \"%s.hca\": \"%s\",\n", name.text, nic->label);
        if (nic->nic_gbps > 0)
            nv_text_add(json, "    \"%s.speed_gbps\": %g,\n", name.text, nic->nic_gbps);
        if (nic->no_rdma && !rdma_is_off(host))
            nv_text_add(json, "    \"%s.gpudirect\": false,\n", name.text);
    }
}

/* Adds the members "set", "devices" and "links". */
static void write_members(const nv_host *host, nv_text *json)
{
    host_presets presets = presets_of(host);
    nv_text_add(json, "\n  \"set\": {\n    \"gpu.model\": \"%s\",\n", host->card->model);
    nv_text_add(json, "    \"pcie.generation\": %u,\n", usual_pcie_generation(host));
    if (has_socket_links(host))
        nv_text_add(json, "    \"socket.generation\": \"%s\",\n", presets.socket);
    else if (strcmp(presets.socket, "xgmi") == 0)
        nv_text_add(json, "    \"cpu.model\": \"amd\",\n");
    if (rdma_is_off(host))
        nv_text_add(json, "    \"gpudirect.rdma\": false,\n");
    write_nic_settings(host, json);
    nv_text_add(json, "    \"memory.generation\": \"%s\"\n  },\n  \"devices\": [", presets.memory);
    write_devices(host, json);
    nv_text_add(json, "\n  ],\n  \"links\": [");
    write_nvlinks(host, json);
    write_host_links(host, json);
    nv_text_add(json, "\n  ]");
}

/* The host stands inside the entry that includes it, so that the cluster is one file. */
static void write_cluster(const nv_host *host, nv_text *json)
{
    nv_text_add(
        json,
        "\n  \"extends\": \"parts/leaf_spine.json\",\n"
        "  \"variables\": {\"nodes\": %u, \"nics\": %u, \"network\": \"%s\", \"storage_servers\": 0},\n"
        "  \"set\": {\"%s.generation\": \"%s\"},\n",
        host->cluster_nodes, nv_host_count(host, NV_DEVICE_NIC) / host->node_count, host->network_kind,
        host->network_kind, host->network);
    if (host->node_count == 1)
        nv_text_add(json, "  \"devices\": [{\"count\": \"nodes\", \"node\": \"i\", \"include\": {");
    else
        nv_text_add(json, "  \"devices\": [{\"count\": \"nodes / %u\", \"node\": \"%u * i\", \"include\": {",
                    host->node_count, host->node_count);
    nv_text members = {0};
    write_members(host, &members);
    for (const char *at = members.chars; *at; at++)
        nv_text_add(json, "%c%s", *at, *at == '\n' ? "  " : "");
    nv_text_free(&members);
    nv_text_add(json, "\n  }}]");
}

void nv_host_write(const nv_host *host, const char *machine_name, nv_text *json)
{
    nv_text_add(json, "{\n  \"format\": \"nvsim-topology\",\n  \"version\": 1,\n  \"name\": ");
    nv_json_add_string(json, machine_name);
    nv_text_add(json, ",\n  \"description\": \"Imported: ");
    nv_host_summarise(host, json);
    nv_text_add(json, "\",\n  \"comment\": [\n    \"The import had to assume:\"");
    for (uint32_t i = 0; i < host->assumptions.count; i++) {
        next_line(json);
        nv_json_add_string(json, host->assumptions.items[i]);
    }
    nv_text_add(json, "\n  ],");
    if (host->cluster_nodes > 0)
        write_cluster(host, json);
    else
        write_members(host, json);
    nv_text_add(json, "\n}\n");
}
