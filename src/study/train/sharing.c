/* Runs a graph event by event on resources: sets of links that the same waves use. */
#include "study/train/sharing.h"

#include "base/heap.h"

#include <math.h>

typedef struct {
    uint32_t resource;
    double share; /* of the time that the wave keeps the busiest of those links busy */
} demand;

typedef NV_ARRAY(demand) demands;

typedef struct {
    uint32_t users, sum_of_users; /* the sum of operations' numbers, which names a lone user */
    double load;
} resource;

typedef struct {
    uint32_t operation;
    double slowdown;
} transfer;

struct nv_sharing {
    const nv_job_graph *graph;
    demands *demands; /* by wave */
    uint32_t resource_count;
    uint32_t *first_dependents, *dependents; /* the first is by operation, and one more */

    /* During a run. */
    resource *resources;
    NV_ARRAY(transfer) transfers; /* the collectives under way */
    NV_HEAP(uint32_t) endings;    /* an entry is stale unless its key is the operation's end */
    int64_t *ends_ps;
    bool overloaded; /* some resource is or has just been, so slowdowns may have changed */
};

/* The two directions of a half-duplex link are one. */
static uint32_t medium_of(const nv_topology *topology, uint32_t slot)
{
    return nv_link_at(topology, slot / 2).spec->half_duplex ? slot & ~1U : slot;
}

/* Groups the link directions into resources, and returns each slot's. All begin as one resource, and each
 * wave splits those of which it uses only a part. */
static uint32_t *find_resources(nv_sharing *self, const nv_topology *topology, const nv_alone *alone)
{
    uint32_t *resources = NV_NEW(uint32_t, 2 * (size_t)topology->link_count);
    nv_indices successors = {0}; /* by resource: where its slots go that the current wave uses */
    NV_PUSH(successors, 0);
    for (uint32_t wave = 0; wave < self->graph->waves.count; wave++) {
        uint32_t first_new = successors.count;
        NV_EACH_PIECE (piece, alone, wave)
            for (uint32_t k = 0; k < piece->footprint.slots.count; k++) {
                uint32_t *own = &resources[medium_of(topology, piece->footprint.slots.items[k])];
                if (*own < first_new && successors.items[*own] < first_new) {
                    successors.items[*own] = successors.count;
                    NV_PUSH(successors, 0);
                }
                *own = *own < first_new ? successors.items[*own] : *own;
            }
    }
    self->resource_count = successors.count;
    free(successors.items);
    return resources;
}

static void find_demands(nv_sharing *self, const nv_topology *topology, const nv_alone *alone,
                         const int64_t *alone_ps)
{
    uint32_t *resources = find_resources(self, topology, alone);
    uint32_t *entries =
        NV_NEW(uint32_t, self->resource_count); /* in the current wave's list, if they are right */
    for (uint32_t wave = 0; wave < self->graph->waves.count; wave++) {
        demands *list = &self->demands[wave];
        NV_EACH_PIECE (piece, alone, wave)
            for (uint32_t k = 0; k < piece->footprint.slots.count; k++) {
                uint32_t used = resources[medium_of(topology, piece->footprint.slots.items[k])];
                if (entries[used] >= list->count || list->items[entries[used]].resource != used) {
                    entries[used] = list->count;
                    NV_PUSH(*list, (demand){used, 0});
                }
                double *share = &list->items[entries[used]].share;
                *share = fmax(*share,
                              fmin(piece->footprint.loads[k].busy_ps / fmax((double)alone_ps[wave], 1), 1));
            }
    }
    free(entries);
    free(resources);
}

static void find_dependents(nv_sharing *self)
{
    const nv_job_graph *graph = self->graph;
    uint32_t *firsts = self->first_dependents = NV_NEW(uint32_t, graph->operations.count + 1);
    self->dependents = NV_NEW(uint32_t, graph->dependencies.count);
    for (uint32_t i = 0; i < graph->dependencies.count; i++)
        firsts[graph->dependencies.items[i]]++;
    for (uint32_t i = 0; i < graph->operations.count; i++)
        firsts[i + 1] += firsts[i];
    for (uint32_t i = graph->operations.count; i-- > 0;)
        for (uint32_t k = 0; k < graph->operations.items[i].dependency_count; k++)
            self->dependents
                [--firsts[graph->dependencies.items[graph->operations.items[i].first_dependency + k]]] = i;
}

nv_sharing *nv_sharing_create(const nv_topology *topology, const nv_job_graph *graph, const nv_alone *alone,
                              const int64_t *alone_ps)
{
    nv_sharing *self = NV_NEW(nv_sharing, 1);
    *self = (nv_sharing){.graph = graph,
                         .demands = NV_NEW(demands, graph->waves.count),
                         .ends_ps = NV_NEW(int64_t, graph->operations.count)};
    find_demands(self, topology, alone, alone_ps);
    find_dependents(self);
    self->resources = NV_NEW(resource, self->resource_count);
    return self;
}

void nv_sharing_free(nv_sharing *self)
{
    for (uint32_t wave = 0; wave < self->graph->waves.count; wave++)
        free(self->demands[wave].items);
    free(self->demands);
    free(self->first_dependents);
    free(self->dependents);
    free(self->resources);
    free(self->transfers.items);
    free(self->endings.items);
    free(self->ends_ps);
    free(self);
}

static const demands *demands_of(const nv_sharing *self, uint32_t operation)
{
    return &self->demands[self->graph->operations.items[operation].wave];
}

static void begin_transfer(nv_sharing *self, uint32_t operation, bool *meets)
{
    const demands *list = demands_of(self, operation);
    for (uint32_t k = 0; k < list->count; k++) {
        resource *used = &self->resources[list->items[k].resource];
        meets[operation] |= used->users > 0;
        if (used->users++ == 1)
            meets[used->sum_of_users] = true;
        used->sum_of_users += operation;
        used->load += list->items[k].share;
        self->overloaded |= used->load > 1;
    }
    NV_PUSH(self->transfers, (transfer){operation, 1});
}

static void end_transfer(nv_sharing *self, uint32_t operation)
{
    const demands *list = demands_of(self, operation);
    for (uint32_t k = 0; k < list->count; k++) {
        resource *used = &self->resources[list->items[k].resource];
        self->overloaded |= used->load > 1;
        used->sum_of_users -= operation;
        used->load = --used->users > 0 ? used->load - list->items[k].share : 0;
    }
    uint32_t i = 0;
    while (self->transfers.items[i].operation != operation)
        i++;
    self->transfers.items[i] = self->transfers.items[--self->transfers.count];
}

static void revise_ends(nv_sharing *self, int64_t now_ps, int64_t *durations_ps)
{
    for (uint32_t i = 0; i < self->transfers.count; i++) {
        transfer *running = &self->transfers.items[i];
        const demands *list = demands_of(self, running->operation);
        double slowdown = 1;
        for (uint32_t k = 0; k < list->count; k++)
            slowdown = NV_MAX(slowdown, self->resources[list->items[k].resource].load);
        if (slowdown == running->slowdown)
            continue;
        int64_t *end_ps = &self->ends_ps[running->operation];
        int64_t new_end_ps =
            NV_MIN(now_ps + nv_round_ps((double)(*end_ps - now_ps) * slowdown / running->slowdown), NV_NEVER);
        durations_ps[running->operation] += new_end_ps - *end_ps;
        running->slowdown = slowdown;
        *end_ps = new_end_ps;
        NV_HEAP_PUSH(self->endings, new_end_ps, running->operation);
    }
}

/* At each moment, the operations that end are handled before those that start. */
void nv_sharing_run(nv_sharing *self, int64_t *durations_ps, bool slow_down, bool *meets)
{
    const nv_operation *operations = self->graph->operations.items;
    uint32_t *waiting = NV_NEW(uint32_t, self->graph->operations.count);
    nv_indices ready = {0};
    for (uint32_t i = 0; i < self->graph->operations.count; i++)
        if ((waiting[i] = operations[i].dependency_count) == 0)
            NV_PUSH(ready, i);
    for (int64_t now_ps = 0; ready.count + self->endings.count > 0;) {
        while (ready.count > 0) {
            uint32_t started = ready.items[--ready.count];
            self->ends_ps[started] = NV_MIN(now_ps + durations_ps[started], NV_NEVER);
            NV_HEAP_PUSH(self->endings, self->ends_ps[started], started);
            if (operations[started].wave != NV_NONE)
                begin_transfer(self, started, meets);
        }
        if (slow_down && self->overloaded)
            revise_ends(self, now_ps, durations_ps);
        self->overloaded = false;
        for (now_ps = NV_HEAP_LEAST_KEY(self->endings); NV_HEAP_LEAST_KEY(self->endings) == now_ps;) {
            uint32_t ended = NV_HEAP_POP(self->endings);
            if (self->ends_ps[ended] != now_ps)
                continue;
            self->ends_ps[ended] = -1;
            if (operations[ended].wave != NV_NONE)
                end_transfer(self, ended);
            for (uint32_t k = self->first_dependents[ended]; k < self->first_dependents[ended + 1]; k++)
                if (--waiting[self->dependents[k]] == 0)
                    NV_PUSH(ready, self->dependents[k]);
        }
    }
    free(ready.items);
    free(waiting);
}
