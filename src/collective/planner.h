/* Checks collectives as users give them, and plans them, with one communicator for each list of GPUs. */
#ifndef NV_COLLECTIVE_PLANNER_H
#define NV_COLLECTIVE_PLANNER_H

#include "base/intern.h"
#include "collective/plan.h"

/* Set `paths` and zero the rest. */
typedef struct {
    nv_paths *paths;
    NV_ARRAY(nv_communicator *) communicators;
    nv_interner gpu_lists; /* numbered as `communicators` */
    nv_strings warnings;   /* such as a fall back to PCIe; each once */
} nv_planner;

/* As nv_plan_make. The planner and the collective's arrays outlive the plan. */
bool nv_planner_plan(nv_planner *planner, nv_collective collective, nv_plan *plan, nv_error *error);
void nv_planner_free(nv_planner *planner);

#endif
