/* The checks on a run that has ended: nv_network_ops.audit and describe_stall. */
#ifndef NV_FABRIC_AUDIT_H
#define NV_FABRIC_AUDIT_H

#include "fabric/state.h"

bool nv_audit_balance(nv_network *network, nv_error *error);
void nv_audit_describe_stall(nv_network *network, nv_text *text);

#endif
