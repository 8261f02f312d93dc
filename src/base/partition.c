/* Refines in rounds. Only the neighbours of vertices that changed class in the last round are looked at, so a
 * difference that creeps along a ring of a million vertices costs a million steps, not their square. */
#include "base/partition.h"

#include "base/map.h"
#include "base/random.h"

typedef struct {
    uint32_t size;
    uint32_t touched; /* its vertices that have a signature in this round */
    uint32_t largest; /* of the parts that they form */
} vertex_class;

/* The vertices of one class that have the same signature. */
typedef struct {
    uint32_t class;
    uint32_t size;
} part;

typedef struct {
    const nv_coloured_graph *graph;
    uint32_t *first_end, *ends; /* by vertex: its arcs, as 2 * arc + 1 for those that lead to it */
    uint32_t *class_of;
    uint64_t *signature; /* by vertex: a sum of hashes of its neighbours that changed class in the last round,
                            or 0 */
    NV_ARRAY(vertex_class) classes;
    NV_ARRAY(part) parts;
    nv_indices changed, touched, part_of;
} refiner;

static uint32_t vertex_at(const nv_coloured_graph *graph, uint32_t end)
{
    return end % 2 ? graph->arcs[end / 2].to : graph->arcs[end / 2].from;
}

static void list_ends(refiner *self)
{
    const nv_coloured_graph *graph = self->graph;
    self->first_end = NV_NEW(uint32_t, graph->vertex_count + 1);
    self->ends = NV_NEW(uint32_t, 2 * (size_t)graph->arc_count);
    for (uint32_t end = 0; end < 2 * graph->arc_count; end++)
        self->first_end[vertex_at(graph, end)]++;
    for (uint32_t vertex = 0; vertex < graph->vertex_count; vertex++)
        self->first_end[vertex + 1] += self->first_end[vertex];
    for (uint32_t end = 2 * graph->arc_count; end-- > 0;)
        self->ends[--self->first_end[vertex_at(graph, end)]] = end;
}

/* The lowest bit is kept set, so that a signature is never 0. */
static void add_to_signature(refiner *self, uint32_t vertex, uint64_t hash)
{
    if (self->signature[vertex] == 0)
        NV_PUSH(self->touched, vertex);
    self->signature[vertex] += hash & ~UINT64_C(1);
    self->signature[vertex] |= 1;
}

static void update_neighbours(refiner *self)
{
    const nv_coloured_graph *graph = self->graph;
    for (uint32_t i = 0; i < self->changed.count; i++) {
        uint32_t vertex = self->changed.items[i];
        uint64_t class = nv_hash(self->class_of[vertex] + UINT64_C(1));
        for (uint32_t k = self->first_end[vertex]; k < self->first_end[vertex + 1]; k++) {
            uint32_t end = self->ends[k];
            uint64_t side = graph->undirected ? 0 : end % 2;
            add_to_signature(self, vertex_at(graph, end ^ 1),
                             nv_hash(graph->arcs[end / 2].colour + class + side));
        }
    }
    self->changed.count = 0;
}

static void find_parts(refiner *self)
{
    nv_map known = {0};
    self->parts.count = self->part_of.count = 0;
    for (uint32_t i = 0; i < self->touched.count; i++) {
        uint32_t vertex = self->touched.items[i];
        uint64_t key = nv_hash_more(self->signature[vertex], self->class_of[vertex]);
        uint32_t index = nv_map_get(&known, key);
        if (index == NV_NONE) {
            index = self->parts.count;
            nv_map_put(&known, key, index);
            NV_PUSH(self->parts, (part){self->class_of[vertex], 0});
        }
        vertex_class *class = &self->classes.items[self->class_of[vertex]];
        self->parts.items[index].size++;
        if (class->touched++ == 0 || self->parts.items[index].size > self->parts.items[class->largest].size)
            class->largest = index;
        NV_PUSH(self->part_of, index);
        self->signature[vertex] = 0;
    }
    nv_map_free(&known);
}

/* Each part becomes a class. The old class stays with the vertices that had no signature or, if there are
 * none, with its largest part. */
static void split_classes(refiner *self)
{
    find_parts(self);
    for (uint32_t i = 0; i < self->parts.count; i++) {
        part *split = &self->parts.items[i];
        vertex_class *old = &self->classes.items[split->class];
        bool stays = old->largest == i && old->touched == old->size;
        if (old->largest == i)
            old->touched = 0;
        if (stays)
            continue;
        old->size -= split->size;
        old->touched -= NV_MIN(old->touched, split->size);
        split->class = self->classes.count;
        NV_PUSH(self->classes, (vertex_class){.size = split->size});
    }
    for (uint32_t i = 0; i < self->touched.count; i++) {
        uint32_t vertex = self->touched.items[i];
        uint32_t class = self->parts.items[self->part_of.items[i]].class;
        if (class != self->class_of[vertex])
            NV_PUSH(self->changed, vertex);
        self->class_of[vertex] = class;
    }
    self->touched.count = 0;
}

uint32_t *nv_partition(const nv_coloured_graph *graph)
{
    uint32_t count = graph->vertex_count;
    refiner self = {
        .graph = graph, .class_of = NV_NEW(uint32_t, count), .signature = NV_NEW(uint64_t, count)};
    list_ends(&self);
    NV_PUSH(self.classes, (vertex_class){.size = count});
    /* All begin in one class, so the first round adds the colours of its arcs to every signature. */
    for (uint32_t vertex = 0; vertex < count; vertex++) {
        add_to_signature(&self, vertex, nv_hash(graph->colours[vertex]));
        NV_PUSH(self.changed, vertex);
    }
    while (self.changed.count > 0) {
        update_neighbours(&self);
        split_classes(&self);
    }
    for (uint32_t vertex = count; vertex-- > 0;)
        self.classes.items[self.class_of[vertex]].largest = vertex;
    for (uint32_t vertex = 0; vertex < count; vertex++)
        self.class_of[vertex] = self.classes.items[self.class_of[vertex]].largest;
    free(self.first_end);
    free(self.ends);
    free(self.signature);
    free(self.classes.items);
    free(self.parts.items);
    free(self.changed.items);
    free(self.touched.items);
    free(self.part_of.items);
    return self.class_of;
}

uint32_t *nv_first_of_colour(const uint64_t *colours, uint32_t count)
{
    uint32_t *firsts = NV_NEW(uint32_t, count);
    nv_map known = {0};
    for (uint32_t i = 0; i < count; i++) {
        firsts[i] = NV_MIN(i, nv_map_get(&known, colours[i]));
        if (firsts[i] == i)
            nv_map_put(&known, colours[i], i);
    }
    nv_map_free(&known);
    return firsts;
}
