#include "topology/analysis/max_flow.h"

#include <math.h>
#include <string.h>

/* Less than this is rounding, not capacity. */
static const double least_gbs = 1e-9;

/* Arcs come in pairs: arc ^ 1 runs the other way. */
typedef struct {
    uint32_t to;
    uint32_t next; /* from the same device, or NV_NONE */
    double rate_gbs;
} arc;

struct nv_cutter {
    const nv_topology *topology;
    NV_ARRAY(arc) arcs;
    double *spare_gbs;                     /* by arc */
    uint32_t *first_arc, *untried, *level; /* by device */
    uint32_t *trail;                       /* the search's queue, then the arcs of the path being tried */
    const bool *sends;
};

static void add_arc(nv_cutter *cutter, uint32_t from, uint32_t to, double rate_gbs)
{
    NV_PUSH(cutter->arcs, (arc){to, cutter->first_arc[from], rate_gbs});
    cutter->first_arc[from] = cutter->arcs.count - 1;
}

nv_cutter *nv_cutter_create(const nv_graph *graph, const bool *carries)
{
    uint32_t count = graph->topology->device_count;
    nv_cutter *cutter = NV_NEW(nv_cutter, 1);
    *cutter = (nv_cutter){.topology = graph->topology,
                          .first_arc = NV_NEW(uint32_t, count),
                          .untried = NV_NEW(uint32_t, count),
                          .level = NV_NEW(uint32_t, count),
                          .trail = NV_NEW(uint32_t, count)};
    memset(cutter->first_arc, 0xff, count * sizeof(uint32_t));
    for (const nv_layer *layer = graph->layers; layer < graph->layers + NV_TIER_COUNT; layer++) {
        for (uint32_t from = 0; from < count; from++) {
            for (const nv_edge *edge = nv_edges_begin(layer, from); edge < nv_edges_end(layer, from);
                 edge++) {
                if (edge->peer < from || !carries[from] || !carries[edge->peer])
                    continue;
                add_arc(cutter, from, edge->peer, edge->out_gbs[NV_VIEW_WHOLE]);
                add_arc(cutter, edge->peer, from, edge->in_gbs[NV_VIEW_WHOLE]);
            }
        }
    }
    cutter->spare_gbs = NV_NEW(double, cutter->arcs.count);
    return cutter;
}

void nv_cutter_free(nv_cutter *cutter)
{
    free(cutter->arcs.items);
    free(cutter->spare_gbs);
    free(cutter->first_arc);
    free(cutter->untried);
    free(cutter->level);
    free(cutter->trail);
    free(cutter);
}

static bool receives(const nv_cutter *cutter, uint32_t index)
{
    const nv_device *device = &cutter->topology->devices[index];
    return device->kind == NV_DEVICE_GPU && !cutter->sends[device->number];
}

/* Numbers devices by their distance from the senders. False if no receiver is left within reach. */
static bool find_levels(nv_cutter *cutter)
{
    const nv_topology *topology = cutter->topology;
    uint32_t count = 0;
    bool reached = false;
    memset(cutter->level, 0xff, topology->device_count * sizeof(uint32_t));
    memcpy(cutter->untried, cutter->first_arc, topology->device_count * sizeof(uint32_t));
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++) {
        if (cutter->sends[gpu]) {
            cutter->level[topology->gpus[gpu]] = 0;
            cutter->trail[count++] = topology->gpus[gpu];
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t from = cutter->trail[i];
        for (uint32_t index = cutter->first_arc[from]; index != NV_NONE;
             index = cutter->arcs.items[index].next) {
            uint32_t to = cutter->arcs.items[index].to;
            if (cutter->spare_gbs[index] < least_gbs || cutter->level[to] != NV_NONE)
                continue;
            cutter->level[to] = cutter->level[from] + 1;
            if (receives(cutter, to))
                reached = true;
            else
                cutter->trail[count++] = to;
        }
    }
    return reached;
}

/* Fills one path of rising levels from `sender`, and returns what it took: 0 if there is none. */
static double augment(nv_cutter *cutter, uint32_t sender)
{
    const arc *arcs = cutter->arcs.items;
    uint32_t depth = 0;
    for (uint32_t at = sender; !receives(cutter, at);
         at = depth > 0 ? arcs[cutter->trail[depth - 1]].to : sender) {
        uint32_t *index = &cutter->untried[at];
        while (*index != NV_NONE &&
               (cutter->spare_gbs[*index] < least_gbs || cutter->level[arcs[*index].to] != depth + 1))
            *index = arcs[*index].next;
        if (*index != NV_NONE) {
            cutter->trail[depth++] = *index;
            continue;
        }
        if (depth-- == 0)
            return 0;
        cutter->level[at] = NV_NONE;
    }
    double taken_gbs = INFINITY;
    for (uint32_t i = 0; i < depth; i++)
        taken_gbs = fmin(taken_gbs, cutter->spare_gbs[cutter->trail[i]]);
    for (uint32_t i = 0; i < depth; i++) {
        cutter->spare_gbs[cutter->trail[i]] -= taken_gbs;
        cutter->spare_gbs[cutter->trail[i] ^ 1] += taken_gbs;
    }
    return taken_gbs;
}

double nv_cutter_measure(nv_cutter *cutter, const bool *sends, double enough_gbs)
{
    const nv_topology *topology = cutter->topology;
    double total_gbs = 0;
    cutter->sends = sends;
    for (uint32_t index = 0; index < cutter->arcs.count; index++)
        cutter->spare_gbs[index] = cutter->arcs.items[index].rate_gbs;
    while (total_gbs < enough_gbs && find_levels(cutter)) {
        for (uint32_t gpu = 0; gpu < topology->gpu_count;) {
            double taken_gbs = sends[gpu] ? augment(cutter, topology->gpus[gpu]) : 0;
            total_gbs += taken_gbs;
            gpu += taken_gbs == 0;
        }
    }
    return total_gbs;
}
