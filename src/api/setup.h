/* What a setup holds. It lives in the host's process, so nothing that builds one may abort. */
#ifndef NV_API_SETUP_H
#define NV_API_SETUP_H

#include "base/error.h"

#include <nvsim/nvsim.h>

typedef enum {
    NV_ENTRY_OPTION,
    NV_ENTRY_SETTING,
    NV_ENTRY_NUMBER, /* a setting whose value is in `number` */
} nv_entry_kind;

typedef struct {
    nv_entry_kind kind;
    char *name, *value;
    double number;
} nv_setup_entry;

typedef struct nv_keeper nv_keeper;

struct nvsim_setup {
    nv_keeper *keeper;       /* of its machine, shared with its copies; or NULL */
    nv_setup_entry *entries; /* in the order given */
    size_t count;
    nv_error error; /* of the first call that could not be noted */
};

#endif
