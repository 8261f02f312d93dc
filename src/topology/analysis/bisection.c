/* Bisection bandwidth. The worst split is NP-hard to find. Small machines try every one; large ones try
 * halves that keep neighbours together, then improve the best by swapping GPUs while a budget lasts. */
#include "topology/analysis/analysis.h"

#include "base/random.h"
#include "topology/analysis/max_flow.h"
#include "topology/paths/locality.h"
#include "topology/search.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum {
    EXACT_GPU_LIMIT = 16,
    GROWTH_SEEDS = 3,
    SWAP_BUDGET = 2000000, /* swaps tried times links */
};

typedef struct {
    const nv_graph *graph;
    const bool *carries; /* by device */
    nv_max_flow *flow;
    uint32_t gpu_count;
    bool *sends, *best_sends;
    double best_gbs;
} splitter;

static void try_split(splitter *split)
{
    double rate_gbs = nv_max_flow_gbs(split->flow, split->sends, split->best_gbs);
    if (rate_gbs < split->best_gbs) {
        split->best_gbs = rate_gbs;
        memcpy(split->best_sends, split->sends, split->gpu_count * sizeof(bool));
    }
}

/* With an even count, the last GPU can stay on one side. */
static void try_every_split(splitter *split)
{
    assert(split->gpu_count > 0 && split->gpu_count < 32);
    uint32_t free_gpus = split->gpu_count - (split->gpu_count % 2 == 0);
    for (uint32_t set = 0; set < UINT32_C(1) << free_gpus; set++) {
        if ((uint32_t)__builtin_popcount(set) != split->gpu_count / 2)
            continue;
        for (uint32_t gpu = 0; gpu < split->gpu_count; gpu++)
            split->sends[gpu] = (set >> gpu & 1) != 0;
        try_split(split);
    }
}

static void try_numbered_halves(splitter *split)
{
    for (uint32_t gpu = 0; gpu < split->gpu_count; gpu++)
        split->sends[gpu] = gpu < split->gpu_count / 2;
    try_split(split);
}

/* Grows a half from one GPU, taking all that NVLink reaches before any host link, and all of a host before
 * any network link. */
static void try_grown_half(splitter *split, uint32_t seed)
{
    const nv_topology *topology = split->graph->topology;
    nv_search search = nv_search_create(topology->device_count);
    uint32_t expanded[NV_TIER_COUNT] = {0}; /* each tier has its own place in the search's queue */
    uint32_t taken = 1;
    memset(split->sends, 0, split->gpu_count * sizeof(bool));
    split->sends[seed] = nv_search_reach(&search, topology->gpus[seed], 0);
    for (nv_tier tier = 0; tier < NV_TIER_COUNT && taken < split->gpu_count / 2;) {
        if (expanded[tier] == search.count) {
            tier++;
            continue;
        }
        const nv_layer *layer = &split->graph->layers[tier];
        uint32_t from = search.order[expanded[tier]++];
        NV_EACH_EDGE (edge, layer, from) {
            nv_device peer = nv_device_at(topology, edge->peer);
            if (split->carries[edge->peer] && nv_search_reach(&search, edge->peer, search.hops[from] + 1) &&
                peer.kind == NV_DEVICE_GPU && taken < split->gpu_count / 2) {
                split->sends[peer.number] = true;
                taken++;
            }
        }
        tier = 0;
    }
    for (uint32_t gpu = 0; taken < split->gpu_count / 2; gpu++) {
        taken += !split->sends[gpu];
        split->sends[gpu] = true;
    }
    try_split(split);
    nv_search_free(&search);
}

/* Moves `count` GPUs, next to each other in number, out of one half of the best split. */
static void move_gpus(splitter *split, nv_random *random, bool from_senders, uint32_t count)
{
    uint32_t gpu = nv_random_below(random, split->gpu_count);
    for (; count > 0; gpu = (gpu + 1) % split->gpu_count) {
        if (split->best_sends[gpu] == from_senders) {
            split->sends[gpu] = !from_senders;
            count--;
        }
    }
}

/* Swaps 1, 2 or 4 GPUs at a time, since moving only some of a switch's GPUs seldom helps. */
static void try_swaps(splitter *split)
{
    const nv_topology *topology = split->graph->topology;
    nv_random random = nv_random_stream(0, "bisection", 0);
    uint64_t swaps = SWAP_BUDGET / (topology->link_count + topology->device_count);
    for (uint64_t swap = 0; swap < swaps && swaps >= split->gpu_count; swap++) {
        memcpy(split->sends, split->best_sends, split->gpu_count * sizeof(bool));
        move_gpus(split, &random, true, 1U << swap % 3);
        move_gpus(split, &random, false, 1U << swap % 3);
        try_split(split);
    }
}

nv_bisection nv_find_bisection(nv_paths *paths, bool through_cpus)
{
    const nv_graph *graph = nv_legs_graph(nv_paths_legs(paths));
    uint32_t count = graph->topology->gpu_count;
    bool *carries = NV_NEW(bool, graph->topology->device_count);
    for (uint32_t device = 0; device < graph->topology->device_count; device++) {
        nv_device_kind kind = nv_graph_kind(graph, device);
        carries[device] = kind == NV_DEVICE_NIC ? nv_locality_of(paths, device).rail != NV_NONE
                                                : kind != NV_DEVICE_CPU || through_cpus;
    }
    splitter split = {
        graph,   carries, nv_max_flow_create(graph, carries), count, NV_NEW(bool, count), NV_NEW(bool, count),
        INFINITY};
    if (count <= EXACT_GPU_LIMIT) {
        try_every_split(&split);
    } else {
        try_numbered_halves(&split);
        for (uint32_t seed = 0; seed < GROWTH_SEEDS; seed++)
            try_grown_half(&split, seed * (count - 1) / (GROWTH_SEEDS - 1));
        try_swaps(&split);
    }
    free(split.sends);
    free(split.best_sends);
    nv_max_flow_free(split.flow);
    free(carries);
    return (nv_bisection){split.best_gbs, count <= EXACT_GPU_LIMIT};
}
