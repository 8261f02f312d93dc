/* Gives each device of a host its nearest NIC, memory and GPU, and numbers the host's rails. */
#include "topology/paths/locality.h"

#include <math.h>

typedef struct {
    nv_legs *legs;
    const nv_graph *graph;
    nv_locality *localities;
    bool *holds_storage;                    /* by network */
    uint32_t *takers;                       /* by device: how many have chosen it in this round */
    uint32_t first;                         /* device of the host */
    nv_indices kinds[NV_DEVICE_KIND_COUNT]; /* the host's devices */
} survey;

/* Lower is better, field by field. */
typedef struct {
    bool avoided;
    uint32_t hops;
    double slowness; /* the rate, negated */
    uint32_t takers;
} remoteness;

static remoteness remoteness_of(const survey *host, uint32_t from, uint32_t to)
{
    nv_span span = nv_legs_measure(host->legs, NV_VIEW_WHOLE, NV_TIER_HOST, from, to);
    double port_gbs = nv_graph_out_gbs(host->graph, NV_VIEW_WHOLE, NV_TIER_NETWORK, to);
    /* Clusters keep NCCL off the storage network, however near its NICs are, as NCCL_IB_HCA does. */
    bool avoided = nv_graph_kind(host->graph, from) == NV_DEVICE_GPU &&
                   (host->holds_storage[nv_graph_component(host->graph, NV_TIER_NETWORK, to)] ||
                    nv_device_at(host->graph->topology, to).unlisted);
    return (remoteness){avoided, span.hops, -(port_gbs > 0 ? fmin(port_gbs, span.rate_gbs) : span.rate_gbs),
                        host->takers[to]};
}

static bool is_nearer(remoteness a, remoteness b)
{
    if (a.avoided != b.avoided)
        return b.avoided;
    if (a.hops != b.hops)
        return a.hops < b.hops;
    return a.slowness != b.slowness ? a.slowness < b.slowness : a.takers < b.takers;
}

/* The nearest device of a kind, or NV_NONE. Equally near ones are handed out in turn. */
static uint32_t take_nearest(survey *host, uint32_t from, nv_device_kind kind)
{
    uint32_t nearest = NV_NONE;
    remoteness best = {.avoided = true, .hops = NV_NONE, .slowness = -INFINITY};
    for (uint32_t i = 0; i < host->kinds[kind].count; i++) {
        remoteness offer = remoteness_of(host, from, host->kinds[kind].items[i]);
        if (is_nearer(offer, best)) {
            best = offer;
            nearest = host->kinds[kind].items[i];
        }
    }
    if (nearest != NV_NONE)
        host->takers[nearest]++;
    return nearest;
}

static void start_round(survey *host)
{
    NV_EACH_MEMBER (member, host->graph, NV_TIER_HOST, host->first)
        host->takers[member] = 0;
}

static void place_device(survey *host, uint32_t device, nv_device_kind kind)
{
    nv_locality *self = &host->localities[device];
    bool has_port = nv_graph_has(host->graph, NV_TIER_NETWORK, device);
    self->nic = has_port ? device : take_nearest(host, device, NV_DEVICE_NIC);
    self->memory = take_nearest(host, device, NV_DEVICE_MEMORY);
    if (self->memory == NV_NONE)
        self->memory = take_nearest(host, device, NV_DEVICE_CPU);
    self->gpu = kind == NV_DEVICE_GPU ? device : take_nearest(host, device, NV_DEVICE_GPU);
    if (kind == NV_DEVICE_GPU && self->nic != NV_NONE && !has_port) {
        self->turn = host->takers[self->nic] - 1;
        uint32_t *first = &host->localities[self->nic].gpu;
        if (self->turn > 0 &&
            remoteness_of(host, device, self->nic).hops < remoteness_of(host, *first, self->nic).hops) {
            host->localities[*first].turn = self->turn;
            self->turn = 0;
        }
        if (self->turn == 0)
            *first = device;
    }
}

/* Gives a rail to each NIC that serves a GPU: one that a GPU chose, or one as near to a GPU as the NIC that
 * it chose. Storage NICs are therefore left out. */
static void number_rails(survey *host)
{
    uint32_t rail_count = 0;
    start_round(host);
    for (uint32_t i = 0; i < host->kinds[NV_DEVICE_NIC].count; i++) {
        uint32_t nic = host->kinds[NV_DEVICE_NIC].items[i];
        nv_locality *self = &host->localities[nic];
        self->nic = nic;
        if (self->gpu == NV_NONE) {
            uint32_t gpu = take_nearest(host, nic, NV_DEVICE_GPU);
            if (gpu == NV_NONE ||
                is_nearer(remoteness_of(host, gpu, host->localities[gpu].nic), remoteness_of(host, gpu, nic)))
                continue;
            self->gpu = gpu;
        }
        self->rail = rail_count++;
    }
}

static void survey_host(survey *host)
{
    static const nv_device_kind ends[] = {NV_DEVICE_GPU, NV_DEVICE_MEMORY, NV_DEVICE_CPU, NV_DEVICE_STORAGE};
    for (nv_device_kind kind = 0; kind < NV_DEVICE_KIND_COUNT; kind++)
        host->kinds[kind].count = 0;
    NV_EACH_MEMBER (member, host->graph, NV_TIER_HOST, host->first) {
        nv_device_kind kind = nv_graph_kind(host->graph, member);
        host->localities[member] = (nv_locality){NV_NONE, NV_NONE, NV_NONE, NV_NONE, NV_NONE};
        if (kind != NV_DEVICE_NIC || nv_graph_has(host->graph, NV_TIER_NETWORK, member))
            NV_PUSH(host->kinds[kind], member);
    }
    for (size_t end = 0; end < NV_COUNT(ends); end++) {
        start_round(host);
        for (uint32_t i = 0; i < host->kinds[ends[end]].count; i++)
            place_device(host, host->kinds[ends[end]].items[i], ends[end]);
    }
    number_rails(host);
}

/* A storage server is a host with a drive and no GPU. */
static void mark_storage_networks(survey *host)
{
    bool has[NV_DEVICE_KIND_COUNT] = {0};
    NV_EACH_MEMBER (member, host->graph, NV_TIER_HOST, host->first)
        has[nv_graph_kind(host->graph, member)] = true;
    NV_EACH_MEMBER (member, host->graph, NV_TIER_HOST, host->first)
        host->holds_storage[nv_graph_component(host->graph, NV_TIER_NETWORK, member)] |=
            has[NV_DEVICE_STORAGE] && !has[NV_DEVICE_GPU];
}

static void for_each_host(survey *host, void (*visit)(survey *))
{
    const nv_graph *graph = host->graph;
    for (host->first = 0; host->first < graph->topology->device_count; host->first++)
        if (graph->twins.devices[host->first].twin == host->first &&
            nv_graph_component(graph, NV_TIER_HOST, host->first) == host->first)
            visit(host);
}

nv_locality *nv_find_localities(nv_legs *legs)
{
    const nv_graph *graph = nv_legs_graph(legs);
    uint32_t device_count = graph->topology->device_count;
    survey host = {.legs = legs,
                   .graph = graph,
                   .localities = NV_NEW(nv_locality, device_count),
                   .holds_storage = NV_NEW(bool, device_count),
                   .takers = NV_NEW(uint32_t, device_count)};
    for_each_host(&host, mark_storage_networks);
    for_each_host(&host, survey_host);
    for (nv_device_kind kind = 0; kind < NV_DEVICE_KIND_COUNT; kind++)
        free(host.kinds[kind].items);
    free(host.holds_storage);
    free(host.takers);
    return host.localities;
}
