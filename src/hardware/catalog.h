/* The groups of parameters, and their presets in topologies/hardware/. */
#ifndef NV_HARDWARE_CATALOG_H
#define NV_HARDWARE_CATALOG_H

#include "base/json/json.h"
#include "hardware/device.h"
#include "hardware/gpudirect.h"
#include "hardware/link_params.h"
#include "hardware/nccl.h"
#include "hardware/recovery.h"
#include "hardware/reliability.h"

/* A group for each kind of link, one for each kind of device, then those of the whole machine. */
typedef enum {
    NV_GROUP_FIRST_DEVICE = NV_LINK_KIND_COUNT,
    NV_GROUP_NCCL = NV_GROUP_FIRST_DEVICE + NV_DEVICE_KIND_COUNT,
    NV_GROUP_RECOVERY,
    NV_GROUP_RELIABILITY,
    NV_GROUP_GPUDIRECT,
    NV_GROUP_COUNT,
} nv_group;

/* What any group's parameters are stored in. */
typedef union {
    nv_link_values link;
    nv_device_spec device;
    nv_nccl_spec nccl;
    nv_recovery_spec recovery;
    nv_reliability_spec reliability;
    nv_gpudirect_spec gpudirect;
} nv_group_values;

static inline bool nv_group_is_link(nv_group group)
{
    return group < NV_GROUP_FIRST_DEVICE;
}

static inline bool nv_group_is_device(nv_group group)
{
    return group >= NV_GROUP_FIRST_DEVICE && group < NV_GROUP_NCCL;
}

static inline nv_group nv_device_group(nv_device_kind kind)
{
    return (nv_group)(NV_GROUP_FIRST_DEVICE + kind);
}

const char *nv_group_name(nv_group group);
/* NV_GROUP_COUNT if there is none of that name. */
nv_group nv_group_find(const char *name);
const nv_param_table *nv_group_params(nv_group group);
bool nv_group_has_param(nv_group group, const nv_param *param);
/* The parameter that names a preset: "generation", "model", or NULL if the machine's GPUs choose. */
const char *nv_group_selector(nv_group group);
/* Whether `name` is the group's selector or one of its parameters. */
bool nv_group_takes(nv_group group, const char *name);

/* A list of borrowed strings. */
typedef NV_ARRAY(const char *) nv_words;
/* Appends every name that the group takes and the list lacks. The strings are static. */
void nv_group_words(nv_group group, nv_words *words);
/* Fails as nv_fail_unknown does with `words` as the known names, and frees the list. */
bool nv_words_fail_unknown(nv_words *words, const char *what, const char *word, nv_error *error);

typedef struct nv_catalog nv_catalog;

/* Parses the shipped presets. What the other functions return lives as long as the catalog. */
nv_catalog *nv_catalog_load(nv_error *error);
void nv_catalog_free(nv_catalog *catalog);

/* A preset is an object of figures, and its key is its name. A figure has "value", "origin" and "source".
 * Besides the groups, "link" has what all links share and "medium" has a preset for each medium. */
const nv_json *nv_catalog_presets(const nv_catalog *catalog, const char *group);
/* A preset by its name or an alias, in any letter case. NULL if there is none, with a suggestion in `error`.
 */
const nv_json *nv_catalog_preset(const nv_catalog *catalog, const char *group, const char *name,
                                 nv_error *error);
/* The name of the preset to use when a topology names none. */
const char *nv_catalog_usual(const nv_catalog *catalog, const char *group);

/* A figure of the preset or of one that it extends, or NULL. `preset` may be NULL. */
const nv_json *nv_preset_figure(const nv_json *preset, const char *param);
/* A figure of the group's preset named "default", or NULL. */
const nv_json *nv_catalog_default(const nv_catalog *catalog, const char *group, const char *param);

#endif
