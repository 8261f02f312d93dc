/* On a large machine handling an event reads several tables, none of them in the cache. Asking for a
 * whole batch's entries, table by table, lets the misses overlap. It changes no result. */
#ifndef NV_NETWORK_PACKET_PREFETCH_H
#define NV_NETWORK_PACKET_PREFETCH_H

#include "network/packet/state.h"

/* For the events of one chunk of the wheel. */
void nv_prefetch_batch(const nv_fabric *fabric, const nv_event *first, const nv_event *end);

#endif
