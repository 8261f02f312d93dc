/* Writes a host as a topology file, a line to an entry so that a person can edit it. */
#include "topology/import/host.h"

#include "base/json/json.h"

#include <stdio.h>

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
    if (generation <= 3)
        return (host_presets){"upi_10", "ddr4_2666"};
    return generation == 4 ? (host_presets){"upi_22", "ddr4_3200"} : (host_presets){"upi_40", "ddr5"};
}

void nv_host_assume_the_rest(nv_host *host)
{
    for (uint32_t i = 0; i < host->parts.count; i++) {
        nv_host_part *part = &host->parts.items[i];
        if (part->parent != NV_NONE && (part->pcie_generation == 0 || part->pcie_lanes == 0))
            NV_ASSUME(host, "PCIe links whose speed the file does not give are generation %u, x16.",
                      usual_pcie_generation(host));
        if (part->kind == NV_DEVICE_GPU && part->pcie_generation > host->card->pcie_generation) {
            NV_ASSUME(host, "The GPUs run PCIe %u, the most that %s can, though the file says %u.",
                      host->card->pcie_generation, host->card->name, part->pcie_generation);
            part->pcie_generation = host->card->pcie_generation;
        }
    }
    if (host->card->c2c)
        NV_ASSUME(host, "Each GPU is joined to its CPU by NVLink-C2C.");
    host_presets presets = presets_of(host);
    NV_ASSUME(host, "Host memory is the preset %s.", presets.memory);
    if (nv_host_count(host, NV_DEVICE_CPU) > 1)
        NV_ASSUME(host, "Every two CPUs are joined by the socket link %s.", presets.socket);
    if (nv_host_count(host, NV_DEVICE_NIC) > 0)
        NV_ASSUME(host, "The NICs lead nowhere, since the file shows one host and no network.");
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
        for (uint32_t earlier = 0; earlier < part; earlier++)
            number += host->parts.items[earlier].kind == kind;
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
        uint32_t count = nv_host_count(host, kinds[i] == NV_DEVICE_MEMORY ? NV_DEVICE_CPU : kinds[i]);
        if (count == 0)
            continue;
        next_line(json);
        nv_text_add(json, "{\"kind\": \"%s\", \"count\": %u}", nv_device_kind_name(kinds[i]), count);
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

static void write_uplink(const nv_host *host, uint32_t index, nv_text *json)
{
    const nv_host_part *part = &host->parts.items[index];
    next_line(json);
    nv_text_add(json, "{\"from\": \"%s\", \"to\": \"%s\"", name_of(host, index).text,
                name_of(host, part->parent).text);
    if (part->kind == NV_DEVICE_GPU && host->card->c2c &&
        host->parts.items[part->parent].kind == NV_DEVICE_CPU) {
        nv_text_add(json, ", \"kind\": \"c2c\"");
    } else {
        if (part->pcie_generation > 0 && part->pcie_generation != usual_pcie_generation(host))
            nv_text_add(json, ", \"generation\": %u", part->pcie_generation);
        if (part->pcie_lanes > 0 && part->pcie_lanes != 16)
            nv_text_add(json, ", \"lanes\": %u", part->pcie_lanes);
    }
    if (*part->label) {
        char *remark = part->nic_gbps > 0 ? nv_format("%s, %g Gb/s", part->label, part->nic_gbps)
                                          : nv_strdup(part->label);
        nv_text_add(json, ", \"comment\": ");
        nv_json_add_string(json, remark);
        free(remark);
    }
    nv_text_add(json, "}");
}

static void write_host_links(const nv_host *host, nv_text *json)
{
    for (uint32_t part = 0; part < host->parts.count; part++)
        if (host->parts.items[part].parent != NV_NONE)
            write_uplink(host, part, json);
    uint32_t cpus = nv_host_count(host, NV_DEVICE_CPU);
    next_line(json);
    nv_text_add(json, "{\"for\": {\"c\": %u}, \"from\": \"cpu{c}\", \"to\": \"memory{c}\"}", cpus);
    for (uint32_t cpu = 0; cpu < cpus; cpu++) {
        for (uint32_t other = cpu + 1; other < cpus; other++) {
            next_line(json);
            nv_text_add(json, "{\"from\": \"cpu%u\", \"to\": \"cpu%u\"}", cpu, other);
        }
    }
}

static void write_settings(const nv_host *host, nv_text *json)
{
    host_presets presets = presets_of(host);
    nv_text_add(json, "    \"gpu.model\": \"%s\",\n", host->card->model);
    nv_text_add(json, "    \"pcie.generation\": %u,\n", usual_pcie_generation(host));
    if (nv_host_count(host, NV_DEVICE_CPU) > 1)
        nv_text_add(json, "    \"socket.generation\": \"%s\",\n", presets.socket);
    nv_text_add(json, "    \"memory.generation\": \"%s\"\n", presets.memory);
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
    nv_text_add(json, "\n  ],\n  \"set\": {\n");
    write_settings(host, json);
    nv_text_add(json, "  },\n  \"devices\": [");
    write_devices(host, json);
    nv_text_add(json, "\n  ],\n  \"links\": [");
    write_nvlinks(host, json);
    write_host_links(host, json);
    nv_text_add(json, "\n  ]\n}\n");
}
