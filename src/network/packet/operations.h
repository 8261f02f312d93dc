/* The larger operations of nv_network_ops, which states their contracts. Each group has a file of its own. */
#ifndef NV_NETWORK_PACKET_OPERATIONS_H
#define NV_NETWORK_PACKET_OPERATIONS_H

#include "network/packet/state.h"

/* scheduler.c: the event loop. The wheel fixes its order, so a run is repeatable. */
nv_pause nv_scheduler_run(nv_network *network, int64_t until_ps, nv_error *error);

/* skip.c: skipping a steady state. What is pending stays as it is, since a period later it would be the same;
 * only the caller's clock and the counters move. */
void nv_skip_mark(nv_network *network);
uint64_t nv_skip_ahead(nv_network *network, uint64_t repeats);
nv_network_sample *nv_skip_begin_sample(nv_network *network);
nv_sample_reach nv_skip_judge_sample(nv_network *network, const nv_network_sample *sample);
bool nv_skip_repeat_sample(nv_network *network, const nv_network_sample *sample, double times,
                           int64_t length_ps);

/* audit.c: the checks on a run that has ended. */
bool nv_audit_balance(nv_network *network, nv_error *error);
void nv_audit_describe_stall(nv_network *network, nv_text *text);

#endif
