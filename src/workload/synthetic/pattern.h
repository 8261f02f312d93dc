/* Traffic patterns: which GPU sends to which. GPUs are known by their numbers, and none sends to itself. */
#ifndef NV_WORKLOAD_SYNTHETIC_PATTERN_H
#define NV_WORKLOAD_SYNTHETIC_PATTERN_H

#include "base/random.h"
#include "topology/topology.h"

typedef enum {
    NV_PATTERN_UNIFORM,     /* to any other GPU */
    NV_PATTERN_PERMUTATION, /* to one partner, drawn from the seed */
    NV_PATTERN_TRANSPOSE,   /* (x, y) to (y, x) */
    NV_PATTERN_BIT_REVERSE,
    NV_PATTERN_TORNADO,   /* just short of half-way round, in each dimension */
    NV_PATTERN_NEIGHBOUR, /* one step on, in each dimension */
    NV_PATTERN_HOTSPOT,   /* `hot_share` to `hot_gpu`, and the rest uniform */
    NV_PATTERN_INCAST,    /* all to `hot_gpu` */
    NV_PATTERN_MATRIX,
} nv_pattern_kind;

/* In the enum's order, ending with NULL. */
extern const char *const nv_pattern_names[];

typedef struct {
    nv_pattern_kind kind;
    uint32_t hot_gpu;
    double hot_share;
    const double *weights; /* of a matrix: a row for each sender; read only by nv_pattern_create */
    uint64_t seed;
} nv_pattern_spec;

typedef struct {
    nv_pattern_spec spec;
    uint32_t gpu_count;
    double *shares;     /* by GPU: its part of the offered load, from 0 to 1 for the busiest */
    uint32_t *partners; /* by GPU, where each has one destination; otherwise NULL */
    double *cumulative; /* of a matrix: the running sums along each row */
} nv_pattern;

/* NV_BAD_INPUT if the pattern does not fit the machine. Free it either way. */
bool nv_pattern_create(const nv_pattern_spec *spec, const nv_topology *topology, nv_pattern *pattern,
                       nv_error *error);
void nv_pattern_free(nv_pattern *pattern);

/* The destination of a message from a GPU whose share is above 0. */
uint32_t nv_pattern_draw(const nv_pattern *pattern, uint32_t from, nv_random *random);

#endif
