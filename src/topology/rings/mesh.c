/* Packs rings greedily, with seeded restarts. Backtracking from ring to ring instead would spend its budget
 * on the last rings when the mistake was in the first. */
#include "topology/rings/mesh.h"

#include "base/random.h"

#include <stdbool.h>
#include <string.h>

enum {
    STEP_BUDGET = 2000000,
    ATTEMPT_LIMIT = 3000,
    POLISH_ATTEMPTS = 12, /* once every link is used, to look for fewer distinct orders */
    STEPS_PER_VERTEX = 64,
};

typedef struct {
    const nv_mesh *mesh;
    nv_random random;
    uint64_t steps;
    uint32_t *spare;     /* by arc: links left */
    uint32_t *order;     /* the cycle being tried */
    uint64_t *tried;     /* by depth: the rank of the last arc tried from there */
    uint64_t *tie_break; /* by arc: breaks ties */
    bool *visited;
} packer;

static uint32_t find_arc(const nv_mesh *mesh, uint32_t from, uint32_t to)
{
    for (uint32_t arc = mesh->first_arc.items[from]; arc < mesh->first_arc.items[from + 1]; arc++) {
        if (mesh->arcs.items[arc].to == to)
            return arc;
    }
    return NV_NONE;
}

static uint32_t spare_links(const packer *pack, uint32_t from, uint32_t to)
{
    uint32_t arc = find_arc(pack->mesh, from, to);
    return arc == NV_NONE ? 0 : pack->spare[arc];
}

/* Lower goes first: the arc with most links left, then the vertex with fewest ways on (Warnsdorff's rule). */
static uint64_t rank_of(packer *pack, uint32_t arc)
{
    const nv_mesh *mesh = pack->mesh;
    uint32_t to = mesh->arcs.items[arc].to;
    uint64_t onward = 0;
    for (uint32_t next = mesh->first_arc.items[to]; next < mesh->first_arc.items[to + 1]; next++)
        onward += pack->spare[next] > 0 && !pack->visited[mesh->arcs.items[next].to];
    pack->steps += (mesh->first_arc.items[to + 1] - mesh->first_arc.items[to]) / 8 + 1;
    return (uint64_t)(0xffff - NV_MIN(pack->spare[arc], 0xfffe)) << 48 | onward << 32 | pack->tie_break[arc];
}

/* The best vertex not yet tried after order[depth], or NV_NONE. */
static uint32_t next_vertex(packer *pack, uint32_t depth)
{
    const nv_mesh *mesh = pack->mesh;
    uint32_t from = pack->order[depth];
    uint32_t best = NV_NONE;
    uint64_t best_rank = UINT64_MAX;
    for (uint32_t arc = mesh->first_arc.items[from]; arc < mesh->first_arc.items[from + 1]; arc++) {
        if (pack->spare[arc] == 0 || pack->visited[mesh->arcs.items[arc].to])
            continue;
        uint64_t rank = rank_of(pack, arc);
        if (rank > pack->tried[depth] && rank < best_rank) {
            best_rank = rank;
            best = mesh->arcs.items[arc].to;
        }
    }
    pack->tried[depth] = best_rank;
    return best;
}

static bool find_cycle(packer *pack)
{
    uint32_t count = pack->mesh->vertex_count;
    uint64_t step_limit = pack->steps + (uint64_t)STEPS_PER_VERTEX * count +
                          4 * (uint64_t)pack->mesh->arcs.count * (pack->mesh->arcs.count / count / 8 + 1);
    for (uint32_t arc = 0; arc < pack->mesh->arcs.count; arc++)
        pack->tie_break[arc] = nv_random_bits(&pack->random) >> 32;
    memset(pack->visited, 0, count * sizeof(bool));
    pack->visited[0] = true;
    pack->tried[0] = 0;
    for (uint32_t depth = 0; pack->steps++ < step_limit;) {
        if (depth == count - 1 && spare_links(pack, pack->order[depth], 0) > 0)
            return true;
        uint32_t next = next_vertex(pack, depth);
        if (next != NV_NONE) {
            pack->order[++depth] = next;
            pack->tried[depth] = 0;
            pack->visited[next] = true;
        } else if (depth > 0) {
            pack->visited[pack->order[depth--]] = false;
        } else {
            break;
        }
    }
    return false;
}

/* Takes up to `limit` rings along the cycle being tried, and returns how many. */
static uint32_t take(packer *pack, uint32_t limit, nv_cycles *cycles)
{
    uint32_t count = pack->mesh->vertex_count;
    uint32_t weight = limit;
    for (uint32_t i = 0; i < count; i++)
        weight = NV_MIN(weight, spare_links(pack, pack->order[i], pack->order[(i + 1) % count]));
    if (weight == 0)
        return 0;
    for (uint32_t i = 0; i < count; i++)
        pack->spare[find_arc(pack->mesh, pack->order[i], pack->order[(i + 1) % count])] -= weight;
    for (uint32_t cycle = 0; cycle < cycles->weights.count; cycle++) {
        if (memcmp(&cycles->vertices.items[(size_t)cycle * count], pack->order, count * sizeof(uint32_t)) ==
            0) {
            cycles->weights.items[cycle] += weight;
            return weight;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        NV_PUSH(cycles->vertices, pack->order[i]);
    NV_PUSH(cycles->weights, weight);
    return weight;
}

static void reverse(packer *pack)
{
    for (uint32_t i = 1, j = pack->mesh->vertex_count - 1; i < j; i++, j--) {
        uint32_t vertex = pack->order[i];
        pack->order[i] = pack->order[j];
        pack->order[j] = vertex;
    }
}

/* Attempts take turns among three styles: a cycle as often as it fits, both ways; once each way; once. */
static uint32_t pack_greedily(packer *pack, uint32_t attempt, nv_cycles *cycles)
{
    const nv_mesh *mesh = pack->mesh;
    uint32_t style = attempt % 3;
    uint32_t total = 0;
    for (uint32_t arc = 0; arc < mesh->arcs.count; arc++)
        pack->spare[arc] = mesh->arcs.items[arc].links;
    while (total < mesh->ring_limit && pack->steps < STEP_BUDGET && find_cycle(pack)) {
        total += take(pack, style == 0 ? mesh->ring_limit - total : 1, cycles);
        reverse(pack);
        if (style < 2)
            total += take(pack, NV_MIN(mesh->ring_limit - total, style == 0 ? UINT32_MAX : 1), cycles);
    }
    return total;
}

nv_cycles nv_mesh_pack(const nv_mesh *mesh)
{
    packer pack = {.mesh = mesh,
                   .random = nv_random_stream(0, "rings", 0),
                   .spare = NV_NEW(uint32_t, mesh->arcs.count),
                   .order = NV_NEW(uint32_t, mesh->vertex_count),
                   .tried = NV_NEW(uint64_t, mesh->vertex_count),
                   .tie_break = NV_NEW(uint64_t, mesh->arcs.count),
                   .visited = NV_NEW(bool, mesh->vertex_count)};
    nv_cycles best = {0};
    uint32_t best_total = 0;
    for (uint32_t attempt = 0; attempt < ATTEMPT_LIMIT && pack.steps < STEP_BUDGET; attempt++) {
        if (best_total == mesh->ring_limit && attempt >= POLISH_ATTEMPTS)
            break;
        nv_cycles cycles = {0};
        uint32_t total = pack_greedily(&pack, attempt, &cycles);
        if (total > best_total || (total == best_total && cycles.weights.count < best.weights.count)) {
            nv_cycles_free(&best);
            best = cycles;
            best_total = total;
        } else {
            nv_cycles_free(&cycles);
        }
    }
    free(pack.spare);
    free(pack.order);
    free(pack.tried);
    free(pack.tie_break);
    free(pack.visited);
    return best;
}

void nv_cycles_free(nv_cycles *cycles)
{
    free(cycles->vertices.items);
    free(cycles->weights.items);
    *cycles = (nv_cycles){0};
}
