/* From NCCL's topology XML to a host: its PCIe tree, its card and its NVLinks. */
#include "topology/import/dump.h"

#include "base/limits.h"

#include <stdio.h>
#include <string.h>

enum {
    BROADCOM = 0x1000
};

typedef struct {
    nv_host *host;
    nv_dump dump;
    uint32_t parts[NV_MAX_IMPORT_PARTS];      /* each device's part, or that of the switch it merged into */
    uint32_t gpu_devices[NV_MAX_IMPORT_GPUS]; /* by GPU number */
    uint32_t gpu_count;
} importer;

static bool is_endpoint(const nv_dump_device *device)
{
    return device->part.kind == NV_DEVICE_GPU || device->part.kind == NV_DEVICE_NIC;
}

/* Host by host: in CUDA's order where the file gives it, else in that of the bus ids, which nvidia-smi uses.
 */
static bool comes_before(const nv_dump_device *gpu, const nv_dump_device *other)
{
    if (gpu->part.node != other->part.node)
        return gpu->part.node < other->part.node;
    return gpu->order != other->order ? gpu->order < other->order
                                      : strcmp(gpu->part.label, other->part.label) < 0;
}

static bool number_gpus(importer *in, nv_error *error)
{
    const nv_dump_device *devices = in->dump.devices.items;
    for (uint32_t device = 0; device < in->dump.devices.count; device++) {
        if (devices[device].part.kind != NV_DEVICE_GPU)
            continue;
        if (in->gpu_count == NV_MAX_IMPORT_GPUS)
            return nv_fail(error, NV_BAD_INPUT, "%s: more than %d GPUs", in->host->name, NV_MAX_IMPORT_GPUS);
        uint32_t place = in->gpu_count++;
        for (; place > 0 && comes_before(&devices[device], &devices[in->gpu_devices[place - 1]]); place--)
            in->gpu_devices[place] = in->gpu_devices[place - 1];
        in->gpu_devices[place] = device;
    }
    return in->gpu_count > 0 ||
           nv_fail(
               error, NV_BAD_INPUT,
               "%s: no device is marked as a GPU, by a <gpu> element or by class=\"0x030200\"; a vendor's "
               "NCCL_TOPO_FILE leaves NCCL to fill that in, so import what NCCL_TOPO_DUMP_FILE=FILE writes "
               "on the machine, or the output of `nvidia-smi topo -m`",
               in->host->name);
}

static uint32_t lesser_known(uint32_t value, uint32_t other)
{
    return value > 0 && other > 0 ? NV_MIN(value, other) : NV_MAX(value, other);
}

/* Leaves out what leads to no GPU or NIC, and bridges that only lengthen a link or lie within one chip. */
static void add_pcie_tree(importer *in)
{
    nv_dump_device *devices = in->dump.devices.items;
    uint32_t branches[NV_MAX_IMPORT_PARTS] = {0};
    for (uint32_t device = in->dump.devices.count; device-- > 0;)
        if (devices[device].part.parent != NV_NONE && (is_endpoint(&devices[device]) || branches[device] > 0))
            branches[devices[device].part.parent]++;

    nv_strings unused = {0};
    bool passes_through[NV_MAX_IMPORT_PARTS] = {false};
    for (uint32_t device = 0; device < in->dump.devices.count; device++) {
        nv_host_part *part = &devices[device].part;
        if (!is_endpoint(&devices[device]) && branches[device] == 0) {
            if (*part->label && part->kind != NV_DEVICE_NVSWITCH)
                nv_strings_add_once(&unused, part->label);
            if (part->kind == NV_DEVICE_CPU)
                NV_ASSUME(in->host, "Unused: NUMA nodes that have no GPU or NIC.");
            continue;
        }
        if (*devices[device].odd_speed)
            NV_ASSUME(in->host,
                      "Unused: link_speed=\"%s\", which idle GPUs and virtual machines report whatever their "
                      "links can do.",
                      devices[device].odd_speed);
        const nv_dump_device *above = part->parent == NV_NONE ? NULL : &devices[part->parent];
        if (above && passes_through[part->parent]) {
            part->pcie_generation = lesser_known(part->pcie_generation, above->part.pcie_generation);
            part->pcie_lanes = lesser_known(part->pcie_lanes, above->part.pcie_lanes);
        }
        nv_host_part added = *part;
        added.parent = above ? in->parts[part->parent] : NV_NONE;
        in->parts[device] = added.parent;
        if (part->kind == NV_DEVICE_PCIE_SWITCH && above) {
            passes_through[device] = branches[device] == 1;
            bool same_chip = devices[device].vendor_id == BROADCOM && above->vendor_id == BROADCOM &&
                             devices[device].device_id == above->device_id && !passes_through[part->parent];
            if (same_chip)
                NV_ASSUME(in->host, "Nested Broadcom bridges are one PCIe switch, as NCCL takes them.");
            if (same_chip || passes_through[device])
                continue;
        }
        in->parts[device] = in->host->parts.count;
        NV_PUSH(in->host->parts, added);
    }
    for (uint32_t gpu = 0; gpu < in->gpu_count; gpu++)
        NV_PUSH(in->host->gpus, in->parts[in->gpu_devices[gpu]]);
    char *names = nv_strings_join(&unused, ", ");
    if (unused.count > 0)
        NV_ASSUME(in->host, "Unused: the PCI devices that lead to no GPU or NIC (%s).", names);
    free(names);
    nv_strings_free(&unused);
    nv_host_join_sockets(in->host, in->dump.last_numa);
}

/* The NVLinks of one GPU that end on that kind of device. */
static uint32_t links_to(const importer *in, uint32_t gpu, nv_device_kind kind)
{
    uint32_t total = 0;
    for (uint32_t i = 0; i < in->dump.nvlinks.count; i++) {
        const nv_dump_nvlink *link = &in->dump.nvlinks.items[i];
        total += link->gpu == in->gpu_devices[gpu] && link->target_kind == kind ? link->count : 0;
    }
    return total;
}

static uint32_t most_links(const importer *in)
{
    uint32_t most = 0;
    for (uint32_t gpu = 0; gpu < in->gpu_count; gpu++)
        most = NV_MAX(most, links_to(in, gpu, NV_DEVICE_GPU) + links_to(in, gpu, NV_DEVICE_NVSWITCH));
    return most;
}

typedef struct {
    uint32_t sm, nvlinks;
    bool switched;
} card_clues;

static bool card_fits(const nv_card *card, const void *self)
{
    const card_clues *clues = self;
    return (clues->sm == 0 || card->sm == clues->sm) &&
           (clues->nvlinks == 0 || card->nvlinks == clues->nvlinks) && (!clues->switched || card->boards[0]);
}

static const nv_card *card_with_id(const nv_host *host, uint32_t device_id)
{
    for (size_t card = 0; card < host->cards.count && device_id > 0; card++)
        for (size_t i = 0; i < NV_COUNT(host->cards.items[card].device_ids); i++)
            if (host->cards.items[card].device_ids[i] == device_id)
                return &host->cards.items[card];
    return NULL;
}

static bool choose_card(importer *in, nv_error *error)
{
    nv_host *host = in->host;
    const nv_dump_device *first = &in->dump.devices.items[in->gpu_devices[0]];
    const nv_card *stated = card_with_id(host, first->device_id);
    for (uint32_t gpu = 1; gpu < in->gpu_count; gpu++)
        if (in->dump.devices.items[in->gpu_devices[gpu]].device_id != first->device_id)
            NV_ASSUME(host, "Every GPU is like the first, though their PCI device ids differ.");
    if (host->card && stated && stated != host->card)
        NV_ASSUME(host, "The GPUs are %s as --gpu says, though the file's PCI device id is that of %s.",
                  host->card->name, stated->name);
    if (!host->card)
        host->card = stated;
    if (host->card)
        return true;
    card_clues clues = {first->sm, most_links(in), links_to(in, 0, NV_DEVICE_NVSWITCH) > 0};
    char clue[80] = "a PCI tree with no <gpu> element or known device id";
    if (first->order != NV_NONE)
        snprintf(clue, sizeof clue, "sm=\"%u\" with %u NVLinks", clues.sm, clues.nvlinks);
    return nv_host_choose_card(host, card_fits, &clues, clue, error);
}

static uint32_t find_target(const importer *in, const nv_dump_nvlink *link)
{
    for (uint32_t gpu = 0; gpu < in->gpu_count; gpu++) {
        const nv_host_part *part = &in->dump.devices.items[in->gpu_devices[gpu]].part;
        if (part->node == in->dump.devices.items[link->gpu].part.node &&
            strcmp(part->label, link->target) == 0)
            return gpu;
    }
    return NV_NONE;
}

/* Both ends list a link, so the pair gets the larger of their two counts. */
static void add_direct_links(importer *in)
{
    uint32_t counts[NV_MAX_IMPORT_GPUS][NV_MAX_IMPORT_GPUS] = {{0}};
    for (uint32_t i = 0; i < in->dump.nvlinks.count; i++) {
        const nv_dump_nvlink *link = &in->dump.nvlinks.items[i];
        if (link->target_kind == NV_DEVICE_NVSWITCH)
            continue;
        uint32_t gpu = 0, peer = find_target(in, link);
        while (in->gpu_devices[gpu] != link->gpu)
            gpu++;
        if (peer == gpu) {
            peer = gpu ^ 1;
            NV_ASSUME(in->host, "Each <nvlink> names its own GPU as its target, as in some virtual "
                                "machines; neighbours (0 and 1, 2 and 3) are bridged in pairs.");
        }
        if (peer < in->gpu_count)
            counts[gpu][peer] += link->count;
        else
            NV_ASSUME(in->host, "NVLinks to CPUs, or to GPUs that are not in the file, are left out.");
    }
    for (uint32_t gpu = 0; gpu < in->gpu_count; gpu++)
        for (uint32_t peer = gpu + 1; peer < in->gpu_count; peer++)
            nv_host_link(in->host, in->host->gpus.items[gpu], in->host->gpus.items[peer],
                         NV_MAX(counts[gpu][peer], counts[peer][gpu]));
}

static int by_target(const void *left, const void *right)
{
    const nv_dump_nvlink *first = left, *second = right;
    int order = strcmp(first->target, second->target);
    return order != 0 ? order : (int)first->gpu - (int)second->gpu;
}

/* The switches that a GPU reaches or, for NV_NONE, that any does. */
static uint32_t count_switches(const importer *in, uint32_t device)
{
    nv_strings switches = {0};
    for (const nv_dump_nvlink *link = in->dump.nvlinks.items;
         link < in->dump.nvlinks.items + in->dump.nvlinks.count; link++)
        if (link->target_kind == NV_DEVICE_NVSWITCH && (device == NV_NONE || link->gpu == device))
            nv_strings_add_once(&switches, link->target);
    uint32_t count = switches.count;
    nv_strings_free(&switches);
    return count;
}

/* The file's own switches serve only if they are one level that it tells apart. A virtual machine shows them
 * all as one, and no file shows the trunks between two boards. */
static bool add_switch_links(importer *in, nv_error *error)
{
    uint32_t totals[NV_MAX_IMPORT_GPUS] = {0}, widest = 0;
    for (uint32_t gpu = 0; gpu < in->gpu_count; gpu++) {
        totals[gpu] = links_to(in, gpu, NV_DEVICE_NVSWITCH);
        widest = totals[gpu] > totals[widest] ? gpu : widest;
    }
    if (totals[widest] == 0)
        return true;
    uint32_t count = count_switches(in, in->gpu_devices[widest]);
    if (count == 1 || count < count_switches(in, NV_NONE))
        return nv_host_wire_switches(in->host, totals, error);
    nv_dump_nvlink *links = in->dump.nvlinks.items;
    qsort(links, in->dump.nvlinks.count, sizeof *links, by_target);
    const nv_dump_nvlink *previous = NULL;
    for (const nv_dump_nvlink *link = links; link < links + in->dump.nvlinks.count; link++) {
        if (link->target_kind != NV_DEVICE_NVSWITCH)
            continue;
        if (!previous || strcmp(previous->target, link->target) != 0)
            nv_host_add(in->host, NV_DEVICE_NVSWITCH, NV_NONE, link->target);
        nv_host_link(in->host, in->parts[link->gpu], in->host->parts.count - 1, link->count);
        previous = link;
    }
    return true;
}

static bool add_nvlinks(importer *in, nv_error *error)
{
    const nv_card *card = in->host->card;
    /* Only a dump has <gpu> elements, and it would have listed their links. */
    if (in->dump.nvlinks.count == 0)
        return in->dump.devices.items[in->gpu_devices[0]].order != NV_NONE ||
               nv_host_wire_standard(in->host, error);
    if (most_links(in) > card->nvlinks)
        return nv_fail(error, NV_BAD_INPUT, "%s:%u: a GPU has %u NVLinks, and %s has %u; check --gpu",
                       in->host->name, in->dump.nvlinks.items[0].line, most_links(in), card->name,
                       card->nvlinks);
    for (uint32_t gpu = 0; gpu < in->gpu_count; gpu++) {
        uint32_t rank = in->dump.devices.items[in->gpu_devices[gpu]].rank;
        if (links_to(in, gpu, NV_DEVICE_GPU) + links_to(in, gpu, NV_DEVICE_NVSWITCH) == 0)
            NV_ASSUME(in->host,
                      "gpu%u (rank %u) has no NVLink, though others have; it is reached through its host.",
                      gpu, rank == NV_NONE ? gpu : rank);
    }
    add_direct_links(in);
    return add_switch_links(in, error);
}

/* Only NVSwitches join the hosts of a dump, so one that has no link to them is left out. */
static void choose_hosts(importer *in)
{
    nv_dump *dump = &in->dump;
    uint32_t numbers[NV_MAX_IMPORT_GPUS] = {0}, count = 0;
    for (uint32_t i = 0; i < dump->nvlinks.count; i++)
        numbers[dump->devices.items[dump->nvlinks.items[i].gpu].part.node] |=
            dump->nvlinks.items[i].target_kind == NV_DEVICE_NVSWITCH;
    for (uint32_t node = 0; node < dump->host_count; node++)
        numbers[node] = numbers[node] ? count++ : NV_NONE;
    if (count == 0)
        numbers[0] = count++;
    for (uint32_t i = 0; i < dump->devices.count; i++) {
        nv_host_part *part = &dump->devices.items[i].part;
        part->node = numbers[part->node];
        if (part->node == NV_NONE)
            nv_host_drop(part);
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < dump->nvlinks.count; i++)
        if (dump->devices.items[dump->nvlinks.items[i].gpu].part.kind == NV_DEVICE_GPU)
            dump->nvlinks.items[kept++] = dump->nvlinks.items[i];
    dump->nvlinks.count = kept;
    in->host->node_count = count;
    if (count < dump->host_count)
        NV_ASSUME(
            in->host,
            "Unused: %u of the file's %u hosts, which no NVLink joins to the rest; --nodes makes a cluster.",
            dump->host_count - count, dump->host_count);
}

bool nv_host_read_xml(nv_host *host, const char *text, const char *start, nv_error *error)
{
    uint32_t first_line = 1;
    for (; text < start; text++)
        first_line += *text == '\n';
    importer in = {.host = host};
    bool ok = nv_dump_parse(start, host->name, first_line, &in.dump, error);
    if (ok)
        choose_hosts(&in);
    ok = ok && number_gpus(&in, error) && choose_card(&in, error);
    if (ok) {
        host->socket = in.dump.socket;
        if (in.dump.has_more)
            NV_ASSUME(host, "The file holds more than one <system>; this is the first.");
        if (*in.dump.unknown_element)
            NV_ASSUME(host, "Unused: elements such as <%s>.", in.dump.unknown_element);
        add_pcie_tree(&in);
        ok = add_nvlinks(&in, error);
    }
    free(in.dump.devices.items);
    free(in.dump.nvlinks.items);
    return ok;
}
