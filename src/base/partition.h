/* Colour refinement: sorts the vertices of a graph into the fewest classes such that two vertices of one
 * class have the same colour, and equally many arcs of each colour to and from each class. Colours are 64-bit
 * hashes, and sets of them are compared by their sums. */
#ifndef NV_BASE_PARTITION_H
#define NV_BASE_PARTITION_H

#include "base/memory.h"

#include <stdbool.h>

typedef struct {
    uint32_t from, to;
    uint64_t colour;
} nv_coloured_arc;

typedef struct {
    const uint64_t *colours; /* by vertex */
    uint32_t vertex_count;
    const nv_coloured_arc *arcs;
    uint32_t arc_count;
    bool undirected; /* an arc's ends may be swapped */
} nv_coloured_graph;

/* By vertex: the first vertex of its class. Release with free(). */
uint32_t *nv_partition(const nv_coloured_graph *graph);

/* By item: the first item that has the same colour. Release with free(). */
uint32_t *nv_first_of_colour(const uint64_t *colours, uint32_t count);

#endif
