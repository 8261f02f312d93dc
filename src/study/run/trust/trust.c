/* Matches a row to the measured cases, and widens its interval for each ingredient that none of them has. */
#include "study/run/trust/trust.h"

#include "study/run/trust/record.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    SAME_SCALE = 2, /* a case stands for up to this many times its GPUs */
    NEAR_SCALE = 4,
    NODE_GPUS = 8,
};

static const double HEALTHY_REPLAY_SHARE = 0.005; /* of a row's time */

const char *const nv_evidence_names[] = {"measured", "near", "predicted", NULL};

static nv_device first_gpu(const nv_topology *topology, const nv_collective *collective)
{
    for (uint32_t rank = 0; rank < collective->rank_count; rank++)
        if (nv_device_at(topology, collective->devices[rank]).kind == NV_DEVICE_GPU)
            return nv_device_at(topology, collective->devices[rank]);
    return nv_device_at(topology, topology->gpus[0]);
}

static nv_machine_kind kind_of(const nv_topology *topology, nv_device gpu, nv_tier tier)
{
    static const char *const tiers[] = {
        [NV_TIER_NVLINK] = "nvlink", [NV_TIER_HOST] = "host", [NV_TIER_NETWORK] = "network"};
    nv_machine_kind kind = {tiers[tier], .transport = tier == NV_TIER_NETWORK
                                                          ? nv_transport_names[topology->nccl.transport]
                                                          : ""};
    uint32_t first = tier == NV_TIER_HOST ? gpu.nvlink_count : 0;
    if (first >= gpu.link_count)
        return kind;
    const nv_link_spec *spec = nv_link_of(topology, gpu, first).spec;
    bool is_nvlink = spec->kind == NV_LINK_NVLINK;
    nv_device_kind peer = nv_peer_kind(topology, gpu, first);
    /* On PCIe the host, and not the GPU's architecture, sets the pace. */
    snprintf(kind.generation, sizeof kind.generation, "%s%s%s %s",
             is_nvlink ? nv_architecture_names[gpu.spec->architecture] : "", is_nvlink ? ", " : "",
             nv_link_kind_name(spec->kind), spec->generation);
    snprintf(kind.build, sizeof kind.build, "%.0f GB/s, %s",
             nv_link_gbs(spec, spec->lanes) * (is_nvlink ? gpu.nvlink_count : 1),
             peer == NV_DEVICE_NVSWITCH || peer == NV_DEVICE_PCIE_SWITCH ? "switched" : "direct");
    return kind;
}

static bool same(const char *one, const char *other)
{
    return strcmp(one, other) == 0;
}

/* What at least one measured case shares with a row. */
typedef struct {
    bool generation, transport, collective, algo, scale, everything;
} coverage;

static coverage find_coverage(const nv_machine_kind *kind, const nv_run_row *row)
{
    char algo[40];
    snprintf(algo, sizeof algo, " %s ", nv_algo_names[row->outcome.algo]);
    coverage found = {0};
    for (const nv_measured_case *each = nv_measured_cases; each->tier; each++) {
        bool tier = same(each->tier, kind->tier), generation = same(each->generation, kind->generation);
        bool transport = same(each->transport, kind->transport), has_algo = strstr(each->algos, algo) != NULL;
        bool collective = same(each->collective, nv_collective_names[row->collective.kind]);
        found.generation |= generation;
        found.transport |= transport;
        found.collective |= collective;
        found.algo |= has_algo;
        found.scale |= tier && row->rank_count <= NEAR_SCALE * each->most_gpus;
        found.everything |= tier && generation && same(each->build, kind->build) && transport && collective &&
                            has_algo && row->rank_count <= SAME_SCALE * each->most_gpus;
    }
    return found;
}

static double spread_of(const char *tier, const nv_run_row *row)
{
    const nv_error_spread *each = nv_error_spreads;
    while (each->tier &&
           !(same(each->tier, tier) && row->size_bytes >= each->least_bytes &&
             row->rank_count > each->above_gpus && row->rank_count <= each->most_gpus &&
             (!each->collective || same(each->collective, nv_collective_names[row->collective.kind]))))
        each++;
    assert(each->tier); /* each tier's last row fits anything */
    return each->spread;
}

/* Even a healthy link replays a packet now and then, so only a larger share of replays counts as a fault. */
static bool has_faults(const nv_row *sim)
{
    for (uint32_t i = 0; i < sim->log.count; i++)
        if (sim->log.items[i].topic != NV_TOPIC_SUMMARY)
            return true;
    return sim->hotspot.slow_link.gbs > 0 ||
           sim->hotspot.replay_ps > HEALTHY_REPLAY_SHARE * (double)sim->time_ps;
}

/* Whether GPUs pass on the packets of others: a mesh with more ranks than a GPU has neighbours, such as a
 * torus. */
static bool forwards_packets(const nv_topology *topology, nv_device gpu, const nv_run_row *row)
{
    return gpu.spec->forwards && row->outcome.tier == NV_TIER_NVLINK && gpu.nvlink_count > 0 &&
           row->rank_count > gpu.nvlink_count + 1 && nv_peer_kind(topology, gpu, 0) == NV_DEVICE_GPU;
}

/* The channels limit NVLS in every node measured, so nothing shows what would limit more of them. */
static bool has_more_nvls_channels(const nv_run_row *row)
{
    return row->outcome.algo == NV_ALGO_NVLS && row->outcome.tier == NV_TIER_NVLINK &&
           row->rank_count <= NODE_GPUS && row->outcome.channels > nv_measured_nvls_channels;
}

nv_trust nv_row_trust(const nv_topology *topology, const nv_run_row *row)
{
    nv_device gpu = first_gpu(topology, &row->collective);
    nv_trust trust = {.machine = kind_of(topology, gpu, row->outcome.tier)};
    coverage found = find_coverage(&trust.machine, row);
    const struct {
        bool is_unmeasured;
        const char *label, *value;
    } ingredients[] = {
        {!found.generation, "the generation ", trust.machine.generation},
        {!found.transport, "the transport ", trust.machine.transport},
        {!found.collective, "the collective ", nv_collective_names[row->collective.kind]},
        {!found.algo, "the algorithm ", nv_algo_names[row->outcome.algo]},
        {!found.scale, "this many GPUs", ""},
        {has_more_nvls_channels(row), "this many NVLS channels in a node", ""},
        {has_faults(&row->sim), "a fabric with faults or retries", ""},
        {row->has_background, "a fabric with background traffic", ""},
        {forwards_packets(topology, gpu, row), "GPUs that forward packets", ""},
        {topology->nccl.ideal, "software that costs nothing", ""},
    };
    double spread = spread_of(trust.machine.tier, row);
    for (size_t i = 0; i < NV_COUNT(ingredients); i++) {
        if (!ingredients[i].is_unmeasured)
            continue;
        size_t used = strlen(trust.unmeasured);
        snprintf(trust.unmeasured + used, sizeof trust.unmeasured - used, "%s%s%s", used > 0 ? "; " : "",
                 ingredients[i].label, ingredients[i].value);
        spread = hypot(spread, nv_unmeasured_spread); /* as independent errors add */
    }
    double grain_doubt = row->sim.doubt.shares[nv_doubt_worst(&row->sim.doubt)];
    spread = hypot(spread, grain_doubt > NV_TOLERATED_DOUBT ? log1p(grain_doubt) : 0);
    spread = hypot(spread, log1p(row->sim.fold_doubt));
    trust.evidence = trust.unmeasured[0] ? NV_EVIDENCE_PREDICTED
                     : found.everything  ? NV_EVIDENCE_MEASURED
                                         : NV_EVIDENCE_NEAR;
    trust.time_low_us = row->time_us * exp(-spread);
    trust.time_high_us = row->time_us * exp(spread);
    return trust;
}
