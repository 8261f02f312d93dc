/* Works out each GPU's partner or row of weights, and draws destinations. */
#include "workload/synthetic/pattern.h"

#include "topology/grid.h"

#include <math.h>

const char *const nv_pattern_names[] = {"uniform",   "permutation", "transpose", "bit_reverse", "tornado",
                                        "neighbour", "hotspot",     "incast",    "matrix",      NULL};

/* The machine's own grid if it holds every GPU, and otherwise one ring. */
static nv_grid pattern_grid(const nv_topology *topology)
{
    nv_grid grid = nv_grid_of(topology);
    uint32_t count = 1;
    for (uint32_t i = 0; i < grid.dimensions; i++)
        count *= grid.sizes[i];
    return count == topology->gpu_count ? grid : (nv_grid){1, {topology->gpu_count}};
}

static uint32_t shifted(const nv_grid *grid, uint32_t gpu, bool is_tornado)
{
    uint32_t partner = 0;
    for (uint32_t i = grid->dimensions; i-- > 0;) {
        uint32_t size = grid->sizes[i];
        uint32_t steps = is_tornado ? (size + 1) / 2 - 1 : 1;
        partner = partner * size + (nv_grid_coordinate(grid, gpu, i) + steps) % size;
    }
    return partner;
}

static uint32_t reversed(uint32_t gpu, uint32_t count)
{
    uint32_t partner = 0;
    for (uint32_t bit = 1; bit < count; bit *= 2)
        partner = 2 * partner + ((gpu & bit) != 0);
    return partner;
}

/* Sattolo's shuffle, which leaves no GPU in its place. */
static void shuffle(nv_pattern *pattern)
{
    nv_random random = nv_random_stream(pattern->spec.seed, "permutation", 0);
    for (uint32_t gpu = 1; gpu < pattern->gpu_count; gpu++) {
        uint32_t other = nv_random_below(&random, gpu);
        pattern->partners[gpu] = pattern->partners[other];
        pattern->partners[other] = gpu;
    }
}

static bool pair_gpus(nv_pattern *pattern, const nv_topology *topology, nv_error *error)
{
    nv_pattern_kind kind = pattern->spec.kind;
    uint32_t count = pattern->gpu_count;
    uint32_t side = (uint32_t)lround(sqrt(count));
    if (kind == NV_PATTERN_TRANSPOSE && side * side != count)
        return nv_fail(error, NV_BAD_INPUT, "transpose needs a square number of GPUs, and there are %u",
                       count);
    if (kind == NV_PATTERN_BIT_REVERSE && (count & (count - 1)) != 0)
        return nv_fail(error, NV_BAD_INPUT, "bit_reverse needs a power of two of GPUs, and there are %u",
                       count);

    nv_grid grid = pattern_grid(topology);
    pattern->partners = NV_NEW(uint32_t, count);
    if (kind == NV_PATTERN_PERMUTATION)
        shuffle(pattern);
    for (uint32_t gpu = 0; gpu < count; gpu++) {
        if (kind == NV_PATTERN_TRANSPOSE)
            pattern->partners[gpu] = gpu % side * side + gpu / side;
        else if (kind == NV_PATTERN_BIT_REVERSE)
            pattern->partners[gpu] = reversed(gpu, count);
        else if (kind == NV_PATTERN_INCAST)
            pattern->partners[gpu] = pattern->spec.hot_gpu;
        else if (kind != NV_PATTERN_PERMUTATION)
            pattern->partners[gpu] = shifted(&grid, gpu, kind == NV_PATTERN_TORNADO);
        pattern->shares[gpu] = pattern->partners[gpu] != gpu;
    }
    return true;
}

/* The diagonal is left out. */
static void sum_rows(nv_pattern *pattern)
{
    size_t count = pattern->gpu_count;
    pattern->cumulative = NV_NEW(double, count *count);
    for (size_t from = 0; from < count; from++)
        for (size_t to = 0; to < count; to++) {
            pattern->shares[from] += from == to ? 0 : pattern->spec.weights[from * count + to];
            pattern->cumulative[from * count + to] = pattern->shares[from];
        }
}

bool nv_pattern_create(const nv_pattern_spec *spec, const nv_topology *topology, nv_pattern *pattern,
                       nv_error *error)
{
    uint32_t count = topology->gpu_count;
    *pattern = (nv_pattern){.spec = *spec, .gpu_count = count, .shares = NV_NEW(double, count)};
    if (count < 2)
        return nv_fail(error, NV_BAD_INPUT, "traffic needs two GPUs, and the machine has one");
    if (spec->hot_gpu >= count)
        return nv_fail(error, NV_BAD_INPUT, "there is no gpu%u to send to; the last is gpu%u", spec->hot_gpu,
                       count - 1);
    if (spec->kind == NV_PATTERN_MATRIX) {
        sum_rows(pattern);
    } else if (spec->kind == NV_PATTERN_UNIFORM || spec->kind == NV_PATTERN_HOTSPOT) {
        for (uint32_t gpu = 0; gpu < count; gpu++)
            pattern->shares[gpu] = 1;
    } else if (!pair_gpus(pattern, topology, error)) {
        return false;
    }

    double busiest = 0;
    for (uint32_t gpu = 0; gpu < count; gpu++)
        busiest = fmax(busiest, pattern->shares[gpu]);
    if (busiest == 0)
        return nv_fail(error, NV_BAD_INPUT, "under %s, each of these %u GPUs would send only to itself",
                       nv_pattern_names[spec->kind], count);
    for (uint32_t gpu = 0; gpu < count; gpu++)
        pattern->shares[gpu] /= busiest;
    return true;
}

void nv_pattern_free(nv_pattern *pattern)
{
    free(pattern->shares);
    free(pattern->partners);
    free(pattern->cumulative);
}

static uint32_t draw_by_weight(const double *sums, uint32_t count, nv_random *random)
{
    double drawn = nv_random_uniform(random) * sums[count - 1];
    uint32_t low = 0;
    for (uint32_t high = count - 1; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (sums[middle] < drawn || sums[middle] == 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t nv_pattern_draw(const nv_pattern *pattern, uint32_t from, nv_random *random)
{
    const nv_pattern_spec *spec = &pattern->spec;
    if (pattern->partners)
        return pattern->partners[from];
    if (pattern->cumulative)
        return draw_by_weight(&pattern->cumulative[(size_t)from * pattern->gpu_count], pattern->gpu_count,
                              random);
    if (spec->kind == NV_PATTERN_HOTSPOT && from != spec->hot_gpu &&
        nv_random_uniform(random) < spec->hot_share)
        return spec->hot_gpu;
    uint32_t other = nv_random_below(random, pattern->gpu_count - 1);
    return other + (other >= from);
}
