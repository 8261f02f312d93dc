/* SimGrid's max-min network model, for C. SimGrid's own C interface can neither add a link nor choose a
 * route. Links here have no latency, so that every flow on a link has the same weight. */
#ifndef NV_SIMGRID_FLOW_MODEL_H
#define NV_SIMGRID_FLOW_MODEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nv_flow_model nv_flow_model;

nv_flow_model *nv_flow_model_create(void);
/* No flow may be running. */
void nv_flow_model_free(nv_flow_model *model);

/* Links are numbered from 0, as added. Change the rate only of one that carries nothing. */
uint32_t nv_flow_model_add_link(nv_flow_model *model, double rate_gbs);
void nv_flow_model_set_rate(nv_flow_model *model, uint32_t link, double rate_gbs);

/* The flow begins with the next wait. `flow` is a small number that no unfinished flow has. */
void nv_flow_model_start(nv_flow_model *model, uint32_t flow, const uint32_t *links, uint32_t link_count,
                         double size_bytes);

/* Ends an unfinished flow, and returns the share of it that was left. */
double nv_flow_model_cancel(nv_flow_model *model, uint32_t flow);

typedef struct {
    double waited_s;
    const uint32_t *finished; /* valid until the next wait */
    uint32_t finished_count;  /* 0 if the time ran out */
} nv_flow_completions;

/* From now on, flows due to finish within `window_s` of one that does finish with it, early, and waits are
 * exact only to that much. It holds for every actor, so set 0 again before any other runs. */
void nv_flow_model_set_window(nv_flow_model *model, double window_s);

/* Blocks the calling actor until some flows finish, or for `limit_s`. */
nv_flow_completions nv_flow_model_wait(nv_flow_model *model, double limit_s);

#ifdef __cplusplus
}
#endif

#endif
