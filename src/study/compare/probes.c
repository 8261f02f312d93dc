/* Chooses rows that tell causes apart, and puts them in the order that rules causes out most cheaply. */
#include "study/compare/probes.h"

#include <math.h>

#define MIB (UINT64_C(1) << 20)
#define MIN_PROBE_BYTES (4 * MIB)
#define AMPLE_BYTES (1024 * MIB) /* a larger row tells no more, and takes longer to simulate */

#define MIDDLE_WEIGHT 0.25 /* of a row far below the largest, since it scatters more */
/* What a fault costs a rooted collective depends on its place, which is guessed. */
#define ROOTED_WEIGHT 0.25
#define LIKE_GAP 0.6 /* of the slowest curve's gap, from which another can stand in for it */
#define SLIGHT_GAP 0.03

enum {
    MAX_CURVES = NV_MAX_PROBES / 2,
};

/* In the order in which they are tried. */
typedef enum {
    SHAPE_RING_OR_TREE,
    SHAPE_ROOTED,
    SHAPE_PAIRS, /* by far the dearest with a fault, which keeps it from folding */
} shape;

static shape shape_of(const nv_measured *measured, uint32_t curve)
{
    nv_collective_kind kind = measured->curves.items[curve].collective;
    return nv_collectives[kind].rooted          ? SHAPE_ROOTED
           : nv_collective_has_algorithms(kind) ? SHAPE_RING_OR_TREE
                                                : SHAPE_PAIRS;
}

static shape shape_of_row(const nv_measured *measured, uint32_t point)
{
    return shape_of(measured, measured->points.items[point].curve);
}

/* The curve's largest row up to `max_bytes`, or else its smallest above; NV_NONE if it has only small ones.
 */
static uint32_t row_near(const nv_measured *measured, uint32_t curve, uint64_t max_bytes)
{
    uint32_t best = NV_NONE;
    for (uint32_t i = 0; i < measured->points.count; i++) {
        uint64_t size_bytes = measured->points.items[i].size_bytes;
        if (measured->points.items[i].curve != curve || size_bytes < MIN_PROBE_BYTES)
            continue;
        uint64_t best_bytes = best != NV_NONE ? measured->points.items[best].size_bytes : UINT64_MAX;
        if (best_bytes > max_bytes ? size_bytes < best_bytes
                                   : size_bytes > best_bytes && size_bytes <= max_bytes)
            best = i;
    }
    return best;
}

uint32_t nv_ample_row(const nv_measured *measured, uint32_t curve)
{
    return row_near(measured, curve, AMPLE_BYTES);
}

static double gap_of(const nv_comparison *comparison, uint32_t curve)
{
    return comparison->curves[curve].slowdown - comparison->curves[curve].expected;
}

static double target_of(const nv_comparison *comparison, uint32_t point)
{
    const nv_measured_point *row = &comparison->measured->points.items[point];
    return log(row->time_us / comparison->simulated[point].time_us) - comparison->curves[row->curve].expected;
}

/* A curve's largest row that shows at least half its gap. A fault may spare the largest of all, where NCCL
 * has changed to another algorithm. */
static uint32_t telling_row(const nv_comparison *comparison, uint32_t curve)
{
    const nv_measured *measured = comparison->measured;
    for (uint64_t max_bytes = AMPLE_BYTES; max_bytes >= AMPLE_BYTES / 16; max_bytes /= 2) {
        uint32_t row = row_near(measured, curve, max_bytes);
        if (target_of(comparison, row) >= gap_of(comparison, curve) / 2)
            return row;
    }
    return row_near(measured, curve, UINT64_MAX);
}

/* The slowest curve, then others that lag, then healthy ones, which a cause must leave alone. A run like one
 * that is taken already adds nothing, or ran on hosts that the cause is not in. */
static nv_indices choose_curves(const nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    nv_indices chosen = {0};
    NV_PUSH(chosen, comparison->worst_curve);
    for (uint32_t i = 0; i < 2 * measured->curves.count && chosen.count < MAX_CURVES; i++) {
        uint32_t curve = i % measured->curves.count;
        const nv_curve_verdict *verdict = &comparison->curves[curve];
        bool wanted = i == curve ? nv_curve_lags(verdict) && chosen.count < MAX_CURVES - 1
                                 : verdict->verdict == NV_VERDICT_HEALTHY && !verdict->is_control;
        for (uint32_t k = 0; wanted && k < chosen.count; k++)
            wanted = !nv_curves_are_alike(&measured->curves.items[curve],
                                          &measured->curves.items[chosen.items[k]]);
        if (wanted)
            NV_PUSH(chosen, curve);
    }
    return chosen;
}

/* The curve on which every cause is tried first. */
static uint32_t screening_curve(const nv_comparison *comparison, const nv_indices *curves)
{
    for (uint32_t i = 0; i < curves->count; i++) {
        uint32_t curve = curves->items[i];
        if (shape_of(comparison->measured, curve) == SHAPE_RING_OR_TREE &&
            nv_curve_lags(&comparison->curves[curve]) &&
            gap_of(comparison, curve) >= LIKE_GAP * gap_of(comparison, comparison->worst_curve))
            return curve;
    }
    return comparison->worst_curve;
}

static void add_probe(const nv_comparison *comparison, uint32_t point, double weight, nv_probe_rows *probes)
{
    for (uint32_t i = 0; i < probes->count; i++)
        if (probes->items[i].point == point)
            return;
    shape own = shape_of_row(comparison->measured, point);
    uint32_t place = probes->count++;
    for (; place > 1 && shape_of_row(comparison->measured, probes->items[place - 1].point) > own; place--)
        probes->items[place] = probes->items[place - 1];
    probes->items[place] = (nv_probe_row){point, own == SHAPE_ROOTED ? ROOTED_WEIGHT * weight : weight,
                                          target_of(comparison, point)};
}

static uint32_t find_milder(const nv_measured *measured, const nv_probe_rows *probes)
{
    for (uint32_t i = 1; i < probes->count; i++) {
        const nv_probe_row *probe = &probes->items[i];
        uint32_t curve = measured->points.items[probe->point].curve;
        if (shape_of(measured, curve) == SHAPE_RING_OR_TREE &&
            probe->point == nv_ample_row(measured, curve) &&
            curve != measured->points.items[probes->items[0].point].curve && probe->target > SLIGHT_GAP &&
            probe->target < LIKE_GAP * probes->items[0].target)
            return i;
    }
    return NV_NONE;
}

nv_probe_rows nv_choose_probes(const nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    nv_probe_rows probes = {0};
    nv_indices curves = choose_curves(comparison);
    add_probe(comparison, telling_row(comparison, screening_curve(comparison, &curves)), 1, &probes);
    add_probe(comparison, telling_row(comparison, comparison->worst_curve), 1, &probes);
    for (uint32_t i = 0; i < curves.count; i++)
        add_probe(comparison, nv_ample_row(measured, curves.items[i]), 1, &probes);
    /* With few curves, their shapes must tell the causes apart. */
    for (uint32_t i = 0; i < curves.count && curves.count <= 2; i++) {
        uint32_t curve = curves.items[i];
        uint64_t size_bytes = measured->points.items[nv_ample_row(measured, curve)].size_bytes;
        add_probe(comparison, row_near(measured, curve, size_bytes / 4), 1, &probes);
        add_probe(comparison, row_near(measured, curve, size_bytes / 16), 2 * MIDDLE_WEIGHT, &probes);
        add_probe(comparison, row_near(measured, curve, size_bytes / 128), MIDDLE_WEIGHT, &probes);
    }
    free(curves.items);
    double total = 0;
    for (uint32_t i = 0; i < probes.count; i++)
        total += probes.items[i].weight;
    for (nv_probe_row *each = probes.items; each < probes.items + probes.count; each++) {
        each->weight /= total;
        probes.gap += each->weight * fabs(each->target);
    }
    probes.milder = find_milder(measured, &probes);
    return probes;
}
