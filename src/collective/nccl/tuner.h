/* NCCL's own estimates, by which `auto` chooses. They never become a simulated time. */
#ifndef NV_COLLECTIVE_NCCL_TUNER_H
#define NV_COLLECTIVE_NCCL_TUNER_H

#include "collective/plan.h"

/* Replaces `auto` in the plan's algorithm and protocol, for a collective that has algorithms. If nothing that
 * was asked for can run, that is NV_BAD_INPUT with the reason. */
bool nv_tuner_choose(nv_plan *plan, nv_error *error);

/* Why the hardware cannot run a protocol, or NULL. */
const char *nv_tuner_refuse_proto(const nv_plan *plan, nv_proto proto);

/* Of `most` channels, those that have enough of the plan's data to be worth starting. */
uint32_t nv_tuner_channels(const nv_plan *plan, uint32_t most);

#endif
