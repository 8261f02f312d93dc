/* Parses NCCL's topology XML into a flat list of devices and NVLinks. */
#include "topology/import/dump.h"

#include "base/limits.h"
#include "base/units.h"

#include <ctype.h>
#include <expat.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_NVLINK_ELEMENTS = NV_MAX_IMPORT_GPUS * NV_IMPORT_MAX_NVLINKS,
};

typedef struct {
    XML_Parser parser;
    nv_dump *dump;
    nv_error *error;
    uint32_t first_line;
    bool failed, finished;
    size_t end; /* of the root element, in the text */
    uint32_t depth;
    uint32_t inside[NV_MAX_IMPORT_DEPTH + 1]; /* by depth: the device that encloses an element, or NV_NONE */
    nv_strings hosts;                         /* their hashes */
} reader;

static uint32_t current_line(const reader *in)
{
    return in->first_line - 1 + (uint32_t)XML_GetCurrentLineNumber(in->parser);
}

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return "";
}

/* An attribute that is absent, empty or -1, for unknown, leaves `value` alone. */
static bool read_count(reader *in, const char **attributes, const char *name, uint32_t max, uint32_t *value)
{
    const char *text = attribute(attributes, name);
    uint64_t count = *value;
    if (*text && strcmp(text, "-1") != 0 && !nv_parse_count(text, 0, max, &count, in->error))
        return nv_fail_in(in->error, "%s", name);
    *value = (uint32_t)count;
    return true;
}

static uint32_t hexadecimal(const char **attributes, const char *name)
{
    return (uint32_t)strtoul(attribute(attributes, name), NULL, 16);
}

static nv_device_kind kind_of_class(uint32_t pci_class)
{
    if (pci_class >> 16 == 0x03)
        return NV_DEVICE_GPU;
    if (pci_class >> 16 == 0x02)
        return NV_DEVICE_NIC;
    if (pci_class >> 8 == 0x0604)
        return NV_DEVICE_PCIE_SWITCH;
    return pci_class == 0x068000 ? NV_DEVICE_NVSWITCH : NV_DEVICE_KIND_COUNT;
}

/* From "16 GT/s" or "32.0 GT/s PCIe". Virtual machines report nothing, or the rates of PCIe 1 and 2. */
static uint32_t pcie_generation(const char *speed)
{
    double gts = 0;
    const char *end = NULL;
    if (nv_scan_number(speed, &gts, &end))
        for (uint32_t generation = 3; generation <= 6; generation++)
            if (gts == (double)(1U << generation))
                return generation;
    return 0;
}

static void copy_bus_id(char id[40], const char *text)
{
    snprintf(id, 40, "%s", text);
    for (; *id; id++)
        *id = (char)tolower((unsigned char)*id);
}

static nv_dump_device *add_device(reader *in, nv_device_kind kind)
{
    if (in->dump->devices.count == NV_MAX_IMPORT_PARTS) {
        nv_fail(in->error, NV_BAD_INPUT, "more than %d devices", NV_MAX_IMPORT_PARTS);
        return NULL;
    }
    uint32_t parent = kind == NV_DEVICE_CPU ? NV_NONE : in->inside[in->depth];
    uint32_t node = parent == NV_NONE ? 0 : in->dump->devices.items[parent].part.node;
    in->inside[in->depth] = in->dump->devices.count;
    NV_PUSH(in->dump->devices, (nv_dump_device){.part = {.kind = kind, .parent = parent, .node = node},
                                                .order = NV_NONE,
                                                .rank = NV_NONE});
    return &in->dump->devices.items[in->dump->devices.count - 1];
}

/* By the thresholds of NCCL's graph/topo.cc. */
static const char *socket_of(const char *vendor, uint32_t model)
{
    if (strcmp(vendor, "AuthenticAMD") == 0)
        return "xgmi";
    if (strcmp(vendor, "GenuineIntel") != 0 || model == 0)
        return NULL;
    if (model >= 0x8f)
        return model >= 0xcf ? "upi_40" : "upi_22";
    return model >= 0x55 ? "upi_10" : "qpi";
}

/* A dump from a multi-node NVLink domain holds every host of it. */
static bool read_cpu(reader *in, const char **attributes)
{
    nv_dump *dump = in->dump;
    nv_dump_device *cpu = add_device(in, NV_DEVICE_CPU);
    uint32_t model = 0;
    if (!cpu || !read_count(in, attributes, "modelid", UINT16_MAX, &model) ||
        !read_count(in, attributes, "numaid", UINT16_MAX, &cpu->part.numa))
        return false;
    nv_strings_add_once(&in->hosts, attribute(attributes, "host_hash"));
    cpu->part.node = nv_strings_find(&in->hosts, attribute(attributes, "host_hash"));
    dump->host_count = in->hosts.count;
    dump->last_numa = NV_MAX(dump->last_numa, cpu->part.numa);
    if (!dump->socket)
        dump->socket = socket_of(attribute(attributes, "vendor"), model);
    return dump->host_count <= NV_MAX_IMPORT_GPUS ||
           nv_fail(in->error, NV_BAD_INPUT, "more than %d hosts", NV_MAX_IMPORT_GPUS);
}

static bool read_pci(reader *in, const char **attributes)
{
    nv_dump_device *device = add_device(in, kind_of_class(hexadecimal(attributes, "class")));
    if (!device)
        return false;
    nv_host_part *parent = &in->dump->devices.items[device->part.parent].part;
    if (parent->kind != NV_DEVICE_CPU)
        parent->kind = NV_DEVICE_PCIE_SWITCH;
    copy_bus_id(device->part.label, attribute(attributes, "busid"));
    device->vendor_id = hexadecimal(attributes, "vendor");
    device->device_id = hexadecimal(attributes, "device");
    device->part.pcie_generation = pcie_generation(attribute(attributes, "link_speed"));
    if (device->part.pcie_generation == 0)
        snprintf(device->odd_speed, sizeof device->odd_speed, "%s", attribute(attributes, "link_speed"));
    return read_count(in, attributes, "link_width", 32, &device->part.pcie_lanes);
}

static bool read_nvlink(reader *in, const char **attributes, uint32_t gpu)
{
    nv_dump_nvlink link = {.gpu = gpu, .count = 1, .line = current_line(in)};
    copy_bus_id(link.target, attribute(attributes, "target"));
    link.target_kind = kind_of_class(hexadecimal(attributes, "tclass"));
    if (!*attribute(attributes, "tclass"))
        link.target_kind = NV_DEVICE_NVSWITCH;
    if (in->dump->nvlinks.count == MAX_NVLINK_ELEMENTS)
        return nv_fail(in->error, NV_BAD_INPUT, "more than %d <nvlink> elements", MAX_NVLINK_ELEMENTS);
    if (!read_count(in, attributes, "count", NV_IMPORT_MAX_NVLINKS, &link.count))
        return false;
    if (link.count > 0)
        NV_PUSH(in->dump->nvlinks, link);
    return true;
}

static bool says_no_rdma(const char **attributes)
{
    return strcmp(attribute(attributes, "gdr"), "0") == 0;
}

static bool read_gpu(reader *in, const char **attributes, nv_dump_device *gpu)
{
    gpu->part.kind = NV_DEVICE_GPU;
    gpu->part.no_rdma = says_no_rdma(attributes);
    gpu->order = 0;
    return read_count(in, attributes, "dev", UINT16_MAX, &gpu->order) &&
           read_count(in, attributes, "sm", UINT16_MAX, &gpu->sm) &&
           read_count(in, attributes, "rank", INT32_MAX, &gpu->rank);
}

/* A NIC with several ports is named after its first, and has their summed speed. */
static bool read_net(reader *in, const char **attributes, nv_host_part *nic)
{
    uint32_t speed_mbps = 0;
    if (nic->nic_gbps == 0 && *attribute(attributes, "name"))
        snprintf(nic->label, sizeof nic->label, "%s", attribute(attributes, "name"));
    nic->no_rdma |= says_no_rdma(attributes);
    bool ok = read_count(in, attributes, "speed", 100000000, &speed_mbps);
    nic->nic_gbps += speed_mbps / 1000.0;
    return ok;
}

static bool read_c2c(reader *in, const char **attributes, nv_host_part *gpu)
{
    uint32_t link_mbs = 0, count = 1;
    bool ok = read_count(in, attributes, "bw", 10000000, &link_mbs) &&
              read_count(in, attributes, "count", 64, &count);
    gpu->c2c_gbs += link_mbs / 1000.0 * count;
    return ok;
}

static bool pass_over(reader *in, const char *name)
{
    if (!*in->dump->unknown_element)
        snprintf(in->dump->unknown_element, sizeof in->dump->unknown_element, "%s", name);
    return true;
}

static bool read_element(reader *in, const char *name, const char **attributes)
{
    if (in->depth == 1 && strcmp(name, "system") != 0)
        return nv_fail(in->error, NV_BAD_INPUT,
                       "the root is <%.40s>, not <system>; give the file that NCCL_TOPO_DUMP_FILE writes",
                       name);
    if (strcmp(name, "cpu") == 0)
        return read_cpu(in, attributes);
    uint32_t inside = in->inside[in->depth];
    bool is_pci = strcmp(name, "pci") == 0, is_nic = strcmp(name, "nic") == 0;
    if (inside == NV_NONE && (is_pci || is_nic))
        return nv_fail(in->error, NV_BAD_INPUT, "<%s> is not inside a <cpu>", name);
    if (inside == NV_NONE)
        return in->depth == 1 || pass_over(in, name);
    if (is_pci)
        return read_pci(in, attributes);

    nv_dump_device *device = &in->dump->devices.items[inside];
    bool in_leaf = device->part.kind != NV_DEVICE_CPU && inside + 1 == in->dump->devices.count;
    if (is_nic && !in_leaf) /* a virtual one, with no PCI address */
        return add_device(in, NV_DEVICE_NIC) != NULL;
    if (is_nic) {
        device->part.kind = NV_DEVICE_NIC;
        return true;
    }
    if (strcmp(name, "gpu") == 0 && in_leaf)
        return read_gpu(in, attributes, device);
    if (strcmp(name, "net") == 0 && device->part.kind == NV_DEVICE_NIC)
        return read_net(in, attributes, &device->part);
    if (strcmp(name, "c2c") == 0 && device->part.kind == NV_DEVICE_GPU)
        return read_c2c(in, attributes, &device->part);
    if (strcmp(name, "nvlink") == 0 && device->part.kind == NV_DEVICE_GPU)
        return read_nvlink(in, attributes, inside);
    return pass_over(in, name);
}

static void stop(reader *in)
{
    in->failed = true;
    XML_StopParser(in->parser, XML_FALSE);
}

static void begin_element(void *self, const char *name, const char **attributes)
{
    reader *in = self;
    if (in->depth == NV_MAX_IMPORT_DEPTH) {
        nv_fail(in->error, NV_BAD_INPUT, "elements are nested more than %d deep", NV_MAX_IMPORT_DEPTH);
        stop(in);
        return;
    }
    in->depth++;
    in->inside[in->depth] = in->inside[in->depth - 1];
    if (!read_element(in, name, attributes))
        stop(in);
}

/* Parsing stops where the root element ends, since a pasted shell prompt may follow it. */
static void end_element(void *self, const char *name)
{
    (void)name;
    reader *in = self;
    if (in->failed)
        return;
    in->finished = --in->depth == 0;
    if (in->finished) {
        in->end = (size_t)XML_GetCurrentByteIndex(in->parser);
        XML_StopParser(in->parser, XML_FALSE);
    }
}

/* Entities can only be declared in a DOCTYPE, so refusing one means that none is ever expanded or fetched. */
static void refuse_doctype(void *self, const char *name, const char *system_id, const char *public_id,
                           int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    reader *in = self;
    nv_fail(in->error, NV_BAD_INPUT, "a DOCTYPE, which could declare entities, is not accepted; remove it");
    stop(in);
}

bool nv_dump_parse(const char *text, const char *name, uint32_t first_line, nv_dump *dump, nv_error *error)
{
    *dump = (nv_dump){0};
    /* The text is UTF-8 by now, whatever its declaration says. */
    reader in = {.parser = XML_ParserCreate("UTF-8"),
                 .dump = dump,
                 .error = error,
                 .first_line = first_line,
                 .inside = {NV_NONE}};
    if (!in.parser)
        return nv_fail(error, NV_SYSTEM_ERROR, "%s: out of memory", name);
    XML_SetUserData(in.parser, &in);
    XML_SetElementHandler(in.parser, begin_element, end_element);
    XML_SetStartDoctypeDeclHandler(in.parser, refuse_doctype);

    XML_Parse(in.parser, text, (int)strlen(text), XML_TRUE);
    if (!in.finished && !in.failed)
        nv_fail(error, NV_BAD_INPUT, "not well-formed XML (%s); check that the whole file was copied",
                XML_ErrorString(XML_GetErrorCode(in.parser)));
    if (!in.finished)
        nv_fail_in(error, "%s:%u", name, current_line(&in));
    dump->has_more = in.finished && strstr(text + in.end, "<system");
    XML_ParserFree(in.parser);
    nv_strings_free(&in.hosts);
    return in.finished;
}
