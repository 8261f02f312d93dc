/* Builds up an imported host, taking from a shipped board the NVLinks that its file does not show. */
#include "topology/import/host.h"

#include "topology/topology.h"

#include <stdio.h>

uint32_t nv_host_add(nv_host *host, nv_device_kind kind, uint32_t parent, const char *label)
{
    nv_host_part part = {.kind = kind, .parent = parent, .node = kind == NV_DEVICE_NVSWITCH ? NV_NONE : 0};
    snprintf(part.label, sizeof part.label, "%s", label);
    NV_PUSH(host->parts, part);
    return host->parts.count - 1;
}

uint32_t nv_host_count(const nv_host *host, nv_device_kind kind)
{
    uint32_t count = 0;
    NV_EACH_PART (part, host, kind)
        count++;
    return count;
}

void nv_host_link(nv_host *host, uint32_t part, uint32_t other, uint32_t count)
{
    for (uint32_t i = 0; i < host->nvlinks.count; i++) {
        if (host->nvlinks.items[i].ends[0] == part && host->nvlinks.items[i].ends[1] == other) {
            host->nvlinks.items[i].count += count;
            return;
        }
    }
    if (count > 0)
        NV_PUSH(host->nvlinks, (nv_host_nvlinks){{part, other}, count});
}

void nv_host_join_sockets(nv_host *host, uint32_t last_numa)
{
    for (uint32_t node = 0; node < host->node_count && !host->card->c2c; node++) {
        uint32_t count = 0, sockets[] = {NV_NONE, NV_NONE};
        NV_EACH_PART (cpu, host, NV_DEVICE_CPU)
            count += cpu->node == node;
        if (count <= 2)
            continue;
        NV_ASSUME(host,
                  "The %u NUMA nodes that have devices are parts of two sockets, split by their numbers.",
                  count);
        NV_EACH_PART (cpu, host, NV_DEVICE_CPU) {
            uint32_t index = (uint32_t)(cpu - host->parts.items),
                     *socket = &sockets[cpu->numa > last_numa / 2];
            if (cpu->node == node && *socket == NV_NONE)
                *socket = index;
            if (cpu->node != node || *socket == index)
                continue;
            for (uint32_t i = 0; i < host->parts.count; i++)
                if (host->parts.items[i].parent == index)
                    host->parts.items[i].parent = *socket;
            nv_host_drop(cpu);
        }
    }
}

static bool has_switches(const nv_topology *board)
{
    nv_device gpu = nv_device_at(board, board->gpus[0]);
    return nv_peer_kind(board, gpu, 0) == NV_DEVICE_NVSWITCH;
}

/* The card's smallest board that has switches and room for the host's GPUs or, unless `switched`, has just
 * that many GPUs. `*board` is NULL if there is none. */
static bool load_board(const nv_host *host, bool switched, nv_topology **board, nv_error *error)
{
    for (size_t i = 0; i < NV_COUNT(host->card->boards) && host->card->boards[i]; i++) {
        *board = nv_topology_load(host->card->boards[i], NULL, error);
        if (!*board)
            return false;
        if (switched ? has_switches(*board) && (*board)->gpu_count >= host->gpus.count
                     : (*board)->gpu_count == host->gpus.count)
            return true;
        nv_topology_free(*board);
    }
    *board = NULL;
    return true;
}

/* Marks `total` of a GPU's links, taking one to each of its peers in turn. */
static void keep_links(const nv_topology *board, uint32_t gpu, uint32_t total, bool *kept)
{
    nv_device device = nv_device_at(board, gpu);
    for (uint32_t round = 0; round < device.nvlink_count; round++) {
        for (uint32_t port = 0; port < device.nvlink_count && total > 0; port++) {
            uint32_t peer = nv_device_peer(board, device, port), earlier = 0;
            for (uint32_t other = 0; other < port; other++)
                earlier += nv_device_peer(board, device, other) == peer;
            if (earlier == round) {
                kept[nv_device_link(device, port)] = true;
                total--;
            }
        }
    }
}

/* Copies the NVLinks of the board's first GPUs, and the switches and trunks that they reach. */
static void copy_wiring(nv_host *host, const nv_topology *board, const uint32_t *totals)
{
    bool *kept = NV_NEW(bool, board->link_count);
    uint32_t *parts = NV_NEW(uint32_t, board->device_count);
    for (uint32_t gpu = 0; gpu < host->gpus.count; gpu++)
        keep_links(board, board->gpus[gpu], totals ? totals[gpu] : host->card->nvlinks, kept);
    for (uint32_t i = 0; i < board->device_count; i++) {
        nv_device device = nv_device_at(board, i);
        parts[i] = device.kind == NV_DEVICE_GPU && device.number < host->gpus.count
                       ? host->gpus.items[device.number]
                       : NV_NONE;
        for (uint32_t port = 0; port < device.nvlink_count; port++)
            if (device.kind == NV_DEVICE_NVSWITCH && parts[i] == NV_NONE &&
                kept[nv_device_link(device, port)])
                parts[i] = nv_host_add(host, NV_DEVICE_NVSWITCH, NV_NONE, "");
    }
    for (uint32_t i = 0; i < board->link_count; i++) {
        nv_link wire = nv_link_at(board, i);
        bool is_trunk = nv_device_at(board, wire.ends[0]).kind == NV_DEVICE_NVSWITCH &&
                        nv_device_at(board, wire.ends[1]).kind == NV_DEVICE_NVSWITCH;
        if ((kept[i] || is_trunk) && parts[wire.ends[0]] != NV_NONE && parts[wire.ends[1]] != NV_NONE)
            nv_host_link(host, NV_MIN(parts[wire.ends[0]], parts[wire.ends[1]]),
                         NV_MAX(parts[wire.ends[0]], parts[wire.ends[1]]), 1);
    }
    free(parts);
    free(kept);
}

bool nv_host_wire_switches(nv_host *host, const uint32_t *totals, nv_error *error)
{
    nv_topology *board = NULL;
    if (!load_board(host, true, &board, error))
        return false;
    if (!board)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: these %u GPUs are behind NVSwitches, and nvsim knows no such board for %s; check "
                       "--gpu, or write the topology by hand",
                       host->name, host->gpus.count, host->card->name);
    copy_wiring(host, board, totals);
    NV_ASSUME(host, "The file does not show the NVSwitches; each GPU's links are spread over those of %s.",
              board->name);
    for (uint32_t gpu = 0; gpu < host->gpus.count; gpu++)
        if (totals[gpu] > 0 && totals[gpu] < host->card->nvlinks)
            NV_ASSUME(host, "gpu%u shows %u of the %u NVLinks of %s; the others are down, and left out.", gpu,
                      totals[gpu], host->card->nvlinks, host->card->name);
    nv_topology_free(board);
    return true;
}

bool nv_host_wire_standard(nv_host *host, nv_error *error)
{
    nv_topology *board = NULL;
    if (!load_board(host, false, &board, error))
        return false;
    if (!board) {
        NV_ASSUME(host,
                  "The file says nothing of NVLink, and there is none; `nvidia-smi topo -m` would tell.");
        return true;
    }
    copy_wiring(host, board, NULL);
    NV_ASSUME(host, "The file says nothing of NVLink; it is wired as in %s. `nvidia-smi topo -m` would tell.",
              board->name);
    nv_topology_free(board);
    return true;
}
