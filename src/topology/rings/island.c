/* Groups GPUs into islands, and orders each one's GPUs into cycles. */
#include "topology/rings/island.h"

#include "base/intern.h"
#include "base/union_find.h"
#include "topology/paths/host.h"

static nv_islands group_ranks(nv_paths *paths, const uint32_t *gpus, uint32_t count)
{
    uint32_t *parents = nv_sets_create(count);
    uint32_t *island_of = NV_NEW(uint32_t, count);
    nv_map first_in = {0};
    for (uint32_t rank = 0; rank < count; rank++) {
        for (nv_tier tier = NV_TIER_NVLINK; tier <= NV_TIER_HOST; tier++) {
            uint64_t key =
                (uint64_t)tier << 32 | (tier == NV_TIER_HOST ? nv_host_domain(paths, gpus[rank])
                                                             : nv_nvlink_domain(paths, gpus[rank]));
            if (nv_map_get(&first_in, key) == NV_NONE)
                nv_map_put(&first_in, key, rank);
            nv_sets_unite(parents, rank, nv_map_get(&first_in, key));
        }
    }
    nv_islands islands = {0};
    for (uint32_t rank = 0; rank < count; rank++) {
        uint32_t root = nv_sets_root(parents, rank);
        if (root == rank) {
            island_of[rank] = islands.count;
            NV_PUSH(islands, (nv_island){0});
        }
        NV_PUSH(islands.items[island_of[root]].ranks, rank);
        NV_PUSH(islands.items[island_of[root]].gpus, gpus[rank]);
    }
    nv_map_free(&first_in);
    free(island_of);
    free(parents);
    return islands;
}

/* Behind switches any order will do, so one that keeps each board's GPUs together stands for all links. */
static bool order_by_switches(nv_legs *legs, nv_island *island)
{
    const nv_graph *graph = nv_legs_graph(legs);
    const uint32_t *gpus = island->gpus.items;
    uint32_t count = island->gpus.count;
    for (uint32_t i = 0; i < count; i++) {
        if (nv_graph_above(graph, gpus[i]) == NV_NONE)
            return false;
    }
    nv_indices *order = &island->cycles.vertices;
    nv_map boards = {0};
    for (uint32_t first = 0; first < count; first++) {
        nv_place board = nv_graph_above(graph, gpus[first]);
        if (nv_map_get(&boards, board) != NV_NONE)
            continue;
        nv_map_put(&boards, board, first);
        for (uint32_t i = first; i < count; i++) {
            if (nv_graph_above(graph, gpus[i]) == board)
                NV_PUSH(*order, i);
        }
    }
    nv_map_free(&boards);
    uint32_t weight = UINT32_MAX;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t gpu = gpus[order->items[i]];
        if (!nv_legs_join(legs, NV_VIEW_WHOLE, NV_TIER_NVLINK, gpu, gpus[order->items[(i + 1) % count]])) {
            nv_cycles_free(&island->cycles);
            return false;
        }
        weight = NV_MIN(weight, nv_graph_count_nvlinks(graph, NV_VIEW_USABLE, gpu, true));
    }
    NV_PUSH(island->cycles.weights, NV_MAX(weight, 1));
    return true;
}

static nv_mesh make_mesh(nv_legs *legs, nv_view view, const nv_indices *gpus)
{
    nv_mesh mesh = {.vertex_count = gpus->count, .ring_limit = UINT32_MAX};
    for (uint32_t from = 0; from < gpus->count; from++) {
        uint32_t total = 0;
        NV_PUSH(mesh.first_arc, mesh.arcs.count);
        for (uint32_t to = 0; to < gpus->count; to++) {
            uint32_t links =
                to == from ? 0 : nv_legs_count_nvlinks(legs, view, gpus->items[from], gpus->items[to]);
            if (links > 0)
                NV_PUSH(mesh.arcs, (nv_arc){to, links});
            total += links;
        }
        total = NV_MIN(total, nv_graph_count_nvlinks(nv_legs_graph(legs), view, gpus->items[from], false));
        mesh.ring_limit = NV_MIN(mesh.ring_limit, total);
    }
    NV_PUSH(mesh.first_arc, mesh.arcs.count);
    return mesh;
}

/* The cycles of each mesh packed so far, since the islands of a cluster are mostly wired alike. */
typedef struct {
    nv_interner meshes;
    NV_ARRAY(nv_cycles) cycles;
} packing_cache;

static const nv_cycles *pack_once(const nv_mesh *mesh, packing_cache *packed)
{
    nv_text key = {0};
    nv_text_add_bytes(&key, (uint32_t[]){mesh->vertex_count, mesh->ring_limit}, 2 * sizeof(uint32_t));
    nv_text_add_bytes(&key, mesh->first_arc.items, mesh->first_arc.count * sizeof(uint32_t));
    nv_text_add_bytes(&key, mesh->arcs.items, mesh->arcs.count * sizeof(nv_arc));
    uint32_t number = nv_intern(&packed->meshes, key.chars, key.length);
    nv_text_free(&key);
    if (number == packed->cycles.count)
        NV_PUSH(packed->cycles, nv_mesh_pack(mesh));
    return &packed->cycles.items[number];
}

static void append(nv_indices *list, const nv_indices *more)
{
    for (uint32_t i = 0; i < more->count; i++)
        NV_PUSH(*list, more->items[i]);
}

static bool order_by_mesh(nv_legs *legs, nv_view view, nv_island *island, packing_cache *packed)
{
    nv_mesh mesh = make_mesh(legs, view, &island->gpus);
    const nv_cycles *cycles = pack_once(&mesh, packed);
    append(&island->cycles.vertices, &cycles->vertices);
    append(&island->cycles.weights, &cycles->weights);
    free(mesh.arcs.items);
    free(mesh.first_arc.items);
    return island->cycles.weights.count > 0;
}

/* NVLink first, then the fewest host links. */
static uint32_t remoteness(nv_legs *legs, uint32_t from, uint32_t to)
{
    if (nv_legs_join(legs, NV_VIEW_WHOLE, NV_TIER_NVLINK, from, to))
        return 0;
    return nv_legs_measure(legs, NV_VIEW_WHOLE, NV_TIER_HOST, from, to).hops;
}

/* Always moving to the nearest GPU crosses each link of a PCIe tree once each way. */
static void order_by_nearness(nv_legs *legs, nv_island *island)
{
    const uint32_t *gpus = island->gpus.items;
    bool *visited = NV_NEW(bool, island->gpus.count);
    for (uint32_t at = 0; at != NV_NONE;) {
        NV_PUSH(island->cycles.vertices, at);
        visited[at] = true;
        uint32_t next = NV_NONE;
        uint32_t least = NV_NONE;
        for (uint32_t i = 0; i < island->gpus.count && least > 0; i++) {
            if (!visited[i] && (next == NV_NONE || remoteness(legs, gpus[at], gpus[i]) < least)) {
                next = i;
                least = remoteness(legs, gpus[at], gpus[i]);
            }
        }
        at = next;
    }
    NV_PUSH(island->cycles.weights, 1);
    free(visited);
}

nv_islands nv_islands_find(nv_paths *paths, const uint32_t *gpus, uint32_t gpu_count)
{
    nv_legs *legs = nv_paths_legs(paths);
    const nv_graph *graph = nv_legs_graph(legs);
    bool damaged = graph->layers[NV_TIER_NVLINK].unusable_count > 0;
    nv_islands islands = group_ranks(paths, gpus, gpu_count);
    packing_cache packed = {0};
    for (nv_island *island = islands.items; island < islands.items + islands.count; island++) {
        /* If the usable links close no ring, keep those of the whole mesh and relay around the dead links. */
        island->on_nvlink =
            island->gpus.count > 1 &&
            (order_by_switches(legs, island) || order_by_mesh(legs, NV_VIEW_USABLE, island, &packed) ||
             (damaged && order_by_mesh(legs, NV_VIEW_WHOLE, island, &packed)));
        if (!island->on_nvlink)
            order_by_nearness(legs, island);
    }
    for (uint32_t i = 0; i < packed.cycles.count; i++)
        nv_cycles_free(&packed.cycles.items[i]);
    free(packed.cycles.items);
    nv_interner_free(&packed.meshes);
    return islands;
}

void nv_islands_free(nv_islands *islands)
{
    for (uint32_t i = 0; i < islands->count; i++) {
        free(islands->items[i].ranks.items);
        free(islands->items[i].gpus.items);
        nv_cycles_free(&islands->items[i].cycles);
    }
    free(islands->items);
}
