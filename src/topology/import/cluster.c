/* Chooses the NICs that a job uses, and the network that joins copies of an imported host. */
#include "topology/import/host.h"

#include "base/text/lines.h"
#include "base/text/suggest.h"
#include "hardware/gpudirect.h"

#include <math.h>

/* Slowest first within each kind. */
const char *const nv_import_networks[] = {"edr",  "hdr",  "ndr",  "xdr",  "25g", "50g",
                                          "100g", "200g", "400g", "800g", NULL};
static const double network_gbps[] = {100, 200, 400, 800, 25, 50, 100, 200, 400, 800};
enum {
    FIRST_ETHERNET = 4
};

/* The part just below the CPU on the way up from this one. */
static uint32_t branch_of(const nv_host *host, uint32_t part)
{
    while (host->parts.items[host->parts.items[part].parent].kind != NV_DEVICE_CPU)
        part = host->parts.items[part].parent;
    return part;
}

/* Whether NCCL would use GPUDirect RDMA between the NIC and some GPU. */
static bool is_beside_a_gpu(const nv_host *host, const nv_host_part *nic)
{
    uint32_t branch = branch_of(host, (uint32_t)(nic - host->parts.items));
    for (uint32_t i = 0; i < host->gpus.count; i++) {
        uint32_t other = branch_of(host, host->gpus.items[i]);
        if (other == branch ||
            (host->card->c2c && host->parts.items[other].parent == host->parts.items[branch].parent))
            return true;
    }
    return false;
}

static void leave_out(nv_host_part *nic, nv_strings *names)
{
    nv_strings_add_once(names, nic->label);
    nv_host_drop(nic);
}

/* NCCL prefers the NICs that are nearest to a GPU, and of those the fastest. */
static void keep_best_nics(nv_host *host, nv_strings *left_out)
{
    bool some_beside = false;
    double best_gbps = 0;
    NV_EACH_PART (nic, host, NV_DEVICE_NIC)
        some_beside |= is_beside_a_gpu(host, nic);
    NV_EACH_PART (nic, host, NV_DEVICE_NIC) {
        if (some_beside && !is_beside_a_gpu(host, nic))
            leave_out(nic, left_out);
        else
            best_gbps = fmax(best_gbps, nic->nic_gbps);
    }
    /* A slow NIC still serves a GPU that has no faster one beside it. */
    NV_EACH_PART (nic, host, NV_DEVICE_NIC) {
        bool bettered = !some_beside;
        NV_EACH_PART (other, host, NV_DEVICE_NIC)
            bettered |=
                other->nic_gbps > nic->nic_gbps && branch_of(host, (uint32_t)(other - host->parts.items)) ==
                                                       branch_of(host, (uint32_t)(nic - host->parts.items));
        if (bettered && nic->nic_gbps > 0 && nic->nic_gbps < best_gbps)
            leave_out(nic, left_out);
    }
}

static bool keep_listed_nics(nv_host *host, const char *list, nv_strings *left_out, nv_error *error)
{
    nv_strings names = {0};
    NV_EACH_PART (nic, host, NV_DEVICE_NIC) {
        nv_strings_add_once(&names, nic->label);
        if (!nv_hca_allows(list, nic->label))
            leave_out(nic, left_out);
    }
    char *unknown = nv_hca_unknown(list, &names), *known = nv_strings_join(&names, ", ");
    if (unknown)
        nv_fail(error, NV_BAD_INPUT, "--nics: %s has no NIC called '%.60s'; it has %s", host->name, unknown,
                *known ? known : "none");
    bool ok = !unknown;
    free(unknown);
    free(known);
    nv_strings_free(&names);
    return ok;
}

bool nv_host_choose_nics(nv_host *host, const nv_import_options *options, nv_error *error)
{
    nv_strings left_out = {0};
    bool ok = !options->nics || keep_listed_nics(host, options->nics, &left_out, error);
    if (!options->nics && options->nodes > 0)
        keep_best_nics(host, &left_out);
    char *names = nv_strings_join(&left_out, ", ");
    if (*names)
        NV_ASSUME(host, "Unused, and left out: %s. %s", names,
                  options->nics ? "--nics does not list them."
                                : "NCCL prefers nearer or faster NICs; --nics overrides that.");
    free(names);
    nv_strings_free(&left_out);
    return ok;
}

static bool is_ethernet(const char *nic)
{
    static const char *const prefixes[] = {"roce", "eth", "en", "bond", "mlx5_bond", "rdmap"};
    for (size_t i = 0; i < NV_COUNT(prefixes); i++)
        if (nv_after(nic, prefixes[i]))
            return true;
    return false;
}

/* The slowest generation that carries the NICs' speed or, if none is stated, what fills an x16 slot. */
static uint32_t guess_network(nv_host *host)
{
    double nic_gbps = 0;
    bool ethernet = true;
    NV_EACH_PART (nic, host, NV_DEVICE_NIC) {
        nic_gbps = fmax(nic_gbps, nic->nic_gbps);
        ethernet &= is_ethernet(nic->label);
    }
    double needed_gbps = nic_gbps > 0 ? nic_gbps : 12.5 * (1U << host->card->pcie_generation);
    uint32_t network = ethernet ? FIRST_ETHERNET : 0;
    while (network_gbps[network] < fmin(needed_gbps, 800))
        network++;
    NV_ASSUME(host, "The network is %s, going by the NICs' names and %s; --network overrides that.",
              nv_import_networks[network], nic_gbps > 0 ? "speed" : "the GPUs' PCIe generation");
    return network;
}

static bool check_alike(const nv_host *host, uint32_t nodes, nv_error *error)
{
    uint32_t nics[NV_MAX_IMPORT_GPUS] = {0};
    NV_EACH_PART (nic, host, NV_DEVICE_NIC)
        nics[nic->node]++;
    for (uint32_t node = 0; node < host->node_count; node++) {
        if (nics[node] == 0)
            return nv_fail(error, NV_BAD_INPUT,
                           "%s: --nodes needs a NIC in each host to join them by, and %s", host->name,
                           nv_host_count(host, NV_DEVICE_NIC) > 0 ? "one of the file's hosts has none"
                                                                  : "there is none");
        if (nics[node] != nics[0])
            return nv_fail(error, NV_BAD_INPUT,
                           "%s: its hosts have %u and %u NICs, so their rails would not match; choose the "
                           "same ones with --nics",
                           host->name, nics[0], nics[node]);
    }
    return nodes % NV_MAX(host->node_count, 1) == 0 ||
           nv_fail(error, NV_BAD_INPUT,
                   "--nodes: %s holds %u hosts of one NVLink domain, which "
                   "is copied whole; give a multiple of %u",
                   host->name, host->node_count, host->node_count);
}

bool nv_host_plan_cluster(nv_host *host, const nv_import_options *options, nv_error *error)
{
    uint32_t network = 0;
    if (!check_alike(host, options->nodes, error))
        return false;
    if (!options->network)
        network = guess_network(host);
    else if (!nv_parse_choice(options->network, "network", nv_import_networks, &network, error))
        return nv_fail_in(error, "--network");
    host->cluster_nodes = options->nodes;
    host->network = nv_import_networks[network];
    host->network_kind = network < FIRST_ETHERNET ? "infiniband" : "ethernet";
    NV_ASSUME(host, "The hosts are alike, on a non-blocking leaf-spine network with a rail for each NIC.");
    NV_EACH_PART (nic, host, NV_DEVICE_NIC)
        if (!is_beside_a_gpu(host, nic))
            NV_ASSUME(host, "NCCL reaches a NIC that shares no PCIe switch with a GPU through host memory, "
                            "unless NCCL_NET_GDR_LEVEL says otherwise; give that with --env.");
    return true;
}
