/* Parts that are already sick when a study starts: what they cost while the job carries on, and what a
 * planned stop would take out. */
#ifndef NV_STUDY_AVAILABILITY_SICK_H
#define NV_STUDY_AVAILABILITY_SICK_H

#include "study/availability/availability.h"
#include "study/availability/inventory.h"

/* A sick part in a node, or cabled to one, takes the node with it. */
typedef struct nv_sick_parts {
    nv_indices nodes;           /* a device in each */
    nv_indices switches, links; /* that belong to no node */
} nv_sick_parts;

nv_sick_parts nv_sick_parts_find(const nv_inventory *inventory, const nv_faults *faults);
void nv_sick_parts_free(nv_sick_parts *parts);

/* The speed of a step with plan->sick, against a healthy one; 0 if the job cannot run. */
bool nv_sick_speed(const nv_inventory *inventory, const nv_availability_plan *plan, double *speed,
                   nv_error *error);

#endif
