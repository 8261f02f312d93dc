/* Whether traffic that was simulated on some devices would go the same way on others. It would if the links
 * that it used can be laid over the others' port by port, each device and link on one of the same kind and
 * with the same faults. */
#ifndef NV_STUDY_TRAIN_LIKENESS_H
#define NV_STUDY_TRAIN_LIKENESS_H

#include "sim/faults/fault.h"

typedef struct nv_likeness nv_likeness;

/* `topology` outlives the result. */
nv_likeness *nv_likeness_create(const nv_topology *topology, const nv_faults *faults);
void nv_likeness_free(nv_likeness *self);

/* Takes the traffic to compare with: its `count` devices, and the slots (2 * link + direction) that it used.
 */
void nv_likeness_set_model(nv_likeness *self, const uint32_t *devices, uint32_t count,
                           const nv_indices *slots);

/* If the same number of other devices are like the model's, adds the slot that stands for each of its slots.
 */
bool nv_likeness_match(nv_likeness *self, const uint32_t *devices, nv_indices *slots);

#endif
