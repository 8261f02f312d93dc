/* Joins legs into paths, trying NVLink, the host and the network in turn. */
#include "topology/paths/path.h"

#include "base/limits.h"
#include "topology/paths/host.h"
#include "topology/paths/relays.h"
#include "topology/paths/state.h"

#include <math.h>

/* A path being made. */
typedef struct {
    nv_paths *paths;
    const nv_path_request *request;
    nv_view view;
    nv_path *path;
    uint32_t lacks_memory; /* a GPU that needed host memory and has none, or NV_NONE */
    bool is_particular;    /* a choice depended on the network, or on which devices these are */
} path_builder;

/* A device, or the first switch of a group. */
static nv_device device_at(const nv_paths *paths, nv_place place)
{
    return nv_device_at(paths->graph.topology, nv_graph_first(&paths->graph, place));
}

static nv_name name_at(const nv_paths *paths, nv_place place)
{
    return nv_device_name(paths->graph.topology, nv_graph_first(&paths->graph, place));
}

static bool is_kind(const path_builder *build, nv_place place, nv_device_kind kind)
{
    return nv_graph_kind(&build->paths->graph, place) == kind;
}

static bool same_component(const path_builder *build, nv_tier tier, uint32_t first, uint32_t second)
{
    const nv_graph *graph = &build->paths->graph;
    return nv_graph_component(graph, tier, first) == nv_graph_component(graph, tier, second);
}

static nv_place position(const path_builder *build)
{
    const nv_path *path = build->path;
    return path->leg_count > 0 ? path->legs[path->leg_count - 1].to : path->from;
}

static void restart(path_builder *build)
{
    nv_path *path = build->path;
    path->from = build->request->from;
    path->leg_count = path->hops = 0;
    path->tier = NV_TIER_NVLINK;
    path->distance = NV_DISTANCE_LOC;
    path->through_memory = false;
    path->rate_gbs = INFINITY;
    path->latency_ps = device_at(build->paths, path->from).spec->latency_ps;
}

/* Adds one leg, unless the path is there already. */
static bool add_leg(path_builder *build, nv_tier tier, nv_place to)
{
    nv_path *path = build->path;
    if (position(build) == to)
        return true;
    if (to == NV_NONE || path->leg_count == NV_MAX_LEGS)
        return false;
    nv_span span = nv_legs_measure(build->paths->legs, build->view, tier, position(build), to);
    build->is_particular |= tier == NV_TIER_NETWORK && span.hops == NV_NONE;
    if (span.hops == NV_NONE)
        return false;
    path->legs[path->leg_count++] = (nv_leg){.to = to, .tier = tier};
    path->tier = NV_MAX(path->tier, tier);
    path->hops += span.hops;
    path->rate_gbs = fmin(path->rate_gbs, span.rate_gbs);
    path->latency_ps += span.latency_ps + device_at(build->paths, to).spec->latency_ps;
    return true;
}

/* Adds one NVLink leg, or as many as relaying takes. */
static bool add_nvlink_legs(path_builder *build, nv_place to)
{
    nv_paths *paths = build->paths;
    while (!add_leg(build, NV_TIER_NVLINK, to)) {
        nv_place from = position(build);
        if (to == NV_NONE || !is_kind(build, from, NV_DEVICE_GPU) || !is_kind(build, to, NV_DEVICE_GPU) ||
            !same_component(build, NV_TIER_NVLINK, from, to))
            return false;
        build->is_particular = true;
        uint32_t relay = nv_relays_next(&paths->relays[build->view], paths->legs, build->view, from, to);
        if (!add_leg(build, NV_TIER_NVLINK, relay))
            return false;
    }
    return true;
}

static nv_host_way way_between(const path_builder *build, uint32_t from, uint32_t to)
{
    const nv_path_request *request = build->request;
    bool storage =
        is_kind(build, request->from, NV_DEVICE_STORAGE) || is_kind(build, request->to, NV_DEVICE_STORAGE);
    return nv_host_way_between(build->paths, request->sender, storage, from, to);
}

/* Adds the legs inside one host. */
static bool add_host_legs(path_builder *build, uint32_t to)
{
    uint32_t from = position(build);
    if (to == NV_NONE || !same_component(build, NV_TIER_HOST, from, to))
        return false;
    nv_host_way way = way_between(build, from, to);
    build->path->distance = NV_MAX(build->path->distance, way.distance);
    build->path->through_memory |= way.through_memory;
    if (way.through_memory && way.stop == NV_NONE)
        build->lacks_memory = is_kind(build, from, NV_DEVICE_GPU) ? from : to;
    return (!(way.through_memory || way.stop != NV_NONE) || add_leg(build, NV_TIER_HOST, way.stop)) &&
           add_leg(build, NV_TIER_HOST, to);
}

/* Whether the request is NCCL's, between two GPUs that may not meet in host memory. */
static bool lacks_shm(const path_builder *build)
{
    const nv_path_request *request = build->request;
    return !build->paths->graph.topology->gpudirect.shm && request->sender != NV_SENDER_COPY &&
           is_kind(build, request->from, NV_DEVICE_GPU) && is_kind(build, request->to, NV_DEVICE_GPU) &&
           way_between(build, request->from, request->to).through_memory;
}

static bool over_nvlink(path_builder *build)
{
    return !build->request->host_only && add_nvlink_legs(build, build->request->to);
}

static bool within_host(path_builder *build)
{
    return !lacks_shm(build) && add_host_legs(build, build->request->to);
}

/* The nearest GPU or, if that one has no NVLink, the first of its host that has. */
static uint32_t gpu_on_nvlink(const path_builder *build, uint32_t device)
{
    const nv_graph *graph = &build->paths->graph;
    uint32_t nearest = nv_locality_of(build->paths, device).gpu;
    if (nearest != NV_NONE && !nv_graph_has(graph, NV_TIER_NVLINK, nearest))
        NV_EACH_MEMBER (member, graph, NV_TIER_HOST, device)
            if (is_kind(build, member, NV_DEVICE_GPU) && nv_graph_has(graph, NV_TIER_NVLINK, member))
                return member;
    return nearest;
}

/* From one host to another, through a GPU of each. */
static bool through_gpus(path_builder *build)
{
    const nv_path_request *request = build->request;
    return !request->host_only && add_host_legs(build, gpu_on_nvlink(build, request->from)) &&
           add_nvlink_legs(build, gpu_on_nvlink(build, request->to)) && add_host_legs(build, request->to);
}

/* Whether NVLink can address it: a GPU, or the memory of a CPU that has C2C. */
static bool is_coherent(const path_builder *build, uint32_t device)
{
    uint32_t gpu = nv_locality_of(build->paths, device).gpu;
    if (gpu == device || gpu == NV_NONE || is_kind(build, device, NV_DEVICE_STORAGE))
        return gpu == device;
    nv_first_edge edge = nv_legs_step(build->paths->legs, NV_VIEW_WHOLE, NV_TIER_HOST, gpu, device);
    return edge.peer != NV_NONE && edge.kind == NV_LINK_C2C;
}

static bool between_superchips(path_builder *build)
{
    const nv_path_request *request = build->request;
    if (is_kind(build, request->from, NV_DEVICE_GPU) && is_kind(build, request->to, NV_DEVICE_GPU))
        return false;
    return is_coherent(build, request->from) && is_coherent(build, request->to) && through_gpus(build);
}

/* The sender's NIC on the same rail as `to_nic`, or its nearest if its host has no such rail. */
static uint32_t nic_on_rail(const path_builder *build, uint32_t to_nic)
{
    uint32_t from = build->request->from;
    uint32_t rail = nv_locality_of(build->paths, to_nic).rail;
    NV_EACH_MEMBER (member, &build->paths->graph, NV_TIER_HOST, from)
        if (rail != NV_NONE && nv_locality_of(build->paths, member).rail == rail)
            return member;
    return nv_locality_of(build->paths, from).nic;
}

/* The GPU that sends through `nic` under PXN: of those that share it, the destination's counterpart. NV_NONE
 * if NVLink does not reach that GPU in one leg. */
static uint32_t pxn_proxy(const path_builder *build, uint32_t nic)
{
    uint32_t proxy = nv_locality_of(build->paths, nic).gpu;
    uint32_t turn = nv_locality_of(build->paths, build->request->to).turn;
    if (turn > 0 && turn != NV_NONE)
        NV_EACH_MEMBER (member, &build->paths->graph, NV_TIER_HOST, nic)
            if (nv_locality_of(build->paths, member).nic == nic &&
                nv_locality_of(build->paths, member).turn == turn)
                proxy = member;
    bool reached = proxy != NV_NONE &&
                   nv_legs_join(build->paths->legs, build->view, NV_TIER_NVLINK, build->request->from, proxy);
    return reached ? proxy : NV_NONE;
}

/* `proxy` is where the data enters the host of `from_nic`. */
static bool via_nics(path_builder *build, uint32_t proxy, uint32_t from_nic, uint32_t to_nic)
{
    uint32_t to = build->request->to;
    restart(build);
    if (from_nic == NV_NONE || to_nic == NV_NONE || !add_nvlink_legs(build, proxy) ||
        !add_host_legs(build, from_nic) || !add_leg(build, NV_TIER_NETWORK, to_nic))
        return false;
    if (same_component(build, NV_TIER_HOST, to_nic, to))
        return add_host_legs(build, to);
    return add_host_legs(build, nv_locality_of(build->paths, to_nic).gpu) && add_nvlink_legs(build, to);
}

/* The NICs of a device's host or, if it has none, those of the GPUs in its NVLink domain. */
static nv_indices nics_within_reach(const path_builder *build, uint32_t device)
{
    nv_tier tier = nv_locality_of(build->paths, device).nic == NV_NONE ? NV_TIER_NVLINK : NV_TIER_HOST;
    nv_indices nics = {0};
    NV_EACH_MEMBER (member, &build->paths->graph, tier, device) {
        uint32_t nic = nv_locality_of(build->paths, member).nic;
        if (tier == NV_TIER_HOST ? nic == member : nic != NV_NONE)
            NV_PUSH(nics, nic);
    }
    return nics;
}

static uint32_t proxy_for(const path_builder *build, uint32_t nic)
{
    uint32_t from = build->request->from;
    return same_component(build, NV_TIER_HOST, from, nic) ? from : nv_locality_of(build->paths, nic).gpu;
}

/* For when the usual NICs are down or on different networks: the shortest path through any others. The
 * search starts at a different NIC for each sender, to spread them over those that tie. */
static bool via_any_nics(path_builder *build)
{
    nv_indices sources = nics_within_reach(build, build->request->from);
    nv_indices targets = nics_within_reach(build, build->request->to);
    uint32_t offset = device_at(build->paths, build->request->from).number;
    nv_path best = {.hops = NV_NONE};
    build->is_particular = true;
    for (uint32_t i = 0; i < sources.count; i++) {
        uint32_t source = sources.items[(i + offset) % sources.count];
        for (uint32_t j = 0; j < targets.count; j++) {
            uint32_t target = targets.items[(j + offset) % targets.count];
            if (same_component(build, NV_TIER_NETWORK, source, target) &&
                via_nics(build, proxy_for(build, source), source, target) && build->path->hops < best.hops)
                best = *build->path;
        }
    }
    *build->path = best;
    free(sources.items);
    free(targets.items);
    return best.hops != NV_NONE;
}

static bool over_network(path_builder *build)
{
    const nv_path_request *request = build->request;
    uint32_t from = request->from;
    uint32_t from_nic =
        request->from_nic != NV_NONE ? request->from_nic : nv_locality_of(build->paths, from).nic;
    uint32_t to_nic =
        request->to_nic != NV_NONE ? request->to_nic : nv_locality_of(build->paths, request->to).nic;
    if (from_nic == NV_NONE || to_nic == NV_NONE)
        return via_any_nics(build);
    if (request->pxn && !request->host_only && is_kind(build, from, NV_DEVICE_GPU)) {
        uint32_t rail_nic = request->from_nic != NV_NONE ? from_nic : nic_on_rail(build, to_nic);
        uint32_t proxy = pxn_proxy(build, rail_nic);
        if (proxy != NV_NONE && !way_between(build, proxy, rail_nic).through_memory &&
            via_nics(build, proxy, rail_nic, to_nic))
            return true;
    }
    return via_nics(build, proxy_for(build, from_nic), from_nic, to_nic) || via_any_nics(build);
}

/* The kinds of path, best first, each with the name of its links for messages. A path to or from an NVSwitch
 * can only be over NVLink. */
static const struct {
    bool (*find)(path_builder *);
    const char *links;
} strategies[] = {
    {over_nvlink, "NVLink"},
    {within_host, "host"},
    {between_superchips, "NVLink or C2C"},
    {over_network, "network or host"},
    {through_gpus, "NVLink or host"},
};

static bool attempt(path_builder *build, size_t strategy, nv_view view)
{
    build->view = view;
    restart(build);
    return strategies[strategy].find(build);
}

/* Finds a working path no worse than `tier` from `exit` to `entry`, and joins it by NVLink to the request's
 * ends. */
static bool detour_by(path_builder *build, uint32_t exit, uint32_t entry, nv_tier tier)
{
    nv_path_request request = *build->request;
    request.from = exit;
    request.to = entry;
    request.host_only = false;
    nv_path middle;
    path_builder inner = {
        .paths = build->paths, .request = &request, .path = &middle, .lacks_memory = NV_NONE};
    bool found = false;
    for (size_t strategy = 0; !found && strategy < NV_COUNT(strategies); strategy++)
        found = attempt(&inner, strategy, NV_VIEW_USABLE) && middle.tier <= tier;
    restart(build);
    found = found && add_nvlink_legs(build, exit);
    for (uint32_t i = 0; found && i < middle.leg_count; i++)
        found = add_leg(build, middle.legs[i].tier, middle.legs[i].to);
    if (!found)
        return false;
    build->path->distance = middle.distance;
    build->path->through_memory = middle.through_memory;
    return add_nvlink_legs(build, build->request->to);
}

/* A device, and then the other GPUs of its host to which it still has an NVLink leg. */
static nv_indices stand_ins_of(const path_builder *build, uint32_t device)
{
    nv_indices stand_ins = {0};
    NV_PUSH(stand_ins, device);
    NV_EACH_MEMBER (member, &build->paths->graph, NV_TIER_HOST, device)
        if (member != device && is_kind(build, device, NV_DEVICE_GPU) &&
            is_kind(build, member, NV_DEVICE_GPU) &&
            nv_legs_join(build->paths->legs, NV_VIEW_USABLE, NV_TIER_NVLINK, device, member))
            NV_PUSH(stand_ins, member);
    return stand_ins;
}

/* For when the usual kind of path, of `tier`, is broken beyond NVLink: any other that is no worse. */
static bool find_detour(path_builder *build, nv_tier tier)
{
    nv_indices exits = stand_ins_of(build, build->request->from);
    nv_indices entries = stand_ins_of(build, build->request->to);
    bool found = false;
    for (uint32_t i = 0; !found && i < exits.count * entries.count; i++)
        found = detour_by(build, exits.items[i / entries.count], entries.items[i % entries.count], tier);
    free(exits.items);
    free(entries.items);
    return found;
}

static bool fail_unjoined(const path_builder *build, nv_error *error)
{
    const nv_path_request *request = build->request;
    nv_name from = name_at(build->paths, request->from);
    nv_name to = name_at(build->paths, request->to);
    bool from_gpu = is_kind(build, request->from, NV_DEVICE_GPU);
    bool to_gpu = is_kind(build, request->to, NV_DEVICE_GPU);
    if (from_gpu && to_gpu && !request->host_only &&
        same_component(build, NV_TIER_NVLINK, request->from, request->to))
        return nv_fail(error, NV_BAD_INPUT,
                       "%s to %s: a path would take more than %d relays through GPUs; add links or a switch",
                       from.text, to.text, NV_MAX_RELAYS);
    if (lacks_shm(build))
        return nv_fail(error, NV_BAD_INPUT,
                       "%s to %s: with neither peer-to-peer nor shared memory NCCL needs a network, and "
                       "nvsim does not simulate its loopback sockets; add one, or turn gpudirect.shm on",
                       from.text, to.text);
    if (build->lacks_memory != NV_NONE)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s to %s: without GPUDirect data bounces through host memory, and %s reaches none; "
                       "add a CPU and its memory, or turn GPUDirect on",
                       from.text, to.text, name_at(build->paths, build->lacks_memory).text);
    return nv_fail(error, NV_BAD_INPUT,
                   "%s to %s: no NVLink, host or network path joins them; add the missing links", from.text,
                   to.text);
}

bool nv_paths_find(nv_paths *paths, const nv_path_request *request, nv_path *path, nv_error *error)
{
    if (nv_precedents_follow(&paths->precedents, paths->legs, request, path))
        return true;
    path_builder build = {.paths = paths, .request = request, .path = path, .lacks_memory = NV_NONE};
    bool switches = is_kind(&build, request->from, NV_DEVICE_NVSWITCH) ||
                    is_kind(&build, request->to, NV_DEVICE_NVSWITCH);
    for (size_t strategy = 0; strategy < (switches ? 1 : NV_COUNT(strategies)); strategy++) {
        if (!attempt(&build, strategy, NV_VIEW_WHOLE))
            continue;
        if (!build.is_particular)
            nv_precedents_note(&paths->precedents, paths->legs, request, path);
        nv_tier tier = path->tier;
        if (paths->graph.unusable_count == 0 || attempt(&build, strategy, NV_VIEW_USABLE) ||
            (tier > NV_TIER_NVLINK && find_detour(&build, tier)))
            return true;
        return nv_fail(
            error, NV_JOB_FAILED, "the fabric is cut between %s and %s: no working %s path is left",
            name_at(paths, request->from).text, name_at(paths, request->to).text, strategies[strategy].links);
    }
    return fail_unjoined(&build, error);
}
