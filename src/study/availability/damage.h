/* Which links are down or narrowed at this moment, and how much that slows each tier.
 *
 * A region's state is reduced to the most lanes that any one device of each level has lost, with the number
 * of dead switches. The first damage met in a state is simulated, and stands for that state from then on. */
#ifndef NV_STUDY_AVAILABILITY_DAMAGE_H
#define NV_STUDY_AVAILABILITY_DAMAGE_H

#include "study/availability/inventory.h"

typedef struct nv_damage nv_damage;

/* `inventory` outlives it. */
nv_damage *nv_damage_create(const nv_inventory *inventory, uint64_t seed);
void nv_damage_free(nv_damage *damage);

/* Mends everything, and keeps what was simulated. */
void nv_damage_reset(nv_damage *damage);

/* What can be out for repair. */
typedef enum {
    NV_PART_LINK,
    NV_PART_HALF_LINK,
    NV_PART_SWITCH,
    NV_PART_NODE, /* not part of the fabric: see nodes.h */
} nv_part_kind;

/* `index` is a link or a switch's device. `change` is 1 to do the damage and -1 to mend it. Damage to one
 * link adds up. */
void nv_damage_change(nv_damage *damage, nv_part_kind kind, uint32_t index, int change);

uint32_t nv_damage_live_lanes(const nv_damage *damage, uint32_t link);
/* Whether a GPU or NIC has no live link left in its region. */
bool nv_damage_cuts_off(const nv_damage *damage, uint32_t device);

/* For each tier, the time that traffic takes in its worst region, against that with no damage. It is INFINITY
 * if a region is cut. */
bool nv_damage_slowdowns(nv_damage *damage, double slowdowns[NV_TIER_COUNT], nv_error *error);

/* The slowdown by NVLink's steady bit errors, in the domain that has the most. */
bool nv_damage_error_slowdown(nv_damage *damage, bool without_fec, double *slowdown, nv_error *error);

/* The errors a second that reach the CRC check in one link's two directions. */
double nv_link_error_rate(const nv_link_spec *spec, bool without_fec);

/* How many states have been simulated. */
uint32_t nv_damage_simulations(const nv_damage *damage);

#endif
