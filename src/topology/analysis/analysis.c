/* Counts a machine's parts, sums the rate of each tier, and classes pairs of GPUs by their paths. */
#include "topology/analysis/analysis.h"

#include "topology/paths/locality.h"

#include <math.h>
#include <string.h>

/* The paths followed for the hop counts. It covers every pair of up to 512 GPUs. */
enum {
    PAIR_BUDGET = 512 * 512
};

static double edge_gbs(const nv_layer *layer, uint32_t device, nv_link_kind kind)
{
    double rate_gbs = 0;
    NV_EACH_EDGE (edge, layer, device)
        rate_gbs += edge->kind == kind ? edge->out_gbs[NV_VIEW_WHOLE] : 0;
    return rate_gbs;
}

static bool are_alike(const nv_link_spec *a, const nv_link_spec *b)
{
    return a == b || (a->kind == b->kind && strcmp(a->generation, b->generation) == 0 &&
                      a->lanes == b->lanes && nv_link_gbs(a, a->lanes) == nv_link_gbs(b, b->lanes) &&
                      a->medium == b->medium && a->links_per_cable == b->links_per_cable);
}

static void classify_link(const nv_topology *topology, const nv_link *link, nv_analysis *analysis)
{
    nv_device_kind first = nv_device_at(topology, link->ends[0]).kind;
    nv_device_kind second = nv_device_at(topology, link->ends[1]).kind;
    nv_link_class own = {
        .spec = link->spec, .ends = {NV_MIN(first, second), NV_MAX(first, second)}, .count = 1};
    for (uint32_t i = analysis->link_classes.count; i-- > 0;) {
        nv_link_class *known = &analysis->link_classes.items[i];
        if (known->ends[0] == own.ends[0] && known->ends[1] == own.ends[1] &&
            are_alike(known->spec, own.spec)) {
            known->count++;
            return;
        }
    }
    NV_PUSH(analysis->link_classes, own);
}

static void count_links(const nv_topology *topology, nv_analysis *analysis)
{
    for (nv_link_kind kind = 0; kind < NV_LINK_KIND_COUNT; kind++) {
        for (uint32_t index = 0; index < topology->link_count; index++) {
            nv_link link = nv_link_at(topology, index);
            if (link.spec->kind == kind) {
                analysis->links[kind]++;
                classify_link(topology, &link, analysis);
            }
        }
    }
    for (uint32_t i = 0; i < analysis->link_classes.count; i++) {
        nv_link_class *class = &analysis->link_classes.items[i];
        if (class->spec->medium != NV_MEDIUM_BOARD)
            class->cables = (class->count + class->spec->links_per_cable - 1) / class->spec->links_per_cable;
        analysis->cables += class->cables;
    }
}

static bool is_coherent(const nv_layer *hosts, uint32_t device)
{
    NV_EACH_EDGE (edge, hosts, device) {
        if (edge->kind == NV_LINK_C2C ||
            (edge->kind == NV_LINK_MEMORY && edge_gbs(hosts, edge->peer, NV_LINK_C2C) > 0))
            return true;
    }
    return false;
}

static void count_devices(const nv_graph *graph, nv_analysis *analysis)
{
    const nv_topology *topology = graph->topology;
    const nv_layer *nvlinks = &graph->layers[NV_TIER_NVLINK];
    uint32_t *domain_gpus = NV_NEW(uint32_t, topology->device_count);
    analysis->gpu_nvlink_gbs = INFINITY;
    for (uint32_t index = 0; index < topology->device_count; index++) {
        nv_device device = nv_device_at(topology, index);
        analysis->devices[device.kind]++;
        if ((device.kind == NV_DEVICE_MEMORY || device.kind == NV_DEVICE_CPU) &&
            is_coherent(&graph->layers[NV_TIER_HOST], index))
            analysis->coherent_memory_gb += device.spec->memory_gb;
        if (device.kind != NV_DEVICE_GPU)
            continue;
        analysis->gpu_memory_gb += device.spec->memory_gb;
        analysis->gpu_nvlink_gbs = fmin(analysis->gpu_nvlink_gbs, edge_gbs(nvlinks, index, NV_LINK_NVLINK));
        if (nv_graph_has(graph, NV_TIER_NVLINK, index)) {
            uint32_t gpus = ++domain_gpus[nv_graph_component(graph, NV_TIER_NVLINK, index)];
            analysis->nvlink_domains += gpus == 1;
            analysis->largest_domain_gpus = NV_MAX(analysis->largest_domain_gpus, gpus);
        }
    }
    free(domain_gpus);
}

static void add_tier(const nv_topology *topology, nv_link_kind kind, bool uplink, double total_gbs,
                     nv_analysis *analysis)
{
    if (total_gbs > 0)
        NV_PUSH(analysis->tiers, (nv_tier_rate){kind, uplink, total_gbs / topology->gpu_count,
                                                total_gbs / NV_MAX(topology->node_count, 1)});
}

/* Sums the links of the switches that GPUs or their NICs are cabled to, towards switches that none is. */
static double uplink_gbs(const nv_graph *graph, nv_link_kind kind, const bool *serves_gpu)
{
    const nv_layer *layer = &graph->layers[nv_link_tier(kind)];
    uint32_t device_count = graph->topology->device_count;
    bool *first_level = NV_NEW(bool, device_count);
    double total_gbs = 0;
    for (uint32_t device = 0; device < device_count; device++) {
        NV_EACH_EDGE (edge, layer, device)
            first_level[device] |= serves_gpu[edge->peer] && nv_device_forwards(nv_graph_kind(graph, device));
    }
    for (uint32_t device = 0; device < device_count; device++) {
        NV_EACH_EDGE (edge, layer, device) {
            if (first_level[device] && edge->kind == kind &&
                nv_device_forwards(nv_graph_kind(graph, edge->peer)) && !first_level[edge->peer])
                total_gbs += edge->out_gbs[NV_VIEW_WHOLE];
        }
    }
    free(first_level);
    return total_gbs;
}

/* The links that count are those of the GPUs and, on a network, of the NICs that serve them. */
static void rate_tiers(nv_paths *paths, const nv_graph *graph, nv_analysis *analysis)
{
    static const nv_link_kind kinds[] = {NV_LINK_NVLINK, NV_LINK_C2C, NV_LINK_PCIE, NV_LINK_INFINIBAND,
                                         NV_LINK_ETHERNET};
    const nv_topology *topology = graph->topology;
    bool *serves_gpu = NV_NEW(bool, topology->device_count);
    for (uint32_t device = 0; device < topology->device_count; device++)
        serves_gpu[device] = nv_device_at(topology, device).kind == NV_DEVICE_GPU ||
                             nv_locality_of(paths, device).rail != NV_NONE;
    for (const nv_link_kind *kind = kinds; kind < kinds + NV_COUNT(kinds); kind++) {
        nv_tier tier = nv_link_tier(*kind);
        double total_gbs = 0;
        for (uint32_t device = 0; device < topology->device_count; device++) {
            if (serves_gpu[device] &&
                (tier == NV_TIER_NETWORK || nv_device_at(topology, device).kind == NV_DEVICE_GPU))
                total_gbs += edge_gbs(&graph->layers[tier], device, *kind);
        }
        add_tier(topology, *kind, false, total_gbs, analysis);
        if (tier != NV_TIER_HOST)
            add_tier(topology, *kind, true, uplink_gbs(graph, *kind, serves_gpu), analysis);
    }
    free(serves_gpu);
}

static nv_pair_class describe_pair(nv_legs *legs, const nv_path *path, uint32_t to)
{
    nv_pair_class pair = {.tier = path->tier,
                          .hops = path->hops,
                          .rate_gbs = path->rate_gbs,
                          .latency_ps = path->latency_ps,
                          .example = {path->from, to}};
    nv_place from = path->from;
    for (const nv_leg *leg = path->legs; leg < path->legs + path->leg_count; from = leg++->to) {
        if (leg->tier != NV_TIER_HOST)
            pair.switches += nv_legs_measure(legs, NV_VIEW_USABLE, leg->tier, from, leg->to).hops - 1;
        pair.relays += leg->to != to && nv_graph_kind(nv_legs_graph(legs), leg->to) == NV_DEVICE_GPU;
    }
    return pair;
}

static int compare_pairs(const void *left, const void *right)
{
    const nv_pair_class *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->tier, b->tier), NV_COMPARE(a->hops, b->hops),
                       NV_COMPARE(a->switches, b->switches), NV_COMPARE(a->relays, b->relays));
}

static void tally_pair(nv_pair_class pair, nv_analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->pair_classes.count; i++) {
        nv_pair_class *known = &analysis->pair_classes.items[i];
        if (compare_pairs(known, &pair) == 0) {
            known->share++;
            known->rate_gbs = fmin(known->rate_gbs, pair.rate_gbs);
            known->latency_ps = NV_MAX(known->latency_ps, pair.latency_ps);
            return;
        }
    }
    pair.share = 1;
    NV_PUSH(analysis->pair_classes, pair);
}

static bool classify_pairs(nv_paths *paths, nv_analysis *analysis, nv_error *error)
{
    const nv_topology *topology = nv_paths_topology(paths);
    uint32_t count = topology->gpu_count;
    analysis->senders = NV_MIN(count, NV_MAX(PAIR_BUDGET / count, 1));
    uint32_t stride = count / analysis->senders;
    for (uint32_t sender = 0; sender < analysis->senders; sender++) {
        uint32_t from = topology->gpus[(uint64_t)sender * count / analysis->senders + sender % stride];
        for (const uint32_t *to = topology->gpus; to < topology->gpus + count; to++) {
            nv_path_request request = nv_path_between(from, *to);
            nv_path path;
            if (!nv_paths_find(paths, &request, &path, error))
                return false;
            if (from != *to)
                tally_pair(describe_pair(nv_paths_legs(paths), &path, *to), analysis);
        }
    }
    for (uint32_t i = 0; i < analysis->pair_classes.count; i++)
        analysis->pair_classes.items[i].share /= (double)analysis->senders * (count - 1);
    if (analysis->pair_classes.count > 0)
        qsort(analysis->pair_classes.items, analysis->pair_classes.count, sizeof(nv_pair_class),
              compare_pairs);
    return true;
}

bool nv_analyse(nv_paths *paths, nv_analysis *analysis, nv_error *error)
{
    const nv_graph *graph = nv_legs_graph(nv_paths_legs(paths));
    *analysis = (nv_analysis){.bisection = nv_find_bisection(paths, false),
                              .bisection_through_cpus = nv_find_bisection(paths, true)};
    count_devices(graph, analysis);
    count_links(graph->topology, analysis);
    rate_tiers(paths, graph, analysis);
    if (classify_pairs(paths, analysis, error))
        return true;
    nv_analysis_free(analysis);
    return false;
}

void nv_analysis_free(nv_analysis *analysis)
{
    free(analysis->tiers.items);
    free(analysis->link_classes.items);
    free(analysis->pair_classes.items);
    *analysis = (nv_analysis){0};
}
