/* Writes a machine as a SimGrid platform. A small machine gets a route for each pair of GPUs. A large one
 * leaves SimGrid to route by the fewest links. So that it keeps to the best tier, the only routers are then
 * NVSwitches and network switches, and the way through a host, to a NIC's switch or to another GPU, is one
 * route of several links. */
#include "study/export/export.h"

#include "base/map.h"
#include "network/bundle.h"
#include "report/escape.h"
#include "topology/paths/locality.h"

#include <assert.h>
#include <math.h>

enum {
    FULL_ROUTING_GPU_LIMIT = 256
};

/* The links of one tier between two clusters of devices. */
typedef struct {
    uint32_t ends[2]; /* ascending */
    nv_link_kind kind;
    double rate_gbs;
    int64_t delay_ps;
    bool half_duplex, used;
} trunk;

typedef struct {
    const nv_topology *topology;
    nv_paths *paths;
    nv_bundling bundling;
    NV_ARRAY(trunk) trunks;
    nv_map trunk_of;
    nv_map routed; /* the pairs that have a route */
    bool *is_router;
    nv_text routes;
} platform;

/* Folds switches by their wiring alone, whatever their links' rates and routing. */
static nv_bundling fold_switches(const nv_topology *topology)
{
    nv_link_spec plain = {.routing = NV_ROUTING_ADAPTIVE, .reverse_share = 1};
    nv_topology wiring = *topology;
    wiring.parts.links.items =
        nv_copy(topology->parts.links.items, topology->parts.links.count, sizeof(nv_link));
    NV_EACH_STORED_LINK (link, &wiring)
        link->spec = &plain;
    nv_link_conditions conditions = nv_link_conditions_create(&wiring);
    nv_bundling bundling = nv_bundle_links(&conditions, true);
    nv_link_conditions_free(&conditions);
    free(wiring.parts.links.items);
    return bundling;
}

static uint64_t pair_key(const platform *made, nv_tier tier, uint32_t first, uint32_t second)
{
    uint64_t a = made->bundling.cluster[first];
    uint64_t b = made->bundling.cluster[second];
    return (NV_MIN(a, b) * NV_TIER_COUNT + tier) << 32 | NV_MAX(a, b);
}

static void merge_links(platform *made)
{
    const nv_topology *topology = made->topology;
    for (uint32_t index = 0; index < topology->link_count; index++) {
        nv_link link = nv_link_at(topology, index);
        const nv_link_spec *spec = link.spec;
        uint64_t key = pair_key(made, nv_link_tier(spec->kind), link.ends[0], link.ends[1]);
        if (nv_map_get(&made->trunk_of, key) == NV_NONE) {
            uint32_t a = made->bundling.cluster[link.ends[0]];
            uint32_t b = made->bundling.cluster[link.ends[1]];
            nv_map_put(&made->trunk_of, key, made->trunks.count);
            NV_PUSH(made->trunks, (trunk){.ends = {NV_MIN(a, b), NV_MAX(a, b)},
                                          .kind = spec->kind,
                                          .delay_ps = spec->delay_ps,
                                          .half_duplex = spec->half_duplex});
        }
        assert(made->trunks.items);
        trunk *merged = &made->trunks.items[nv_map_get(&made->trunk_of, key)];
        merged->rate_gbs += nv_link_gbs(spec, spec->lanes) * fmin(spec->reverse_share, 1);
        merged->delay_ps = NV_MIN(merged->delay_ps, spec->delay_ps);
    }
}

static void add_trunk_id(nv_text *out, const platform *made, const trunk *merged)
{
    nv_text_add(out, "id=\"%s:", nv_link_kind_name(merged->kind));
    nv_add_markup(out, nv_device_name(made->topology, merged->ends[0]).text);
    nv_text_add(out, "/");
    nv_add_markup(out, nv_device_name(made->topology, merged->ends[1]).text);
    nv_text_add(out, "\"");
}

static void add_hop(platform *made, nv_tier tier, uint32_t from, uint32_t to)
{
    trunk *merged = &made->trunks.items[nv_map_get(&made->trunk_of, pair_key(made, tier, from, to))];
    merged->used = true;
    nv_text_add(&made->routes, "<link_ctn ");
    add_trunk_id(&made->routes, made, merged);
    if (!merged->half_duplex)
        nv_text_add(&made->routes, " direction=\"%s\"",
                    merged->ends[0] == made->bundling.cluster[from] ? "UP" : "DOWN");
    nv_text_add(&made->routes, "/>");
}

/* Begins a route, unless the pair has one. */
static bool open_route(platform *made, uint32_t from, uint32_t to)
{
    uint64_t key = pair_key(made, 0, from, to);
    uint32_t ends[] = {made->bundling.cluster[from], made->bundling.cluster[to]};
    if (ends[0] == ends[1] || nv_map_get(&made->routed, key) != NV_NONE)
        return false;
    nv_map_put(&made->routed, key, 0);
    for (size_t end = 0; end < 2; end++) {
        made->is_router[ends[end]] = nv_device_at(made->topology, ends[end]).kind != NV_DEVICE_GPU;
        nv_text_add(&made->routes, end == 0 ? "    <route src=\"" : "\" dst=\"");
        nv_add_markup(&made->routes, nv_device_name(made->topology, ends[end]).text);
    }
    nv_text_add(&made->routes, "\">");
    return true;
}

/* A route from `gpu` to `to` along the path to `via`, which is `to` or a NIC beside it. */
static void route_along_path(platform *made, uint32_t gpu, uint32_t via, uint32_t to, bool within_host_only)
{
    nv_path_request request = nv_path_between(gpu, via);
    nv_path path;
    nv_error ignored; /* such a pair has no route in SimGrid either */
    if (!nv_paths_find(made->paths, &request, &path, &ignored) ||
        (within_host_only && path.tier != NV_TIER_HOST) || !open_route(made, gpu, to))
        return;
    uint32_t at = gpu;
    for (const nv_leg *leg = path.legs; leg < path.legs + path.leg_count; leg++) {
        while (at != leg->to) {
            uint32_t next =
                nv_legs_step(nv_paths_legs(made->paths), NV_VIEW_WHOLE, leg->tier, at, leg->to).peer;
            add_hop(made, leg->tier, at, next);
            at = next;
        }
    }
    if (via != to)
        add_hop(made, NV_TIER_NETWORK, via, to);
    nv_text_add(&made->routes, "</route>\n");
}

static void route_pairs(platform *made)
{
    const uint32_t *gpus = made->topology->gpus;
    for (uint32_t from = 0; from < made->topology->gpu_count; from++) {
        for (uint32_t to = from + 1; to < made->topology->gpu_count; to++)
            route_along_path(made, gpus[from], gpus[to], gpus[to], false);
    }
}

static void route_gpu(platform *made, uint32_t gpu)
{
    const nv_graph *graph = nv_legs_graph(nv_paths_legs(made->paths));
    const nv_layer *network = &graph->layers[NV_TIER_NETWORK];
    NV_EACH_MEMBER (member, graph, NV_TIER_HOST, gpu)
        if (member > gpu && nv_graph_kind(graph, member) == NV_DEVICE_GPU)
            route_along_path(made, gpu, member, member, true);
    uint32_t nic = nv_nearest_nic(made->paths, gpu);
    if (nic == NV_NONE || nic == gpu)
        return;
    NV_EACH_EDGE (edge, network, nic) {
        /* NICs cabled back to back meet at one of them. */
        bool meets_here = nv_graph_kind(graph, edge->peer) == NV_DEVICE_NIC && nic < edge->peer;
        route_along_path(made, gpu, nic, meets_here ? nic : edge->peer, true);
    }
}

static void route_neighbours(platform *made)
{
    for (uint32_t i = 0; i < made->trunks.count; i++) {
        const uint32_t *ends = made->trunks.items[i].ends;
        nv_tier tier = nv_link_tier(made->trunks.items[i].kind);
        bool at_nic = nv_device_at(made->topology, ends[0]).kind == NV_DEVICE_NIC ||
                      nv_device_at(made->topology, ends[1]).kind == NV_DEVICE_NIC;
        if (tier != NV_TIER_HOST && !at_nic && open_route(made, ends[0], ends[1])) {
            add_hop(made, tier, ends[0], ends[1]);
            nv_text_add(&made->routes, "</route>\n");
        }
    }
    for (uint32_t gpu = 0; gpu < made->topology->gpu_count; gpu++)
        route_gpu(made, made->topology->gpus[gpu]);
}

/* A GPU's delay is paid on its link; that of a device that is crossed, half on each side. */
static double latency_ns(const platform *made, const trunk *merged)
{
    double total_ps = (double)merged->delay_ps;
    for (size_t end = 0; end < 2; end++) {
        nv_device device = nv_device_at(made->topology, merged->ends[end]);
        total_ps += (double)device.spec->latency_ps / (device.kind == NV_DEVICE_GPU ? 1 : 2);
    }
    return total_ps / NV_NS;
}

static void add_resources(nv_text *out, const platform *made)
{
    for (uint32_t index = 0; index < made->topology->device_count; index++) {
        bool is_gpu = nv_device_at(made->topology, index).kind == NV_DEVICE_GPU;
        if (!is_gpu && !made->is_router[index])
            continue;
        nv_text_add(out, "    <%s id=\"", is_gpu ? "host" : "router");
        nv_add_markup(out, nv_device_name(made->topology, index).text);
        nv_text_add(out, "\"%s/>\n", is_gpu ? " speed=\"1Tf\"" : "");
    }
    for (uint32_t i = 0; i < made->trunks.count; i++) {
        const trunk *merged = &made->trunks.items[i];
        if (!merged->used)
            continue;
        nv_text_add(out, "    <link ");
        add_trunk_id(out, made, merged);
        nv_text_add(out, " bandwidth=\"%.9gGBps\" latency=\"%.9gns\" sharing_policy=\"%s\"/>\n",
                    merged->rate_gbs, latency_ns(made, merged),
                    merged->half_duplex ? "SHARED" : "SPLITDUPLEX");
    }
}

void nv_export_simgrid(nv_text *out, const nv_topology *topology)
{
    platform made = {.topology = topology,
                     .paths = nv_paths_create(topology),
                     .bundling = fold_switches(topology),
                     .is_router = NV_NEW(bool, topology->device_count)};
    merge_links(&made);
    bool full = topology->gpu_count <= FULL_ROUTING_GPU_LIMIT;
    if (full)
        route_pairs(&made);
    else
        route_neighbours(&made);
    nv_text_add(out, "<?xml version=\"1.0\"?>\n"
                     "<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n"
                     "<platform version=\"4.1\">\n"
                     "  <config>\n"
                     "    <!-- SimGrid's default network model is TCP's, which these links do not run. -->\n"
                     "    <prop id=\"network/model\" value=\"CM02\"/>\n"
                     "    <prop id=\"network/TCP-gamma\" value=\"0\"/>\n"
                     "    <prop id=\"network/crosstraffic\" value=\"0\"/>\n"
                     "  </config>\n"
                     "  <zone id=\"nvsim/");
    nv_add_markup(out, topology->name);
    nv_text_add(out, "\" routing=\"%s\">\n", full ? "Full" : "DijkstraCache");
    add_resources(out, &made);
    nv_text_add_bytes(out, nv_text_get(&made.routes), made.routes.length);
    nv_text_add(out, "  </zone>\n</platform>\n");
    nv_text_free(&made.routes);
    free(made.is_router);
    nv_map_free(&made.routed);
    nv_map_free(&made.trunk_of);
    free(made.trunks.items);
    nv_bundling_free(&made.bundling);
    nv_paths_free(made.paths);
}
