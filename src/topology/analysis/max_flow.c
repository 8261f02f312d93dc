/* Dinic's method: number the devices by distance, fill the paths that only go further, and repeat. */
#include "topology/analysis/max_flow.h"

#include "topology/search.h"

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

struct nv_max_flow {
    const nv_topology *topology;
    NV_ARRAY(arc) arcs;
    double *residual_gbs;          /* by arc */
    uint32_t *first_arc, *untried; /* by device */
    nv_search levels;              /* from the senders, over arcs with capacity to spare */
    uint32_t *path;                /* the arcs of the path being tried */
    const bool *sends;
};

static void add_arc(nv_max_flow *flow, uint32_t from, uint32_t to, double rate_gbs)
{
    NV_PUSH(flow->arcs, (arc){to, flow->first_arc[from], rate_gbs});
    flow->first_arc[from] = flow->arcs.count - 1;
}

nv_max_flow *nv_max_flow_create(const nv_graph *graph, const bool *carries)
{
    uint32_t count = graph->topology->device_count;
    nv_max_flow *flow = NV_NEW(nv_max_flow, 1);
    *flow = (nv_max_flow){.topology = graph->topology,
                          .first_arc = NV_NEW(uint32_t, count),
                          .untried = NV_NEW(uint32_t, count),
                          .levels = nv_search_create(count),
                          .path = NV_NEW(uint32_t, count)};
    memset(flow->first_arc, 0xff, count * sizeof(uint32_t));
    for (const nv_layer *layer = graph->layers; layer < graph->layers + NV_TIER_COUNT; layer++) {
        for (uint32_t from = 0; from < count; from++) {
            NV_EACH_EDGE (edge, layer, from) {
                if (edge->peer < from || !carries[from] || !carries[edge->peer])
                    continue;
                add_arc(flow, from, edge->peer, edge->out_gbs[NV_VIEW_WHOLE]);
                add_arc(flow, edge->peer, from, edge->in_gbs[NV_VIEW_WHOLE]);
            }
        }
    }
    flow->residual_gbs = NV_NEW(double, flow->arcs.count);
    return flow;
}

void nv_max_flow_free(nv_max_flow *flow)
{
    free(flow->arcs.items);
    free(flow->residual_gbs);
    free(flow->first_arc);
    free(flow->untried);
    nv_search_free(&flow->levels);
    free(flow->path);
    free(flow);
}

static bool receives(const nv_max_flow *flow, uint32_t index)
{
    nv_device device = nv_device_at(flow->topology, index);
    return device.kind == NV_DEVICE_GPU && !flow->sends[device.number];
}

/* Numbers devices by their distance from the senders. False if no receiver is left within reach. */
static bool find_levels(nv_max_flow *flow)
{
    const nv_topology *topology = flow->topology;
    nv_search *levels = &flow->levels;
    bool reached = false;
    nv_search_reset(levels);
    memcpy(flow->untried, flow->first_arc, topology->device_count * sizeof(uint32_t));
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++)
        if (flow->sends[gpu])
            nv_search_reach(levels, topology->gpus[gpu], 0);
    for (uint32_t from = 0; nv_search_next(levels, &from);) {
        if (receives(flow, from)) {
            reached = true;
            continue;
        }
        for (uint32_t i = flow->first_arc[from]; i != NV_NONE; i = flow->arcs.items[i].next)
            if (flow->residual_gbs[i] >= least_gbs)
                nv_search_reach(levels, flow->arcs.items[i].to, levels->hops[from] + 1);
    }
    return reached;
}

/* Fills one path of rising levels from `sender`, and returns what it took: 0 if there is none. */
static double augment(nv_max_flow *flow, uint32_t sender)
{
    const arc *arcs = flow->arcs.items;
    uint32_t depth = 0;
    for (uint32_t at = sender; !receives(flow, at);
         at = depth > 0 ? arcs[flow->path[depth - 1]].to : sender) {
        uint32_t *index = &flow->untried[at];
        while (*index != NV_NONE &&
               (flow->residual_gbs[*index] < least_gbs || flow->levels.hops[arcs[*index].to] != depth + 1))
            *index = arcs[*index].next;
        if (*index != NV_NONE) {
            flow->path[depth++] = *index;
            continue;
        }
        if (depth-- == 0)
            return 0;
        flow->levels.hops[at] = NV_NONE; /* a dead end */
    }
    double taken_gbs = INFINITY;
    for (uint32_t i = 0; i < depth; i++)
        taken_gbs = fmin(taken_gbs, flow->residual_gbs[flow->path[i]]);
    for (uint32_t i = 0; i < depth; i++) {
        flow->residual_gbs[flow->path[i]] -= taken_gbs;
        flow->residual_gbs[flow->path[i] ^ 1] += taken_gbs;
    }
    return taken_gbs;
}

double nv_max_flow_gbs(nv_max_flow *flow, const bool *sends, double enough_gbs)
{
    const nv_topology *topology = flow->topology;
    double total_gbs = 0;
    flow->sends = sends;
    for (uint32_t index = 0; index < flow->arcs.count; index++)
        flow->residual_gbs[index] = flow->arcs.items[index].rate_gbs;
    while (total_gbs < enough_gbs && find_levels(flow)) {
        for (uint32_t gpu = 0; gpu < topology->gpu_count;) {
            double taken_gbs = sends[gpu] ? augment(flow, topology->gpus[gpu]) : 0;
            total_gbs += taken_gbs;
            gpu += taken_gbs == 0;
        }
    }
    return total_gbs;
}
