/* The checks on a run that has ended: nv_network_ops.audit and describe_stall. */
#ifndef NV_NETWORK_PACKET_AUDIT_H
#define NV_NETWORK_PACKET_AUDIT_H

#include "network/packet/state.h"

bool nv_audit_balance(nv_network *network, nv_error *error);
void nv_audit_describe_stall(nv_network *network, nv_text *text);

#endif
