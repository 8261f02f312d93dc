/* From the matrix of `nvidia-smi topo -m` to a host: its PCIe tree, its card and its NVLinks. */
#include "topology/import/matrix.h"

#include "base/limits.h"

#include <stdio.h>
#include <string.h>

/* Groups of devices, each device holding the number of its group's first. */
static void join(uint32_t *groups, uint32_t size, uint32_t device, uint32_t other)
{
    uint32_t kept = NV_MIN(groups[device], groups[other]), gone = NV_MAX(groups[device], groups[other]);
    for (uint32_t i = 0; i < size; i++)
        if (groups[i] == gone)
            groups[i] = kept;
}

static uint32_t *group_within(const nv_smi_matrix *matrix, nv_smi_distance distance)
{
    uint32_t *groups = NV_NEW(uint32_t, matrix->size);
    for (uint32_t row = 0; row < matrix->size; row++) {
        groups[row] = row;
        for (uint32_t column = 0; column < row; column++)
            if (nv_smi_cell(matrix, row, column)->distance <= distance)
                join(groups, matrix->size, row, column);
    }
    return groups;
}

/* Whether any two devices of the groups are at SYS, and whether any two have the same CPUs, or different
 * ones. */
typedef struct {
    bool at_sys, same_cpus, other_cpus;
} group_clues;

static group_clues compare_groups(const nv_smi_matrix *matrix, const uint32_t *groups, uint32_t group,
                                  uint32_t other)
{
    group_clues clues = {0};
    for (uint32_t row = group; row < matrix->size; row++) {
        for (uint32_t column = other; groups[row] == group && column < matrix->size; column++) {
            const char *cpus = matrix->devices[row].cpu_affinity,
                       *others = matrix->devices[column].cpu_affinity;
            if (groups[column] != other)
                continue;
            clues.at_sys |= nv_smi_cell(matrix, row, column)->distance == NV_SMI_SYS;
            clues.same_cpus |= *cpus && strcmp(cpus, others) == 0;
            clues.other_cpus |= *cpus && *others && strcmp(cpus, others) != 0;
        }
    }
    return clues;
}

/* The NUMA nodes. NV# hides how far apart two GPUs are, so they share one unless something says that they do
 * not. Some drivers print SYS between the root complexes of one socket, so CPU affinity comes first. */
static uint32_t *group_by_cpu(nv_host *host, const nv_smi_matrix *matrix)
{
    uint32_t *cpus = group_within(matrix, NV_SMI_NODE);
    for (uint32_t group = 0; group < matrix->size; group++) {
        for (uint32_t other = group + 1; cpus[group] == group && other < matrix->size; other++) {
            if (cpus[other] != other)
                continue;
            group_clues clues = compare_groups(matrix, cpus, group, other);
            if (clues.other_cpus || (clues.at_sys && !clues.same_cpus))
                continue;
            join(cpus, matrix->size, group, other);
            if (clues.at_sys)
                NV_ASSUME(host, "Devices with the same CPU affinity share a socket, though the matrix says "
                                "SYS between them.");
            else if (!clues.same_cpus)
                NV_ASSUME(host, "Devices share a CPU unless the matrix says SYS between them.");
        }
    }
    /* A NIC shows no affinity, so SYS to every GPU does not place it. If the GPUs show no SYS and share a
     * CPU, it is on a second. */
    uint32_t last = 0;
    for (uint32_t gpu = 0; gpu < matrix->gpu_count; gpu++)
        last = NV_MAX(last, cpus[gpu]);
    bool sys_within = false;
    for (uint32_t gpu = 0; gpu < matrix->gpu_count; gpu++)
        sys_within |= nv_smi_cell(matrix, 0, gpu)->distance == NV_SMI_SYS;
    for (uint32_t nic = matrix->gpu_count; nic < matrix->size; nic++) {
        if (cpus[nic] == nic && last == 0 && !sys_within) {
            last = nic;
        } else if (cpus[nic] == nic) {
            join(cpus, matrix->size, last, nic);
            NV_ASSUME(host, "NICs with SYS to every GPU are on the last CPU.");
        }
    }
    return cpus;
}

static uint32_t group_size(const uint32_t *groups, uint32_t size, uint32_t device)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < size; i++)
        count += groups[i] == groups[device];
    return count;
}

static void add_device(nv_host *host, const nv_smi_matrix *matrix, uint32_t device, uint32_t parent)
{
    const char *label = matrix->devices[device].label;
    bool is_gpu = device < matrix->gpu_count;
    uint32_t part = nv_host_add(host, is_gpu ? NV_DEVICE_GPU : NV_DEVICE_NIC, parent, label);
    if (is_gpu)
        NV_PUSH(host->gpus, part);
    for (uint32_t other = 0; other < matrix->gpu_count; other++)
        if (host->parts.items[parent].kind == NV_DEVICE_CPU &&
            nv_smi_cell(matrix, device, other)->nvlinks > 0)
            NV_ASSUME(host,
                      "A GPU with no PIX or PXB to any device hangs straight off its CPU; NV# may hide a "
                      "PCIe switch that it shares.");
}

/* A CPU for each group within NODE, a switch for each within PXB, and one below that for each within PIX. */
static void add_pcie_tree(nv_host *host, const nv_smi_matrix *matrix)
{
    uint32_t size = matrix->size;
    uint32_t *levels[] = {group_by_cpu(host, matrix), group_within(matrix, NV_SMI_PXB),
                          group_within(matrix, NV_SMI_PIX)};
    uint32_t *parts = NV_NEW(uint32_t, NV_COUNT(levels) * size);
    for (uint32_t device = 0; device < size; device++) {
        uint32_t parent = NV_NONE, members_above = NV_NONE;
        for (size_t level = 0; level < NV_COUNT(levels); level++) {
            uint32_t members = group_size(levels[level], size, device), first = levels[level][device];
            if (level > 0 && (members == 1 || members == members_above))
                continue;
            if (first == device)
                parts[level * size + first] =
                    nv_host_add(host, level == 0 ? NV_DEVICE_CPU : NV_DEVICE_PCIE_SWITCH, parent, "");
            parent = parts[level * size + first];
            members_above = level == 0 ? NV_NONE : members;
        }
        if (group_size(levels[1], size, device) > 1 && group_size(levels[2], size, device) == 1)
            NV_ASSUME(host, "PXB is one PCIe switch, whose inner bridges add no delay.");
        add_device(host, matrix, device, parent);
    }
    uint32_t last_numa = 0;
    for (uint32_t device = 0, count = 0; device < size; device++) {
        if (levels[0][device] != device)
            continue;
        const char *affinity = matrix->devices[device].cpu_affinity;
        uint32_t numa = host->parts.items[parts[device]].numa =
            *affinity ? (uint32_t)strtoul(affinity, NULL, 10) : count++;
        last_numa = NV_MAX(last_numa, numa);
    }
    nv_host_join_sockets(host, last_numa);
    free(parts);
    for (size_t level = 0; level < NV_COUNT(levels); level++)
        free(levels[level]);
}

typedef struct {
    uint32_t gpu_count;
    uint32_t widest[NV_MAX_IMPORT_GPUS]; /* each GPU's largest NV# */
    uint32_t most_between_two, most_in_a_row;
    bool may_be_switched; /* every pair shows the smaller of its two GPUs' totals */
} nvlink_pattern;

static nvlink_pattern find_pattern(const nv_smi_matrix *matrix)
{
    nvlink_pattern pattern = {.gpu_count = matrix->gpu_count, .may_be_switched = matrix->gpu_count > 1};
    for (uint32_t gpu = 0; gpu < matrix->gpu_count; gpu++) {
        uint32_t sum = 0;
        for (uint32_t other = 0; other < matrix->gpu_count; other++) {
            sum += nv_smi_cell(matrix, gpu, other)->nvlinks;
            pattern.widest[gpu] = NV_MAX(pattern.widest[gpu], nv_smi_cell(matrix, gpu, other)->nvlinks);
        }
        pattern.most_between_two = NV_MAX(pattern.most_between_two, pattern.widest[gpu]);
        pattern.most_in_a_row = NV_MAX(pattern.most_in_a_row, sum);
        for (uint32_t other = 0; other < gpu; other++)
            if (nv_smi_cell(matrix, gpu, other)->nvlinks !=
                NV_MIN(pattern.widest[gpu], pattern.widest[other]))
                pattern.may_be_switched = false;
    }
    return pattern;
}

/* Whether the pattern is that of a healthy machine with this card. */
static bool card_fits(const nv_card *card, const void *self)
{
    const nvlink_pattern *pattern = self;
    if (pattern->most_in_a_row == 0)
        return true;
    bool has_board = card->boards[0] != NULL;
    if (card->nvlinks == pattern->most_in_a_row)
        return has_board || pattern->most_in_a_row == pattern->most_between_two;
    return pattern->may_be_switched && has_board && card->nvlink_generation > 1 &&
           card->nvlinks == pattern->most_between_two;
}

static bool choose_card(nv_host *host, const nv_smi_matrix *matrix, const nvlink_pattern *pattern,
                        nv_error *error)
{
    if (!host->card)
        host->card = nv_host_card_named(host, matrix->gpu_name);
    if (host->card)
        return true;
    char clue[64];
    if (pattern->most_in_a_row == 0)
        snprintf(clue, sizeof clue, "a matrix with no NVLink");
    else if (pattern->may_be_switched)
        snprintf(clue, sizeof clue, "NV%u between %u GPUs", pattern->most_between_two, pattern->gpu_count);
    else
        snprintf(clue, sizeof clue, "a mesh of %u NVLinks per GPU", pattern->most_in_a_row);
    return nv_host_choose_card(host, card_fits, pattern, clue, error);
}

static bool add_nvlinks(nv_host *host, const nv_smi_matrix *matrix, const nvlink_pattern *pattern,
                        nv_error *error)
{
    const nv_card *card = host->card;
    if (pattern->most_in_a_row > card->nvlinks) {
        uint32_t needed = pattern->may_be_switched ? pattern->most_between_two : pattern->most_in_a_row;
        if (needed > card->nvlinks)
            return nv_fail(error, NV_BAD_INPUT,
                           "%s: the matrix needs %u NVLinks per GPU, and %s has %u; check --gpu", host->name,
                           needed, card->name, card->nvlinks);
        NV_ASSUME(host,
                  "NV%u is each GPU's total, shared through NVSwitches: %s has too few links for a mesh.",
                  needed, card->name);
        return nv_host_wire_switches(host, pattern->widest, error);
    }
    for (uint32_t gpu = 0; gpu < matrix->gpu_count; gpu++)
        for (uint32_t other = gpu + 1; other < matrix->gpu_count; other++)
            nv_host_link(host, host->gpus.items[gpu], host->gpus.items[other],
                         nv_smi_cell(matrix, gpu, other)->nvlinks);
    if (pattern->most_in_a_row > 0)
        NV_ASSUME(host, "NV# counts links that run straight between two GPUs%s.",
                  pattern->may_be_switched ? "; NVSwitches would print the same" : "");
    return true;
}

static bool read_matrix(nv_host *host, const nv_smi_matrix *matrix, nv_error *error)
{
    if (matrix->has_more)
        NV_ASSUME(host, "The file holds more than one matrix; this is the first.");
    if (matrix->has_link_rates)
        NV_ASSUME(host, "Unused: the rates of single NVLinks. Each has that of the GPU's model; --set "
                        "gpu0/link3.lane_gbps changes one.");
    nvlink_pattern pattern = find_pattern(matrix);
    if (!choose_card(host, matrix, &pattern, error))
        return false;
    add_pcie_tree(host, matrix);
    return add_nvlinks(host, matrix, &pattern, error);
}

bool nv_host_read_matrix(nv_host *host, const char *text, nv_error *error)
{
    nv_smi_matrix matrix;
    bool ok = nv_smi_matrix_parse(text, host->name, &matrix, error) && read_matrix(host, &matrix, error);
    free(matrix.devices);
    free(matrix.cells);
    return ok;
}
