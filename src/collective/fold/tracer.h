/* Lists the ways (survey.h) that connections cross. What a route does inside an island is worked out in one
 * island of that kind, and carried over, as long as nothing sets the island's links apart. */
#ifndef NV_COLLECTIVE_FOLD_TRACER_H
#define NV_COLLECTIVE_FOLD_TRACER_H

#include "collective/fold/link_states.h"
#include "network/routes.h"

typedef struct {
    nv_routes routes, model_routes; /* no connection need take the second */
    bool *odd;                      /* by nv_islander.island: some link in it is unlike its counterparts */
    nv_map models; /* by the same of a twin: a device of an island of that kind that is not odd */
    bool *used;    /* by way: some route may take it */
    /* By way, as in base/union_find.h: those among which some route chooses are united. */
    uint32_t *alternatives;
} nv_tracer;

/* `links` and `bundling` outlive the tracer. */
nv_tracer nv_tracer_create(const nv_network_config *network, const nv_link_states *links,
                           const nv_bundling *bundling);
void nv_tracer_free(nv_tracer *tracer);

/* Appends the ways of a connection's route, taking the first wherever there is a choice. False if it cannot
 * be routed. */
bool nv_tracer_trace(nv_tracer *tracer, const nv_path_request *request, nv_indices *ways);

/* Brings `used` and `alternatives` up to date. Call it at the end, and before the usable links change. */
void nv_tracer_settle(nv_tracer *tracer);

#endif
